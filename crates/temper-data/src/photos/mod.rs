//! Folders of image files, as people keep them.

mod decode;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use decode::{MAX_PIXELS, read_image};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, ImageSet, Result, Split};

const MAX_IMAGES: usize = 10_000_000;
/// The most bytes that a folder's images may take once they are scaled.
const MAX_BYTES: usize = 16 << 30;
/// The later ones cannot be decoded. They count as images so that they are reported, not passed over.
const EXTENSIONS: [&str; 15] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "bmp", "tif", "tiff", "heic", "heif", "avif", "jxl",
    "ppm",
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
        Err(Error::content(path, "it holds no JPEG, PNG, WebP, GIF, BMP or TIFF image"))
    } else {
        Ok(listing)
    }
}

/// Reads images in parallel, each as [`read_image`] does, and joins their bytes.
///
/// # Errors
/// That of the first image that has one, or if the result would take more than 16 GiB.
pub fn read_images(paths: &[PathBuf], shape: [usize; 3]) -> Result<Vec<u8>> {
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
        read_image(path, shape).map(|image| target.copy_from_slice(&image)).err()
    });
    failure.map_or(Ok(pixels), Err)
}

/// A folder's labelled images.
#[derive(Clone, Debug)]
pub struct Photos {
    /// The images. The test part is empty unless the folder has one.
    pub split: Split,
    /// The files that were passed over: those that are not images, or that have no class.
    pub skipped: Vec<PathBuf>,
}

/// Reads a folder with one subfolder per class, as colour images of `side × side`.
///
/// If the classes lie in a subfolder `train`, those in `test` (or else `val`, `valid` or
/// `validation`) beside it are the test images.
///
/// # Errors
/// If an image cannot be read, there are fewer than two classes, or a test class has no training images.
pub fn read_classes(folder: &Path, side: usize) -> Result<Photos> {
    let Listing { images, others: mut skipped } = list(folder)?;
    let folders_of = |image: &Path| {
        image
            .strip_prefix(folder)
            .ok()
            .and_then(Path::parent)
            .into_iter()
            .flatten()
            .map(OsString::from)
            .collect::<Vec<_>>()
    };
    let has_part = |part: &&str| {
        images
            .iter()
            .any(|image| matches!(&folders_of(image)[..], [first, _, ..] if first.eq_ignore_ascii_case(part)))
    };
    let test_part = ["test", "val", "valid", "validation"].into_iter().find(has_part);
    let has_parts = has_part(&"train");

    let (mut train, mut test) = (Vec::new(), Vec::new());
    for image in images {
        match (has_parts, &folders_of(&image)[..]) {
            (false, [class, ..]) => train.push((image, class.clone())),
            (true, [part, class, ..]) if part.eq_ignore_ascii_case("train") => {
                train.push((image, class.clone()))
            }
            (true, [part, class, ..]) if test_part.is_some_and(|name| part.eq_ignore_ascii_case(name)) => {
                test.push((image, class.clone()))
            }
            _ => skipped.push(image),
        }
    }
    let classes = Vec::from_iter(train.iter().map(|(_, class)| class.clone()).collect::<BTreeSet<_>>());
    if classes.len() < 2 {
        let problem = format!(
            "at least two subfolders with images are needed, one for each class, and it has {}",
            classes.len()
        );
        return Err(Error::content(folder, problem));
    }
    let read = |part: Vec<(PathBuf, OsString)>| {
        let label = |(image, class): &(PathBuf, OsString)| {
            classes
                .binary_search(class)
                .map(|label| label as u32)
                .map_err(|_| Error::content(image, "its class has no training images"))
        };
        let labels = part.iter().map(label).collect::<Result<Vec<_>>>()?;
        let paths: Vec<_> = part.into_iter().map(|(image, _)| image).collect();
        Ok(ImageSet::new([3, side, side], read_images(&paths, [3, side, side])?, labels))
    };
    let (train, test) = (read(train)?, read(test)?);
    Ok(Photos {
        split: Split {
            train,
            test,
            classes: classes.iter().map(|class| class.to_string_lossy().into_owned()).collect(),
        },
        skipped,
    })
}
