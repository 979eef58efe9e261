//! CIFAR-10 and CIFAR-100, Krizhevsky's colour images of 32 × 32, in their binary form.
//!
//! A batch file is a series of records: the label (for CIFAR-100 a coarse one, then the fine one
//! that is used here), then 1,024 bytes each of red, green and blue.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

#[cfg(feature = "download")]
use crate::download::{Download, RemoteFile, cache_folder};
use crate::gzip::unpacked;
use crate::{Error, ImageSet, Result, Split};

const IMAGE_LEN: usize = 3 * 32 * 32;
/// Some seven times the largest official file.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// Which of the two data sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cifar {
    /// 10 classes.
    Ten,
    /// 100 classes.
    Hundred,
}

impl Cifar {
    const BOTH: [Self; 2] = [Self::Ten, Self::Hundred];

    /// The training batches, then the test batch, then the optional file of class names.
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Ten => &[
                "data_batch_1.bin",
                "data_batch_2.bin",
                "data_batch_3.bin",
                "data_batch_4.bin",
                "data_batch_5.bin",
                "test_batch.bin",
                "batches.meta.txt",
            ],
            Self::Hundred => &["train.bin", "test.bin", "fine_label_names.txt"],
        }
    }

    fn classes(self) -> usize {
        if self == Self::Ten { 10 } else { 100 }
    }

    /// The whole data set from the [cache](cache_folder), downloaded first if it is not there.
    /// `progress` is as for [`Download::fetch`].
    ///
    /// # Errors
    /// If the download fails, or the cache's copy is damaged.
    #[cfg(feature = "download")]
    pub fn download(self, progress: impl FnMut(u64, u64)) -> Result<Split> {
        // The archives' lengths and checksums, as TensorFlow Datasets records them.
        let (bytes, sha256) = match self {
            Self::Ten => (170_052_171, "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"),
            Self::Hundred => {
                (168_513_733, "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec")
            }
        };
        let folder = cache_folder()?.join(format!("cifar{}", self.classes()));
        if !is_here(&folder) {
            let archive = RemoteFile {
                name: format!("cifar-{}-binary.tar.gz", self.classes()),
                bytes,
                sha256: Some(sha256.into()),
            };
            Download::new(["https://www.cs.toronto.edu/~kriz"], vec![archive]).fetch(&folder, progress)?;
        }
        read(&folder)
    }
}

/// The official name of the data set's file at `path`, whatever its case and with or without `.gz`.
fn official_name(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    Cifar::BOTH
        .iter()
        .flat_map(|set| set.files())
        .copied()
        .find(|known| name.strip_suffix(".gz").unwrap_or(&name) == *known)
}

fn is_archive(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.is_file()
        && !name.starts_with('.')
        && [".tar", ".tar.gz", ".tgz"].iter().any(|end| name.ends_with(end))
}

/// The loose files in or one folder below `path` (or beside it, if it is one of them), or else the archives.
fn sources(path: &Path) -> Vec<PathBuf> {
    if is_archive(path) {
        return vec![path.to_owned()];
    }
    let (folder, depth) =
        if path.is_file() && official_name(path).is_some() { (crate::folder_of(path), 1) } else { (path, 2) };
    let files = WalkDir::new(folder)
        .max_depth(depth)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let (loose, others): (Vec<_>, Vec<_>) = files.partition(|file| official_name(file).is_some());
    let named_cifar = |file: &PathBuf| {
        is_archive(file)
            && file.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("cifar"))
    };
    if loose.is_empty() { others.into_iter().filter(named_cifar).collect() } else { loose }
}

/// Whether `path` looks like something for [`read`].
pub(crate) fn is_here(path: &Path) -> bool {
    !sources(path).is_empty()
}

/// Reads either data set from its official archive, or from a folder with that archive or with the
/// batch files, plain or gzipped.
///
/// # Errors
/// If a batch is missing or damaged, or the folder holds more than one data set.
pub fn read(path: &Path) -> Result<Split> {
    let mut files: BTreeMap<&str, (PathBuf, Vec<u8>)> = BTreeMap::new();
    let mut keep = |name, place: PathBuf, source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(Error::io(&place))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::content(&place, "it is larger than the limit of 1 GiB for a CIFAR batch"));
        }
        if let Some((other, _)) = files.values().find(|(other, _)| other.parent() != place.parent()) {
            return Err(Error::Ambiguous { first: other.clone(), second: place });
        }
        files.insert(name, (place, bytes));
        Ok(())
    };
    for source in sources(path) {
        let mut reader = File::open(&source)
            .and_then(|file| unpacked(BufReader::new(file)))
            .map_err(Error::io(&source))?;
        if let Some(name) = official_name(&source) {
            keep(name, source, &mut reader)?;
            continue;
        }
        let mut archive = tar::Archive::new(reader);
        for entry in archive.entries().map_err(Error::io(&source))? {
            let mut entry = entry.map_err(Error::io(&source))?;
            let inner = entry.path().map_err(Error::io(&source))?.into_owned();
            if let Some(name) = official_name(&inner) {
                keep(name, source.join(inner), &mut entry)?;
            }
        }
        // Only at its very end does gzip check its checksum.
        std::io::copy(&mut archive.into_inner().take(MAX_FILE_BYTES), &mut std::io::sink())
            .map_err(Error::io(&source))?;
    }

    let mut present = Cifar::BOTH
        .into_iter()
        .filter_map(|set| Some((set, &set.files().iter().find_map(|name| files.get(name))?.0)));
    let Some((set, first)) = present.next() else {
        return Err(Error::content(
            path,
            "it holds no CIFAR batches; the binary version is needed, not the Python or MATLAB one",
        ));
    };
    if let Some((_, second)) = present.next() {
        return Err(Error::Ambiguous { first: first.clone(), second: second.clone() });
    }
    let [train @ .., test, names] = set.files() else { unreachable!("each set has these files") };
    let classes = files.get(names).map(|(_, bytes)| {
        String::from_utf8_lossy(bytes).split_whitespace().map(String::from).collect::<Vec<_>>()
    });
    let classes = classes
        .filter(|names| names.len() == set.classes())
        .unwrap_or_else(|| (0..set.classes()).map(|label| label.to_string()).collect());
    let mut images = |names: &[&'static str]| {
        let batches = names.iter().map(|name| {
            files.remove(name).ok_or_else(|| Error::Missing { folder: path.to_owned(), expected: name })
        });
        parse(set, batches.collect::<Result<_>>()?)
    };
    Ok(Split { train: images(train)?, test: images(&[test])?, classes })
}

fn parse(set: Cifar, batches: Vec<(PathBuf, Vec<u8>)>) -> Result<ImageSet> {
    let (label_len, mut pixels, mut labels) = (if set == Cifar::Ten { 1 } else { 2 }, Vec::new(), Vec::new());
    for (path, bytes) in batches {
        if bytes.is_empty() || !bytes.len().is_multiple_of(label_len + IMAGE_LEN) {
            let problem = format!(
                "the file is truncated: its {} bytes are not whole records of {}",
                bytes.len(),
                label_len + IMAGE_LEN
            );
            return Err(Error::content(&path, problem));
        }
        for (number, record) in bytes.chunks(label_len + IMAGE_LEN).enumerate() {
            let label = record[label_len - 1];
            if usize::from(label) >= set.classes() {
                return Err(Error::content(
                    &path,
                    format!("record {number} has label {label}, but there are {} classes", set.classes()),
                ));
            }
            labels.push(label);
            pixels.extend_from_slice(&record[label_len..]);
        }
    }
    Ok(ImageSet::new([3, 32, 32], pixels, labels))
}
