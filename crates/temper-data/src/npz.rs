//! Images in NumPy's `.npz` files, which hold exactly what a user's own preprocessing made.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, DType, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Error, ImageSet, Result, Split};

/// The most values of one array: 16 GiB of floats.
const MAX_VALUES: u64 = 1 << 32;
const MAX_CLASSES: f32 = 100_000.0;
/// Resizing may overshoot the range from 0 to 1 by rounding.
const LEEWAY: f32 = 1e-3;

type Checked<T> = std::result::Result<T, String>;

/// Whether `path` is named as such a file.
pub fn is_here(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"))
}

/// Reads the images `X` and their classes' numbers `y`, or Keras's `x_train`, `y_train`, `x_test` and `y_test`.
///
/// Images are bytes, or floats from 0 to 1, with their channels first, last or, if grey, left out. They are not
/// scaled. `expected`, `[channels, height, width]`, settles what their shape leaves open.
///
/// # Errors
/// If the file is damaged, lacks an array, or has images or labels of another kind.
pub fn read(path: &Path, expected: [usize; 3]) -> Result<Split> {
    let file = BufReader::new(File::open(path).map_err(Error::io(path))?);
    read_split(file, expected).map_err(|problem| Error::content(path, problem))
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is no whole NumPy archive: {cause}")
}

fn read_split(file: impl Read + Seek, expected: [usize; 3]) -> Checked<Split> {
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let files =
        archive.file_names().map(|name| name.map(String::from)).collect::<std::result::Result<Vec<_>, _>>();
    let files = files.map_err(damaged)?;
    let names = Vec::from_iter(files.iter().map(|file| file.trim_end_matches(".npy")));
    let mut sets = Vec::new();
    for suffix in ["", "_train", "_test"] {
        let places = ["x", "y"]
            .map(|part| names.iter().position(|name| name.eq_ignore_ascii_case(&format!("{part}{suffix}"))));
        if let [Some(images), Some(labels)] = places {
            let mut array = |place: usize| {
                Array::read(archive.by_name(&files[place]).map_err(damaged)?)
                    .map_err(|problem| format!("`{}`: {problem}", names[place]))
            };
            sets.push(image_set(array(images)?, array(labels)?.labels()?, expected)?);
        }
    }
    let test = if sets.len() > 1 { sets.pop() } else { None };
    let train = sets
        .pop()
        .ok_or_else(|| format!("it must hold the images `X` and their labels `y`, but has {names:?}"))?;
    let test = test.unwrap_or_else(|| train.select(&[]));
    let split = Split::numbered(train, test);
    split.check().map_err(|error| error.to_string())?;
    Ok(split)
}

struct Array {
    shape: Vec<usize>,
    /// Row-major.
    values: Vec<f32>,
    is_float: bool,
}

impl Array {
    fn read(source: impl Read) -> Checked<Self> {
        let file = NpyFile::new(BufReader::new(source)).map_err(damaged)?;
        let len = file.shape().iter().try_fold(1_u64, |len, side| len.checked_mul(*side));
        if !len.is_some_and(|len| (1..=MAX_VALUES).contains(&len)) {
            return Err(format!("its shape {:?} is empty or over the limit of 2³² values", file.shape()));
        }
        let shape = Vec::from_iter(file.shape().iter().map(|side| *side as usize));
        let strides = Vec::from_iter(file.strides().iter().map(|stride| *stride as usize));
        let is_row_major = file.order() == Order::C;
        let dtype = file.dtype();
        macro_rules! read {
            ($kind:ty) => {
                read!($kind, |value| value as f32)
            };
            ($kind:ty, $number:expr) => {
                file.data::<$kind>()
                    .map_err(damaged)?
                    .map(|value| value.map($number))
                    .collect::<io::Result<Vec<f32>>>()
            };
        }
        let kind =
            if let DType::Plain(kind) = &dtype { Some((kind.type_char(), kind.size_field())) } else { None };
        let values = match kind {
            Some((TypeChar::Float, 4)) => read!(f32, |value| value),
            Some((TypeChar::Float, 8)) => read!(f64),
            Some((TypeChar::Int, 1)) => read!(i8),
            Some((TypeChar::Int, 2)) => read!(i16),
            Some((TypeChar::Int, 4)) => read!(i32),
            Some((TypeChar::Int, 8)) => read!(i64),
            Some((TypeChar::Uint, 1)) => read!(u8),
            Some((TypeChar::Uint, 2)) => read!(u16),
            Some((TypeChar::Uint, 4)) => read!(u32),
            Some((TypeChar::Uint, 8)) => read!(u64),
            Some((TypeChar::Bool, _)) => read!(bool, f32::from),
            _ => {
                return Err(format!(
                    "it holds values of type {}; save it as float32 or whole numbers",
                    dtype.descr()
                ));
            }
        };
        let values = values.map_err(damaged)?;
        let values = if is_row_major { values } else { gathered(&values, &shape, &strides) };
        Ok(Self { shape, values, is_float: matches!(kind, Some((TypeChar::Float, _))) })
    }

