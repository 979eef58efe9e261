//! Finding the four files of an MNIST-like data set, however they were named and unpacked.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Idx, IdxProblem, read};
use crate::mnist::FILE_NAMES;
use crate::{Error, ImageSet, Result, Split};

/// Deep enough for torchvision's `MNIST/raw`, and for archives that unpack each file to its own folder.
const MAX_FOLDER_DEPTH: usize = 2;

/// Reads training and test images with their labels from a folder, or from beside one of the files.
///
/// Names are matched without regard to case or separators (`train-images.idx3-ubyte`), with or
/// without `.gz`, with `test` for `t10k`, and behind a prefix (`emnist-digits-`). Files may lie up
/// to two folders down; the nearest count.
///
/// # Errors
/// If a file is missing or damaged, the files do not belong together, or several data sets are
/// equally near.
pub fn read_split(path: &Path) -> Result<Split> {
    let [train_images, train_labels, test_images, test_labels] = locate(path)?;
    let train = labelled(&train_images, read(&train_images)?, &train_labels, read(&train_labels)?)?;
    let test = labelled(&test_images, read(&test_images)?, &test_labels, read(&test_labels)?)?;
    if test.shape() != train.shape() {
        let ([_, height, width], [_, rows, cols]) = (train.shape(), test.shape());
        return Err(misshapen(
            &test_images,
            vec![test.len(), rows, cols],
            format!("the training images are {height} × {width}"),
        ));
    }
    Ok(Split::numbered(train, test))
}

fn labelled(images_path: &Path, images: Idx, labels_path: &Path, labels: Idx) -> Result<ImageSet> {
    let [count @ (1..), height @ (1..), width @ (1..)] = images.shape[..] else {
        return Err(misshapen(
            images_path,
            images.shape,
            "images need [count, height, width], none of them 0".into(),
        ));
    };
    if labels.shape != [count] {
        let need = format!("{} has {count} images, which need one label each", images_path.display());
        return Err(misshapen(labels_path, labels.shape, need));
    }
    Ok(ImageSet::new([1, height, width], images.values, labels.values))
}

fn misshapen(path: &Path, found: Vec<usize>, need: String) -> Error {
    Error::Idx { path: path.to_owned(), problem: IdxProblem::Shape { found, need } }
}

/// A file whose name gives it a part in a data set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    depth: usize,
    gzipped: bool,
    path: PathBuf,
    /// Its index in [`FILE_NAMES`].
    part: usize,
    prefix: String,
}

impl Candidate {
    fn new(path: &Path, depth: usize) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let letters: String = name.chars().filter(|letter| letter.is_alphanumeric()).collect();
        let stem = ["gz", "ubyte", "idx3", "idx1", "idx"]
            .iter()
            .fold(letters.as_str(), |stem, end| stem.strip_suffix(end).unwrap_or(stem));
        let spellings = [
            ("trainimages", 0),
            ("trainlabels", 1),
            ("t10kimages", 2),
            ("testimages", 2),
            ("t10klabels", 3),
            ("testlabels", 3),
        ];
        let (prefix, part) =
            spellings.into_iter().find_map(|(end, part)| Some((stem.strip_suffix(end)?.to_owned(), part)))?;
        // macOS leaves `._name` files beside the real ones.
        (!name.starts_with('.')).then(|| Self {
            depth,
            gzipped: letters.ends_with("gz"),
            path: path.to_owned(),
            part,
            prefix,
        })
    }
}

fn locate(path: &Path) -> Result<[PathBuf; 4]> {
    let is_folder = fs::metadata(path).map_err(Error::io(path))?.is_dir();
    let folder = if is_folder { path } else { crate::folder_of(path) };
    let mut candidates = Vec::from_iter(candidates(folder));
    if !is_folder {
        let named = Candidate::new(path, 0).ok_or_else(|| Error::Unrecognised { path: path.to_owned() })?;
        candidates.retain(|other| other.prefix == named.prefix && other.part != named.part);
        candidates.push(named);
    }
    candidates.sort();

    let mut chosen: Vec<&Candidate> = Vec::new();
    for (part, expected) in FILE_NAMES.into_iter().enumerate() {
        let mut fitting = candidates.iter().filter(|file| {
            file.part == part && chosen.first().is_none_or(|first| first.prefix == file.prefix)
        });
        let best = fitting.next().ok_or_else(|| Error::Missing { folder: folder.to_owned(), expected })?;
        // The same name in one folder, spelt or packed another way, is the same file.
        let is_rival = |other: &&Candidate| {
            other.depth == best.depth
                && (other.prefix != best.prefix || other.path.parent() != best.path.parent())
        };
        if let Some(rival) = fitting.find(is_rival) {
            return Err(Error::Ambiguous { first: best.path.clone(), second: rival.path.clone() });
        }
        chosen.push(best);
    }
    Ok(std::array::from_fn(|part| chosen[part].path.clone()))
}

/// Whether `path` looks like something for [`read_split`].
pub(crate) fn is_here(path: &Path) -> bool {
    candidates(path).next().is_some()
}

fn candidates(folder: &Path) -> impl Iterator<Item = Candidate> {
    // A subfolder that cannot be read is somebody else's business.
    let entries =
        WalkDir::new(folder).max_depth(MAX_FOLDER_DEPTH + 1).follow_links(true).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| Candidate::new(entry.path(), entry.depth()))
}
