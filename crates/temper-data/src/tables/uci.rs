//! The tables of the UCI Machine Learning Repository.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::download::{Download, RemoteFile, cache_folder};
use crate::table::Table;
use crate::{Error, Result};

const UCI: &str = "https://archive.ics.uci.edu";

/// A table in the UCI Machine Learning Repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UciTable {
    /// The data set's number and the name of its archive, without `.zip`.
    archive: (u32, &'static str),
    /// The folder at the repository's legacy address, which has the files singly.
    folder: &'static str,
    /// The table's file. If that is a ZIP, the archive is the same one under another name.
    file: &'static str,
    /// `[rows, columns]`, which a download is checked by.
    shape: [usize; 2],
    /// UCI publishes no checksums. That of the wines is the one that TensorFlow Datasets pins.
    sha256: Option<&'static str>,
}

impl UciTable {
    /// YearPredictionMSD, from the Million Song data set. The year is its first column.
    pub const MILLION_SONG: Self =
        Self::new((203, "yearpredictionmsd"), "00203", "YearPredictionMSD.txt.zip", [515_345, 91]);
    /// Gas sensor array drift, all ten batches.
    pub const GAS_DRIFT: Self =
        Self::new((224, "gas+sensor+array+drift+dataset"), "00224", "Dataset.zip", [13_910, 129]);
    /// Sensorless drive diagnosis.
    pub const DRIVE_DIAGNOSIS: Self = Self::new(
        (325, "dataset+for+sensorless+drive+diagnosis"),
        "00325",
        "Sensorless_drive_diagnosis.txt",
        [58_509, 49],
    );
    /// The quality of white wines.
    pub const WINE_QUALITY: Self = Self {
        sha256: Some("76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836"),
        ..Self::new((186, "wine+quality"), "wine-quality", "winequality-white.csv", [4898, 12])
    };
    /// The MAGIC gamma telescope.
    pub const MAGIC: Self = Self::new((159, "magic+gamma+telescope"), "magic", "magic04.data", [19_020, 11]);
    /// A wall-following robot, with 24 sensors.
    pub const ROBOT: Self = Self::new(
        (194, "wall+following+robot+navigation+data"),
        "00194",
        "sensor_readings_24.data",
        [5456, 25],
    );
    /// Wireless indoor localisation.
    pub const WIFI: Self =
        Self::new((422, "wireless+indoor+localization"), "00422", "wifi_localization.txt", [2000, 8]);

    const fn new(
        archive: (u32, &'static str),
        folder: &'static str,
        file: &'static str,
        shape: [usize; 2],
    ) -> Self {
        Self { archive, folder, file, shape, sha256: None }
    }

    /// The table from the [cache](cache_folder), downloaded first if it is not there. `progress` is as
    /// for [`Download::fetch`].
    ///
    /// # Errors
    /// If the download fails, or the file in the cache does not have the table's shape.
    pub fn download(self, progress: impl FnMut(u64, u64)) -> Result<Table> {
        self.download_from(UCI, &cache_folder()?.join("uci"), progress)
    }

    /// [`download`](Self::download) into `folder`, from a `site` that is laid out as UCI's. Its archive is tried
    /// first, and then its legacy address.
    pub fn download_from(
        self,
        site: &str,
        folder: &Path,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Table> {
        let path = folder.join(self.file);
        if !path.exists() && self.unpack_archive(site, folder, &mut progress).is_err() {
            let legacy = format!("{site}/ml/machine-learning-databases/{}", self.folder);
            let file = RemoteFile {
                name: self.file.into(),
                bytes: self.most_bytes(),
                sha256: self.sha256.map(String::from),
            };
            Download::new([legacy], vec![file]).fetch(folder, progress)?;
        }
        let table = Table::read(&path)?;
        let [rows, columns] = self.shape;
        match [table.rows(), table.columns().len()] {
            shape if shape == self.shape => Ok(table),
            [found, width] => Err(Error::content(
                &path,
                format!(
                    "it has {found} × {width} cells, not {rows} × {columns}; delete it to download it again"
                ),
            )),
        }
    }

    /// No cell is written with more than 32 bytes.
    fn most_bytes(self) -> u64 {
        (32 * self.shape[0] * self.shape[1]) as u64
    }

    /// Puts the table's file in `folder`, whole or not at all.
    fn unpack_archive(self, site: &str, folder: &Path, progress: impl FnMut(u64, u64)) -> io::Result<()> {
        let (number, name) = self.archive;
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let name = format!("{name}.zip");
        let path = scratch.path().join(&name);
        let download = Download::new(
            [format!("{site}/static/public/{number}")],
            vec![RemoteFile { name, bytes: self.most_bytes(), sha256: None }],
        );
        download.fetch(scratch.path(), progress).map_err(io::Error::other)?;
        let mut archive = zip::ZipArchive::new(File::open(&path)?)?;
        if self.file.ends_with(".zip") {
            drop(archive);
            return fs::rename(path, folder.join(self.file));
        }
        let mut bytes = Vec::new();
        archive.by_name(self.file)?.take(self.most_bytes()).read_to_end(&mut bytes)?;
        if self.sha256.is_some_and(|expected| crate::sha256([&bytes[..]]) != expected) {
            return Err(io::Error::other("the checksum differs"));
        }
        let partial = scratch.path().join(self.file);
        fs::write(&partial, bytes)?;
        fs::rename(partial, folder.join(self.file))
    }
}
