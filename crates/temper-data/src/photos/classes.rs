//! A folder with one subfolder per class.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::parts::Part;
use super::{Depth, Framing, Levels, Listing, is_leftover, list, scale};
use crate::census::passed_over;
use crate::{Album, Collection, Error, Result, Split};

/// Levels are taken from at most this many training images, and about this many of their values.
const LEVEL_IMAGES: usize = 1000;
const LEVEL_VALUES: usize = 1 << 22;

/// A folder's labelled images.
#[derive(Clone, Debug)]
pub struct Photos {
    /// The images. The test part is empty unless the folder has one.
    pub split: Split,
    /// The files that were passed over: those that are not images, or that have no class.
    pub skipped: Vec<PathBuf>,
    /// The names of the folders beside the classes' that have no images.
    pub empty_classes: Vec<String>,
    /// Whether the labels are a model's outputs' numbers, and not classes that are known by their names.
    pub labels_are_outputs: bool,
}

impl Photos {
    /// The numbers of images, of classes and of the files that were passed over, in a phrase.
    pub fn describe(&self) -> String {
        self.split.describe() + &passed_over(&self.skipped)
    }
}

impl From<Split> for Photos {
    fn from(split: Split) -> Self {
        Self { split, skipped: Vec::new(), empty_classes: Vec::new(), labels_are_outputs: false }
    }
}

/// How image files become a network's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// `[channels, height, width]`, with 1 or 3 channels.
    pub shape: [usize; 3],
    /// What becomes of more than 8 bits.
    pub depth: Depth,
    /// A pretrained network's own scaling. Without one, the largest middle part is scaled with a triangle filter.
    pub framing: Option<Framing>,
}

impl Reading {
    /// Colour images of `side × side`, to train on.
    pub fn for_training(side: usize) -> Self {
        Self { depth: Depth::OfTraining, ..Self::of_shape([3, side, side]) }
    }

    /// Images of `shape`, for a model that knows nothing more of them.
    pub fn of_shape(shape: [usize; 3]) -> Self {
        Self { shape, depth: Depth::Of(None), framing: None }
    }
}

/// An image, and the folders that it lies in below the data set's.
struct Filed {
    path: PathBuf,
    folders: Vec<OsString>,
}

/// Reads a folder with one subfolder per class, as colour images of `side × side`.
///
/// If the classes lie in a subfolder such as `train` or `training_set`, those in `test` (or else `val` or the
/// like) beside it are the test images.
///
/// # Errors
/// If an image cannot be read, there are fewer than two classes, or a test class has no training images.
pub fn read_classes(folder: &Path, side: usize) -> Result<Photos> {
    let reading = Reading::for_training(side);
    list_classes(folder, reading)?.into_photos(reading)
}

pub(crate) fn list_classes(folder: &Path, Reading { shape, depth, .. }: Reading) -> Result<Collection> {
    let Listing { images, others: mut skipped } = list(folder)?;
    let filed = images.into_iter().map(|path| {
        let below = path.strip_prefix(folder).ok().and_then(Path::parent);
        Filed { folders: below.into_iter().flatten().map(OsString::from).collect(), path }
    });
    let [train, test] = divide(filed.collect(), depth, &mut skipped);
    let classes = Vec::from_iter(BTreeSet::from_iter(train.iter().map(|image| image.folders[0].clone())));
    let names = Vec::from_iter(classes.iter().map(|class| class.to_string_lossy().into_owned()));
    if classes.len() < 2 {
        let problem = format!(
            "at least two subfolders with images are needed, one for each class, and it has {}",
            classes.len()
        );
        return Err(Error::content(folder, problem));
    }
    if depth != Depth::Format1 && names.iter().all(|name| Part::of(name).is_some()) {
        let problem = format!(
            "{} are parts of a data set, not classes; give a folder with one subfolder per class",
            names.join(" and ")
        );
        return Err(Error::content(folder, problem));
    }
    let parent = train[0].path.ancestors().nth(train[0].folders.len() + 1).unwrap_or(folder);
    let siblings = WalkDir::new(parent).follow_links(true).min_depth(1).max_depth(1).into_iter().flatten();
    let siblings = siblings.filter(|entry| entry.file_type().is_dir() && !is_leftover(entry));
    let siblings = siblings.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let empty_classes = siblings.filter(|name| names.binary_search(name).is_err()).collect();
    let depth = if depth == Depth::OfTraining { Depth::Of(levels_of(&train, shape)?) } else { depth };
    let album = |part: Vec<Filed>| {
        let label = |image: &Filed| {
            let place = classes.binary_search(&image.folders[0]);
            place
                .map(|label| label as u32)
                .map_err(|_| Error::content(&image.path, "its class has no training images"))
        };
        let labels = part.iter().map(label).collect::<Result<Vec<_>>>()?;
        let paths = Vec::from_iter(part.into_iter().map(|image| image.path));
        Ok(Album::of_files(paths, labels, depth))
    };
    Ok(Collection {
        train: album(train)?,
        test: album(test)?,
        classes: names,
        labels_are_outputs: false,
        skipped,
        empty_classes,
    })
}

