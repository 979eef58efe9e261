//! Decoding an image file.

use std::io::Cursor;
use std::path::Path;

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, Rgba, Rgba32FImage};

use super::Levels;
use crate::{Error, Result};

/// The most pixels of one image: 134 million.
pub const MAX_PIXELS: u64 = 1 << 27;

pub(super) type Failure = Box<dyn std::error::Error>;

/// An upright image.
pub(super) struct Picture {
    pub image: DynamicImage,
    /// The file's values that the image's black and white stand for.
    pub span: Levels,
    /// The range of the file's type.
    pub nominal: Levels,
    /// Whether it is marked as a network's input.
    pub is_input: bool,
}

impl Picture {
    pub fn of_bytes(image: RgbImage) -> Self {
        Self { image: image.into(), span: Levels::BYTES, nominal: Levels::BYTES, is_input: false }
    }

    /// From `samples` values to a pixel: grey, grey and alpha, or three colours. `image` clips floats to the
    /// range from 0 to 1, so they are brought into it. NaN is black.
    pub fn of_values([width, height]: [u32; 2], samples: usize, values: &[f64], nominal: Levels) -> Self {
        let colours = values.iter().copied().step_by(if samples == 2 { 2 } else { 1 });
        let span = if nominal == Levels::BYTES { nominal } else { Levels::spanning(colours) };
        let share = |levels: Levels, value: f64| {
            if value.is_nan() { 0.0 } else { levels.share(value).clamp(0.0, 1.0) as f32 }
        };
        let image = Rgba32FImage::from_fn(width, height, |x, y| {
            let pixel = &values[samples * (y as usize * width as usize + x as usize)..][..samples];
            let [red, green, blue] =
                [0, 1, 2].map(|channel| share(span, pixel[if samples == 3 { channel } else { 0 }]));
            Rgba([red, green, blue, if samples == 2 { share(nominal, pixel[1]) } else { 1.0 }])
        });
        Self { image: image.into(), span, nominal, is_input: false }
    }

    pub fn is_deep(&self) -> bool {
        self.nominal != Levels::BYTES
    }
}

pub(super) fn decode(path: &Path) -> Result<Picture> {
    decode_file(path).map_err(|cause| Error::content(path, format!("the image cannot be read: {cause}")))
}

/// False if the file's header shows that it has 8 bits.
pub(super) fn may_be_deep(path: &Path) -> bool {
    let colour = || -> std::result::Result<ColorType, Failure> {
        Ok(ImageReader::open(path)?.with_guessed_format()?.into_decoder()?.color_type())
    };
    colour().map_or(true, |colour| colour.bytes_per_pixel() > colour.channel_count())
}

pub(super) fn check_size(width: u32, height: u32) -> std::result::Result<(), Failure> {
    if (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Ok(());
    }
    Err(format!("it has {width} × {height} pixels, and the limit is {MAX_PIXELS} in all").into())
}

fn decode_file(path: &Path) -> std::result::Result<Picture, Failure> {
    if path.metadata()?.len() > 16 * MAX_PIXELS {
        return Err("the file is larger than the limit of 2 GiB".into());
    }
    let bytes = std::fs::read(path)?;
    let format = image::guess_format(&bytes).or_else(|_| ImageFormat::from_path(path))?;
    if format == ImageFormat::Tiff
        && let Some(picture) = super::tiff::decode(&bytes)?
    {
        return Ok(picture);
    }
    let mut reader = ImageReader::with_format(Cursor::new(&bytes), format);
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(8 * MAX_PIXELS);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    if format == ImageFormat::Jpeg && jpeg_is_cut(&bytes) {
        return Err("the file is truncated".into());
    }
    // A garbled tag is no reason to refuse the picture.
    let orientation = decoder.orientation().unwrap_or(image::metadata::Orientation::NoTransforms);
    let is_input = decoder.exif_metadata().is_ok_and(|exif| exif.as_deref() == Some(super::input_png::MARK));
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let nominal = match image.color().bytes_per_pixel() / image.color().channel_count() {
        1 => Levels::BYTES,
        2 => Levels::WORDS,
        _ => {
            let values = Vec::from_iter(image.to_rgb32f().iter().copied().map(f64::from));
            return Ok(Picture::of_values([image.width(), image.height()], 3, &values, Levels::UNIT));
        }
    };
    Ok(Picture { image, span: nominal, nominal, is_input })
}

/// Whether a JPEG lacks its end marker. The decoder would silently fill in the rest with grey.
fn jpeg_is_cut(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    // The segments before the scan are skipped, because a thumbnail in them has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let len = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(len..).unwrap_or_default();
    }
    memchr::memmem::find(rest, &[0xff, 0xd9]).is_none()
}
