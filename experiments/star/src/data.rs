//! Loading a study's table or images.

use std::path::Path;

use temper_data::dataset::Dataset;
use temper_data::table::Table;
use temper_data::tables::{UciTable, boston};
use temper_data::{Split, holds_images, mnist, read_images};
use temper_lab::{Failure, Loaded, download_progress};
use temper_nets::LeNetConfig;

use crate::Config;
use crate::config::DatasetName;
use crate::test_rows::TestRows;

/// Image files are scaled to this many pixels a side.
const IMAGE_SIDE: usize = 28;

/// What a study trains on.
#[derive(Debug)]
pub enum Data {
    /// A table, with its test rows.
    Table(Dataset, TestRows),
    /// Images.
    Images(Split),
}

pub(crate) fn load(config: &Config, path: Option<&Path>) -> Result<Loaded<Data>, Failure> {
    let test_rows = config.test_rows.clone();
    match (path, config.dataset) {
        (Some(path), _) if holds_images(path) => {
            images(read_images(path, IMAGE_SIDE)?.split, &path.display().to_string())
        }
        (Some(path), _) => table(config, Table::read(path)?, test_rows, &path.display().to_string()),
        (None, DatasetName::FashionMnist) => {
            images(mnist::download_fashion(download_progress())?, "Fashion-MNIST")
        }
        (None, DatasetName::MillionSong) => table(
            config,
            UciTable::MILLION_SONG.download(download_progress())?,
            test_rows,
            "YearPredictionMSD",
        ),
        (None, DatasetName::Boston) => {
            let test_rows = if test_rows == TestRows::Usual { TestRows::of_boston() } else { test_rows };
            table(config, boston(), test_rows, "the embedded sample, Boston housing")
        }
    }
}

fn table(config: &Config, table: Table, test_rows: TestRows, name: &str) -> Result<Loaded<Data>, Failure> {
    let dataset = Dataset::new(table, &config.target, config.task.into())?;
    let (_, test) = test_rows.split(&dataset, 0)?;
    let source = format!("{name} ({}; {} of the rows test)", dataset.describe(), test.len());
    Ok(Loaded { source, digest: dataset.digest(), data: Data::Table(dataset, test_rows) })
}

fn images(split: Split, name: &str) -> Result<Loaded<Data>, Failure> {
    let split = temper_lab::images::with_test_images(split, name)?;
    LeNetConfig::new(split.train.shape(), split.classes.len()).check()?;
    Ok(Loaded {
        source: format!("{name} ({})", split.describe()),
        digest: split.digest(),
        data: Data::Images(split),
    })
}
