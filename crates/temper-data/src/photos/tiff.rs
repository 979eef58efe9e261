//! The kinds of TIFF that `image` does not decode: with a palette, and grey with alpha, floats or signs.

use std::io::Cursor;

use image::{Rgb, RgbImage};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{PlanarConfiguration, Tag};

use super::Levels;
use super::decode::{Failure, MAX_PIXELS, Picture, check_size};

const PALETTE: u16 = 3;
const BLACK_IS_ZERO: u16 = 1;
const UNSIGNED: u16 = 1;

fn open(bytes: &[u8]) -> Result<Decoder<Cursor<&[u8]>>, Failure> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = 8 * MAX_PIXELS as usize;
    Ok(Decoder::new(Cursor::new(bytes))?.with_limits(limits))
}

/// The picture in `bytes`, or `None` if it is of a usual kind.
pub(super) fn decode(bytes: &[u8]) -> Result<Option<Picture>, Failure> {
    let mut decoder = open(bytes)?;
    let (width, height) = decoder.dimensions()?;
    check_size(width, height)?;
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten();
    let is_unsigned = decoder
        .find_tag_unsigned_vec(Tag::SampleFormat)?
        .is_none_or(|formats: Vec<u16>| formats.contains(&UNSIGNED));
    let mut picture = if decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? == Some(PALETTE) {
        with_palette(bytes, &decoder.get_tag_u16_vec(Tag::ColorMap)?)?
    } else {
        let samples = match decoder.colortype()? {
            ColorType::Gray(bits) if bits > 16 || !is_unsigned => 1,
            ColorType::GrayA(_) | ColorType::Multiband { num_samples: 2, .. } => 2,
            ColorType::RGB(bits) if bits > 16 || !is_unsigned => 3,
            _ => return Ok(None),
        };
        let planar = decoder.find_tag_unsigned(Tag::PlanarConfiguration)?;
        if samples > 1 && planar == Some(PlanarConfiguration::Planar.to_u16()) {
            return Ok(None);
        }
        let (values, nominal) = values(decoder.read_image()?);
        if values.len() < samples * width as usize * height as usize {
            return Err("its samples are of a size that is not read".into());
        }
        Picture::of_values([width, height], samples, &values, nominal)
    };
    picture.image.apply_orientation(
        orientation
            .and_then(image::metadata::Orientation::from_exif)
            .unwrap_or(image::metadata::Orientation::NoTransforms),
    );
    Ok(Some(picture))
}

/// The samples, and the range of their type.
fn values(samples: DecodingResult) -> (Vec<f64>, Levels) {
    macro_rules! whole {
        ($values:expr, $kind:ty) => {
            (
                $values.into_iter().map(|value| value as f64).collect(),
                Levels { black: 0.0, white: <$kind>::MAX as f64 },
            )
        };
    }
    match samples {
        DecodingResult::U8(values) => whole!(values, u8),
        DecodingResult::U16(values) => whole!(values, u16),
        DecodingResult::U32(values) => whole!(values, u32),
        DecodingResult::U64(values) => whole!(values, u64),
        DecodingResult::I8(values) => whole!(values, i8),
        DecodingResult::I16(values) => whole!(values, i16),
        DecodingResult::I32(values) => whole!(values, i32),
        DecodingResult::I64(values) => whole!(values, i64),
        DecodingResult::F16(values) => (values.into_iter().map(f64::from).collect(), Levels::UNIT),
        DecodingResult::F32(values) => (values.into_iter().map(f64::from).collect(), Levels::UNIT),
        DecodingResult::F64(values) => (values, Levels::UNIT),
    }
}

/// `tiff` refuses a palette, but gives its indices if the file says that they are levels of grey.
fn with_palette(bytes: &[u8], colours: &[u16]) -> Result<Picture, Failure> {
    let is_little_endian = bytes.starts_with(b"II");
    let word = |word: u16| if is_little_endian { word.to_le_bytes() } else { word.to_be_bytes() };
    // A directory's entry is its tag, its type, the count 1 (of 8 bytes in BigTIFF) and its value.
    let mut count = vec![0; if bytes[2..4] == word(43) { 8 } else { 4 }];
    let last = count.len() - 1;
    count[if is_little_endian { 0 } else { last }] = 1;
    let entry =
        [&word(Tag::PhotometricInterpretation.to_u16())[..], &word(3), &count, &word(PALETTE)].concat();
    let mut grey = bytes.to_vec();
    for start in memchr::memmem::find_iter(bytes, &entry) {
        grey[start + entry.len() - 2..][..2].copy_from_slice(&word(BLACK_IS_ZERO));
    }

    let mut decoder = open(&grey)?;
    let (width, height) = decoder.dimensions()?;
    let (ColorType::Gray(bits @ (1 | 2 | 4 | 8)), DecodingResult::U8(indices)) =
        (decoder.colortype()?, decoder.read_image()?)
    else {
        return Err("its palette has more than 256 colours".into());
    };
    let bits = usize::from(bits);
    let row_bytes = (width as usize * bits).div_ceil(8);
    if colours.len() != 3 << bits || indices.len() < row_bytes * height as usize {
        return Err("its palette does not fit its pixels".into());
    }
    Ok(Picture::of_bytes(RgbImage::from_fn(width, height, |x, y| {
        let first_bit = x as usize * bits;
        let byte = usize::from(indices[y as usize * row_bytes + first_bit / 8]);
        let index = byte >> (8 - bits - first_bit % 8) & ((1 << bits) - 1);
        Rgb([0, 1, 2].map(|channel| (colours[(channel << bits) + index] >> 8) as u8))
    })))
}