    /// Its numbers, or the place of the 1 in each of its rows.
    fn labels(self) -> Checked<Vec<u32>> {
        let label = |row: &[f32]| match *row {
            [number] => {
                (number.fract() == 0.0 && (0.0..MAX_CLASSES).contains(&number)).then_some(number as u32)
            }
            _ => row
                .iter()
                .position(|value| *value == 1.0)
                .filter(|_| row.iter().sum::<f32>() == 1.0)
                .map(|place| place as u32),
        };
        let rows = self.values.chunks(self.shape.iter().skip(1).product());
        let labelled = rows.enumerate().map(|(index, row)| {
            label(row).ok_or_else(|| {
                format!(
                    "label {index} is {:?}, but must be an output's number from 0",
                    &row[..row.len().min(10)]
                )
            })
        });
        labelled.collect()
    }
}

/// The row-major array of `shape` whose values lie in `values` at these `strides`.
fn gathered(values: &[f32], shape: &[usize], strides: &[usize]) -> Vec<f32> {
    let source = |index: usize| {
        let axes = shape.iter().zip(strides).rev();
        axes.fold((index, 0), |(rest, source), (side, stride)| (rest / side, source + rest % side * stride)).1
    };
    (0..values.len()).map(|index| values[source(index)]).collect()
}

fn image_set(images: Array, labels: Vec<u32>, expected: [usize; 3]) -> Checked<ImageSet> {
    let count = labels.len();
    let (shape, is_channels_last) = match images.shape[..] {
        [rows, ..] if rows != count => return Err(format!("it has {rows} images, but {count} labels")),
        [_, height, width, channels]
            if [channels, height, width] == expected && [height, width, channels] != expected =>
        {
            (expected, true)
        }
        [_, channels @ (1 | 3), height, width] => ([channels, height, width], false),
        [_, height, width, channels @ (1 | 3)] => ([channels, height, width], true),
        [_, height, width] => ([1, height, width], false),
        [_, len] if len == expected.iter().product::<usize>() => (expected, false),
        _ => {
            return Err(format!(
                "its images have the shape {:?}, but need a height, a width and 1 or 3 channels",
                images.shape
            ));
        }
    };
    let [channels, height, width] = shape;
    let mut values = images.values;
    if is_channels_last {
        values =
            gathered(&values, &[count, channels, height * width], &[channels * height * width, 1, channels]);
    }
    let is_share = |value: &f32| (-LEEWAY..=1.0 + LEEWAY).contains(value);
    let is_byte = |value: &f32| value.fract() == 0.0 && (0.0..=255.0).contains(value);
    let set = if images.is_float && values.iter().all(is_share) {
        values.iter_mut().for_each(|value| *value = value.clamp(0.0, 1.0));
        ImageSet::from_values(shape, values, labels)
    } else if values.iter().all(is_byte) {
        ImageSet::from_pixels(shape, values.iter().map(|value| *value as u8).collect(), labels)
    } else {
        let [least, greatest] =
            [f32::min, f32::max].map(|extreme| values.iter().copied().fold(f32::NAN, extreme));
        let gaps = if values.iter().any(|value| value.is_nan()) { " and NaN" } else { "" };
        return Err(format!(
            "its images have values from {least} to {greatest}{gaps}, but must be bytes or from 0 to 1; save them before they are normalised, and give the keys `mean` and `deviation`"
        ));
    };
    set.map_err(|error| error.to_string())
}

/// Writes the arrays of a file one after the other, without holding any in memory.
pub struct NpzWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> NpzWriter<W> {
    /// A file that goes to `output`.
    pub fn new(output: W) -> Self {
        Self(ZipWriter::new(output))
    }

    /// Adds the array `name`, whose `values` are row-major.
    ///
    /// # Errors
    /// If a value is an error, they do not fill `shape`, or the output fails.
    pub fn array<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl IntoIterator<Item = io::Result<T>>,
    ) -> io::Result<()> {
        let options =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        let shape = Vec::from_iter(shape.iter().map(|side| *side as u64));
        let mut output = BufWriter::new(&mut self.0);
        let mut array = WriteOptions::new().default_dtype().shape(&shape).writer(&mut output).begin_nd()?;
        values.into_iter().try_for_each(|value| array.push(&value?))?;
        array.finish()?;
        output.flush()
    }

    /// Completes the file.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?.flush()
    }
}
