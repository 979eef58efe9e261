//! Loading a study's table, and dividing its rows.

use std::path::Path;

use temper_data::dataset::Dataset;
use temper_data::split::{fold, hold_out};
use temper_data::tables::{UciTable, cultivars};
use temper_lab::data::{named_table, read_table};
use temper_lab::{Failure, Invalid, Loaded, RunFormat, download_progress};

use crate::Config;
use crate::config::DatasetName;

/// A study's table.
#[derive(Debug)]
pub struct Data {
    pub(crate) dataset: Dataset,
    /// For the column `dataset`.
    pub(crate) name: String,
}

pub(crate) fn load(config: &Config, path: Option<&Path>, format: RunFormat) -> Result<Loaded<Data>, Failure> {
    let (dataset, name, origin) = match (path, config.dataset) {
        (Some(path), _) => {
            let name = path.file_prefix().unwrap_or_default().to_string_lossy();
            (read_table(&config.table, path, format)?, name.into(), path.display().to_string())
        }
        (None, DatasetName::Sample) => (
            named_table(&config.table, cultivars())?,
            "sample".into(),
            "the embedded sample, wines of three cultivars".into(),
        ),
        (None, name) => (
            named_table(&config.table, downloadable(name)?.download(download_progress())?)?,
            name.to_string(),
            format!("UCI's table {name}"),
        ),
    };
    let problem = format_args!(
        "is \"auto\", and the target is no class ({}); a study scores classifiers",
        dataset.describe()
    );
    Invalid::unless(dataset.classes().is_some(), "task", problem)?;
    let (data, rows) = (Data { name, dataset }, |data: &Data| data.dataset.rows().len());
    Invalid::unless(
        config.folds <= rows(&data),
        "folds",
        format_args!("is more than the table's {} rows", rows(&data)),
    )?;
    // The first fold has the fewest training rows.
    let (train, _) = data.split(config, 0, 0);
    config.models.iter().try_for_each(|model| config.candidates(*model, train.len()).map(drop))?;
    Ok(Loaded {
        source: format!("{origin} ({})", data.dataset.describe()),
        digest: data.dataset.digest(),
        data,
    })
}

fn downloadable(name: DatasetName) -> Result<UciTable, Invalid> {
    Ok(match name {
        DatasetName::GasDrift => UciTable::GAS_DRIFT,
        DatasetName::DriveDiagnosis => UciTable::DRIVE_DIAGNOSIS,
        DatasetName::Wine => UciTable::WINE_QUALITY,
        DatasetName::Magic => UciTable::MAGIC,
        DatasetName::Robot => UciTable::ROBOT,
        DatasetName::Wifi => UciTable::WIFI,
        DatasetName::FlowMeter | DatasetName::Shuttle | DatasetName::Sample => {
            let problem = format!(
                "is {name}, which UCI does not offer as one readable table; unpack it, and give it with --data"
            );
            return Err(Invalid { key: "dataset", problem });
        }
    })
}

impl Data {
    /// The training and the test rows of number `index` of the folds.
    pub(crate) fn split(&self, config: &Config, index: usize, seed: u64) -> (Vec<usize>, Vec<usize>) {
        let (rows, labels) = (self.dataset.rows(), |rows: &[usize]| self.dataset.labels(rows));
        let (train, test) = fold(rows, labels(rows).as_deref(), [index, config.folds], seed);
        let surplus = config.train_rows.count().map_or(0, |limit| train.len().saturating_sub(limit));
        (hold_out(&train, labels(&train).as_deref(), surplus as f64 / train.len() as f64, seed).0, test)
    }
}