/// The training and the test images, each with its class as its first folder. The others go to `skipped`.
fn divide(images: Vec<Filed>, depth: Depth, skipped: &mut Vec<PathBuf>) -> [Vec<Filed>; 2] {
    let part_of = if depth == Depth::Format1 { Part::of_exact } else { Part::of };
    let mut subfolders = BTreeMap::<&OsString, BTreeSet<&OsString>>::new();
    for image in images.iter().filter(|image| !image.folders.is_empty()) {
        subfolders.entry(&image.folders[0]).or_default().extend(image.folders.get(1));
    }
    let parts = subfolders.iter().filter(|(_, classes)| !classes.is_empty());
    let mut parts = Vec::from_iter(
        parts.filter_map(|(name, _)| Some((part_of(&name.to_string_lossy())?, (*name).clone()))),
    );
    parts.sort_by_key(|(part, name)| (*part, name.len()));
    // `train` and `steam_train` may be classes beside `car`, with subfolders of their own.
    let has_parts = parts.first().is_some_and(|(part, name)| {
        *part == Part::Train && (name.eq_ignore_ascii_case("train") || 2 * parts.len() > subfolders.len())
    });
    let test_part = parts.iter().find(|(part, _)| *part != Part::Train);

    let mut divided = [Vec::new(), Vec::new()];
    for mut image in images {
        let side = match image.folders.first() {
            _ if !has_parts => Some(0),
            Some(first) if *first == parts[0].1 => Some(0),
            first => test_part.filter(|(_, name)| Some(name) == first).map(|_| 1),
        };
        if has_parts && side.is_some() {
            // Unpacking an archive often repeats its name: `training_set/training_set/cats`.
            let is_repeated =
                image.folders.len() > 2 && image.folders[0] == image.folders[1] && depth != Depth::Format1;
            image.folders.drain(..1 + usize::from(is_repeated));
        }
        match side.filter(|_| !image.folders.is_empty()) {
            Some(side) => divided[side].push(image),
            None => skipped.push(image.path),
        }
    }
    divided
}

/// The levels of `images`, if most of them are deep.
fn levels_of(images: &[Filed], shape: [usize; 3]) -> Result<Option<Levels>> {
    let sample = Vec::from_iter(images.iter().step_by(images.len().div_ceil(LEVEL_IMAGES)));
    // No multiple of the three channels.
    let stride = 3 * (sample.len() * shape[1] * shape[2] / LEVEL_VALUES) + 1;
    let values_of = |image: &&Filed| {
        let values = if super::decode::may_be_deep(&image.path) {
            scale::deep_values(&image.path, shape)?
        } else {
            None
        };
        Ok(values.map(|values| Vec::from_iter(values.into_iter().step_by(stride))))
    };
    let deep = Vec::from_par_iter(sample.par_iter().map(values_of)).into_iter().filter_map(Result::transpose);
    let deep = deep.collect::<Result<Vec<_>>>()?;
    Ok((2 * deep.len() > sample.len()).then(|| Levels::of_training(deep.concat())))
}
