//! One image file as the bytes that a network takes.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};

use crate::{Error, Result};

/// The most pixels of one image: 134 million.
pub const MAX_PIXELS: u64 = 1 << 27;

/// Reads an image as `[channels, height, width]`, with 1 channel for grey or 3 for colour.
///
/// It is turned upright by its EXIF tag, laid on white if it is transparent, cropped about its centre
/// to the shape's proportions, and scaled. Its contents tell its format, whatever its name says.
///
/// # Errors
/// If the file is not a whole JPEG, PNG, WebP, GIF, BMP or TIFF image, or has more than [`MAX_PIXELS`].
pub fn read_image(path: &Path, [channels, height, width]: [usize; 3]) -> Result<Vec<u8>> {
    let upright =
        decode(path).map_err(|cause| Error::content(path, format!("the image cannot be read: {cause}")))?;
    let scale = (f64::from(upright.width()) / width as f64).min(f64::from(upright.height()) / height as f64);
    let [kept_width, kept_height] = [width, height].map(|side| ((side as f64 * scale).round() as u32).max(1));
    let centre = imageops::crop_imm(
        &upright,
        upright.width().saturating_sub(kept_width) / 2,
        upright.height().saturating_sub(kept_height) / 2,
        kept_width,
        kept_height,
    );
    let scaled =
        DynamicImage::from(imageops::resize(&*centre, width as u32, height as u32, FilterType::Triangle));
    let interleaved = if channels == 1 { scaled.into_luma8().into_raw() } else { scaled.into_bytes() };
    Ok((0..channels)
        .flat_map(|channel| interleaved.iter().copied().skip(channel).step_by(channels))
        .collect())
}

fn decode(path: &Path) -> std::result::Result<RgbImage, Box<dyn std::error::Error>> {
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(8 * MAX_PIXELS);
    reader.limits(limits);
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!("it has {width} × {height} pixels, and the limit is {MAX_PIXELS} in all").into());
    }
    if is_jpeg && jpeg_is_cut(BufReader::new(File::open(path)?))? {
        return Err("the file is truncated".into());
    }
    // A garbled tag is no reason to refuse the picture.
    let orientation = decoder.orientation().unwrap_or(image::metadata::Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    if !image.has_alpha() {
        return Ok(image.into_rgb8());
    }
    let image = image.into_rgba8();
    Ok(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|level| ((level * alpha + 255 * (255 - alpha) + 127) / 255) as u8).into()
    }))
}

/// Whether a JPEG lacks its end marker. The decoder would silently fill in the rest with grey.
fn jpeg_is_cut(mut file: impl Read) -> std::io::Result<bool> {
    const START_OF_SCAN: u8 = 0xda;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    // The segments before the scan are skipped, because a thumbnail in them has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let len = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(len..).unwrap_or_default();
    }
    Ok(!rest.windows(2).any(|pair| pair == [0xff, 0xd9]))
}
