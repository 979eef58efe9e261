//! A network's input as a PNG file that is read back as it is.

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

use crate::{Error, Result};

/// EXIF data whose only entry names the software, and so marks such a file.
pub(super) const MARK: &[u8] =
    b"II*\0\x08\0\0\0\x01\0\x31\x01\x02\0\x0d\0\0\0\x1a\0\0\0\0\0\0\0Temper input\0";

/// `pixels` of this `shape`, `[channels, height, width]`, as a PNG file. It is marked as a network's input, so that a
/// model of that size does not scale, crop or level it a second time.
///
/// # Errors
/// If they are no such image.
pub fn input_png(pixels: &[u8], shape: [usize; 3]) -> Result<Vec<u8>> {
    let [channels, height, width] = crate::ImageSet::from_pixels(shape, pixels.to_vec(), vec![0])?.shape();
    let interleaved =
        Vec::from_iter((0..pixels.len()).map(|at| pixels[at % channels * height * width + at / channels]));
    let colour = if channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    let mut file = Vec::new();
    let mut encoder = PngEncoder::new(&mut file);
    encoder.set_exif_metadata(MARK.to_vec()).map_err(|cause| Error::Shape(cause.to_string()))?;
    encoder
        .write_image(&interleaved, width as u32, height as u32, colour)
        .map_err(|cause| Error::Shape(cause.to_string()))?;
    Ok(file)
}
