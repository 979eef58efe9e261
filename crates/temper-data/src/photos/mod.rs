//! Folders of image files, as people keep them.

mod classes;
mod decode;
mod framing;
mod input_png;
mod levels;
mod parts;
mod scale;
mod tiff;

use std::path::{Path, PathBuf};

pub(crate) use classes::list_classes;
pub use classes::{Photos, Reading, read_classes};
pub use decode::MAX_PIXELS;
pub use framing::{Framing, Margin};
pub use input_png::input_png;
pub use levels::{Depth, Levels};
use rayon::prelude::*;
pub(crate) use scale::planes;
pub use scale::read_image;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

const MAX_IMAGES: usize = 10_000_000;
/// The most bytes that a folder's images may take once they are scaled.
const MAX_BYTES: usize = 16 << 30;
/// The later ones cannot be decoded. They count as images so that they are reported, not passed over.
const EXTENSIONS: [&str; 18] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "bmp", "tif", "tiff", "ppm", "pgm", "pbm", "pnm",
    "heic", "heif", "avif", "jxl",
];

/// The image files below a folder.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The images, in the order of their paths.
    pub images: Vec<PathBuf>,
    /// The files that are not named as images. Hidden files and systems' leftovers are not listed.
    pub others: Vec<PathBuf>,
}

fn is_leftover(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    entry.depth() > 0
        && (name.starts_with('.')
            || ["thumbs.db", "desktop.ini", "__macosx", "@eadir"].contains(&name.as_str()))
}

/// Lists the images at any depth below `path`, or `path` itself if it is a file.
///
/// # Errors
/// If a folder cannot be read, or there is no image or more than ten million.
pub fn list(path: &Path) -> Result<Listing> {
    let mut listing = Listing::default();
    for entry in WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_leftover(entry))
    {
        let entry = entry.map_err(|error| Error::Io {
            path: error.path().unwrap_or(path).to_owned(),
            cause: error.into(),
        })?;
        let extension = entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if entry.file_type().is_file() {
            let is_image = entry.depth() == 0 || EXTENSIONS.contains(&extension.as_str());
            if is_image { &mut listing.images } else { &mut listing.others }.push(entry.into_path());
        }
        if listing.images.len() + listing.others.len() > MAX_IMAGES {
            return Err(Error::content(path, format!("it holds more than the limit of {MAX_IMAGES} files")));
        }
    }
    if listing.images.is_empty() {
        Err(Error::content(path, "it holds no JPEG, PNG, WebP, GIF, BMP, TIFF, PPM or PGM image"))
    } else {
        Ok(listing)
    }
}

/// Reads images in parallel, each as [`read_image`] does, and joins their bytes.
///
/// # Errors
/// That of the first image that has one, or if the result would take more than 16 GiB.
pub fn read_images(paths: &[PathBuf], shape: [usize; 3]) -> Result<Vec<u8>> {
    read_images_with(paths, Reading::of_shape(shape))
}

/// As [`read_images`], by a model's `reading`.
///
/// # Errors
/// As [`read_images`].
pub fn read_images_with(paths: &[PathBuf], reading: Reading) -> Result<Vec<u8>> {
    let shape = reading.shape;
    let len: usize = shape.iter().product();
    if paths.len().saturating_mul(len) > MAX_BYTES {
        let problem = format!(
            "{} images of shape {shape:?} take more than the limit of 16 GiB; choose a smaller size",
            paths.len()
        );
        return Err(Error::content(crate::folder_of(&paths[0]), problem));
    }
    let mut pixels = vec![0; paths.len() * len];
    let failure = pixels.par_chunks_mut(len).zip(paths).find_map_first(|(target, path)| {
        scale::read(path, reading).map(|image| target.copy_from_slice(&image)).err()
    });
    failure.map_or(Ok(pixels), Err)
}
