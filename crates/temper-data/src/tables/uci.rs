//! The tables of the UCI Machine Learning Repository.

use crate::download::{Download, RemoteFile, cache_folder};
use crate::table::Table;
use crate::{Error, Result};

const UCI: &str = "https://archive.ics.uci.edu/ml/machine-learning-databases";

/// A table in the UCI Machine Learning Repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UciTable {
    folder: &'static str,
    file: &'static str,
    /// `[rows, columns]`. No checksums are published, so this is what a download is checked by.
    shape: [usize; 2],
}

impl UciTable {
    /// YearPredictionMSD, from the Million Song data set. The year is its first column.
    pub const MILLION_SONG: Self =
        Self { folder: "00203", file: "YearPredictionMSD.txt.zip", shape: [515_345, 91] };
    /// Gas sensor array drift, all ten batches.
    pub const GAS_DRIFT: Self = Self { folder: "00224", file: "Dataset.zip", shape: [13_910, 129] };
    /// Sensorless drive diagnosis.
    pub const DRIVE_DIAGNOSIS: Self =
        Self { folder: "00325", file: "Sensorless_drive_diagnosis.txt", shape: [58_509, 49] };
    /// The quality of white wines.
    pub const WINE_QUALITY: Self =
        Self { folder: "wine-quality", file: "winequality-white.csv", shape: [4898, 12] };
    /// The MAGIC gamma telescope.
    pub const MAGIC: Self = Self { folder: "magic", file: "magic04.data", shape: [19_020, 11] };
    /// A wall-following robot, with 24 sensors.
    pub const ROBOT: Self = Self { folder: "00194", file: "sensor_readings_24.data", shape: [5456, 25] };
    /// Wireless indoor localisation.
    pub const WIFI: Self = Self { folder: "00422", file: "wifi_localization.txt", shape: [2000, 8] };

    /// The table from the [cache](cache_folder), downloaded first if it is not there. `progress` is as
    /// for [`Download::fetch`].
    ///
    /// # Errors
    /// If the download fails, or the file in the cache does not have the table's shape.
    pub fn download(self, progress: impl FnMut(u64, u64)) -> Result<Table> {
        let (folder, [rows, columns]) = (cache_folder()?.join("uci"), self.shape);
        // No cell is written with more bytes than this.
        let file = RemoteFile { name: self.file.into(), bytes: (32 * rows * columns) as u64, sha256: None };
        Download::new([format!("{UCI}/{}", self.folder)], vec![file]).fetch(&folder, progress)?;
        let path = folder.join(self.file);
        let table = Table::read(&path)?;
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
}
