//! One image file as the bytes that a network takes.

use std::path::Path;

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageBuffer, Pixel, Rgb, RgbImage, Rgba32FImage};

use super::decode::{Picture, decode};
use super::{Depth, Levels, Reading};
use crate::{Error, Result};

/// Reads an image as `[channels, height, width]`, with 1 channel for grey or 3 for colour.
///
/// It is turned upright by its EXIF tag, laid on white if it is transparent, cropped about its centre
/// to the shape's proportions, and scaled. Its contents tell its format, whatever its name says. Deep
/// pixels have their type's range; [`read_images_with`](super::read_images_with) takes a model's levels.
///
/// # Errors
/// If the file is not a whole JPEG, PNG, WebP, GIF, BMP, TIFF, PPM or PGM image, has more than
/// [`MAX_PIXELS`](super::MAX_PIXELS), or is deep and would come out blank or clipped.
pub fn read_image(path: &Path, shape: [usize; 3]) -> Result<Vec<u8>> {
    read(path, Reading::of_shape(shape))
}

pub(super) fn read(path: &Path, Reading { shape, depth, framing }: Reading) -> Result<Vec<u8>> {
    let [channels, height, width] = shape;
    let picture = decode(path)?;
    if picture.is_input && [picture.image.height(), picture.image.width()] == [height as u32, width as u32] {
        return Ok(planes(on_white(picture.image), channels));
    }
    // Bytes are in a model's units only if those could be bytes.
    let levels = depth
        .levels()
        .filter(|levels| picture.is_deep() || levels.black >= 0.0 && (2.0..=255.0).contains(&levels.white));
    if levels.is_none() && depth != Depth::Format1 {
        check_range(&picture).map_err(|problem| Error::content(path, problem))?;
    }
    let levels = levels.or((picture.span != picture.nominal).then_some(picture.nominal));
    let scaled = match (levels, framing) {
        (Some(levels), None) => {
            leveled(&fitted(&picture.image.into_rgba32f(), [width, height]), picture.span, levels)
        }
        (None, None) => fitted(&on_white(picture.image), [width, height]),
        (Some(levels), Some(framing)) => {
            framing.apply(&leveled(&picture.image.into_rgba32f(), picture.span, levels), [height, width])
        }
        (None, Some(framing)) => framing.apply(&on_white(picture.image), [height, width]),
    };
    Ok(planes(scaled, channels))
}

/// `image` as `[channels, height, width]`.
pub(crate) fn planes(image: RgbImage, channels: usize) -> Vec<u8> {
    let image = DynamicImage::from(image);
    let interleaved = if channels == 1 { image.into_luma8().into_raw() } else { image.into_bytes() };
    (0..channels).flat_map(|channel| interleaved.iter().copied().skip(channel).step_by(channels)).collect()
}

/// A deep image's values at the size of `shape`, in its own units. An image of bytes has none.
pub(super) fn deep_values(path: &Path, [_, height, width]: [usize; 3]) -> Result<Option<Vec<f64>>> {
    let picture = decode(path)?;
    if !picture.is_deep() {
        return Ok(None);
    }
    let scaled = fitted(&picture.image.into_rgba32f(), [width, height]);
    let shares = scaled.pixels().flat_map(|pixel| pixel.to_rgb().0);
    Ok(Some(shares.map(|share| picture.span.value(share.into())).collect()))
}

/// Refuses a deep image whose type's range would leave next to nothing of it.
fn check_range(picture: &Picture) -> std::result::Result<(), String> {
    if !picture.is_deep() {
        return Ok(());
    }
    let pixels = picture.image.to_rgb32f();
    let own = Levels::spanning(pixels.iter().map(|share| picture.span.value((*share).into())));
    let [darkest, brightest] = [own.black, own.white].map(|value| picture.nominal.share(value));
    let is_flat = pixels.iter().all(|share| *share == pixels.as_raw()[0]);
    if !is_flat && (!(4.0 / 255.0..=1.5).contains(&brightest) || darkest < -0.5) {
        return Err(format!(
            "its values run from {:.4} to {:.4}, and would come out blank or clipped on the scale from 0 to {}; save it with 8 bits, or train on images like it",
            own.black, own.white, picture.nominal.white
        ));
    }
    Ok(())
}

/// The middle of `image`, in the proportions and at the size that are given.
fn fitted<P: Pixel + 'static>(
    image: &ImageBuffer<P, Vec<P::Subpixel>>,
    [width, height]: [usize; 2],
) -> ImageBuffer<P, Vec<P::Subpixel>> {
    let scale = (f64::from(image.width()) / width as f64).min(f64::from(image.height()) / height as f64);
    let [kept_width, kept_height] = [width, height].map(|side| ((side as f64 * scale).round() as u32).max(1));
    let left = image.width().saturating_sub(kept_width) / 2;
    let top = image.height().saturating_sub(kept_height) / 2;
    let centre = imageops::crop_imm(image, left, top, kept_width, kept_height);
    imageops::resize(&*centre, width as u32, height as u32, FilterType::Triangle)
}

/// `image`, whose 0 and 1 stand for `span`, as bytes by `levels` and on white.
fn leveled(image: &Rgba32FImage, span: Levels, levels: Levels) -> RgbImage {
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [colour @ .., alpha] = image.get_pixel(x, y).0.map(f64::from);
        let shares = colour.map(|share| levels.share(span.value(share)).clamp(0.0, 1.0));
        Rgb(shares.map(|share| (255.0 * (share * alpha + 1.0 - alpha)).round() as u8))
    })
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|level| ((level * alpha + 255 * (255 - alpha) + 127) / 255) as u8).into()
    })
}
