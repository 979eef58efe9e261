//! Readers, checked downloads and embedded samples. Nothing here depends on Burn.
//!
//! ```
//! let digits = temper_data::mnist::sample();
//! assert_eq!((digits.train.len(), digits.test.len()), (4000, 1000));
//! assert_eq!(digits.train.per_class(5, 0).shape(), [1, 28, 28]);
//! ```

mod batch;
mod census;
pub mod cifar;
mod collection;
pub mod dataset;
mod digest;
#[cfg(feature = "download")]
pub mod download;
mod error;
mod gzip;
#[cfg(feature = "download")]
pub mod hub;
pub mod idx;
mod images;
pub mod mnist;
pub mod npz;
pub mod photos;
pub mod split;
pub mod table;
pub mod tables;

use std::path::Path;

pub use batch::{Augmentation, Crop};
pub use collection::{Album, Collection};
pub use digest::sha256;
pub use error::{Error, Result};
pub use images::{ImageSet, Split};

/// Reads labelled images of any kind: [CIFAR](cifar::read), [IDX files](idx::read_split), [NumPy's](npz::read), or else a
/// [folder of image files](photos::read_classes), which are scaled to `side × side`.
pub fn read_images(path: &Path, side: usize) -> Result<photos::Photos> {
    read_images_as(path, photos::Reading::for_training(side))
}

/// As [`read_images`], where `reading` says what becomes of a folder's image files.
pub fn read_images_as(path: &Path, reading: photos::Reading) -> Result<photos::Photos> {
    Collection::open_as(path, reading)?.into_photos(reading)
}

/// Whether `path` is a folder, or a file of a data set of images, and so not a table.
pub fn holds_images(path: &Path) -> bool {
    path.is_dir() || is_data_set(path)
}

/// Whether `path` is or holds CIFAR or IDX files, whose images keep their size.
pub fn is_data_set(path: &Path) -> bool {
    cifar::is_here(path) || idx::is_here(path)
}

/// The share of `labels` that each of so many `classes` has.
///
/// # Panics
/// If a label is not below `classes`.
pub fn class_shares(labels: &[u32], classes: usize) -> Vec<f64> {
    let mut counts = vec![0.0; classes];
    labels.iter().for_each(|label| counts[*label as usize] += 1.0);
    counts.into_iter().map(|count| count / labels.len().max(1) as f64).collect()
}

/// Each of the first classes in `names`, with the number of `labels` that it has.
fn class_counts(names: &[String], labels: impl Iterator<Item = u32>) -> String {
    const SHOWN: usize = 50;
    let mut counts = vec![0; names.len()];
    labels.for_each(|label| counts[label as usize] += 1);
    let shown = names.iter().zip(counts).take(SHOWN).map(|(name, count)| format!("`{name}` {count}"));
    let more = (names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN));
    Vec::from_iter(shown.chain(more)).join(", ")
}

/// The folder that holds `file`.
fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != "").unwrap_or(".".as_ref())
}
