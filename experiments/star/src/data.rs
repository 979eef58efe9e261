//! Loading a study's table or images.

use std::path::Path;

use temper_data::dataset::Dataset;
use temper_data::tables::{UciTable, boston};
use temper_data::{Split, holds_images};
use temper_lab::data::{ImageSetName, Images, named_table, read_table};
use temper_lab::{Failure, Loaded, RunFormat, download_progress};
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

pub(crate) fn load(config: &Config, path: Option<&Path>, format: RunFormat) -> Result<Loaded<Data>, Failure> {
    let test_rows = config.test_rows.clone();
    match (path, config.dataset) {
        (Some(path), _) if !holds_images(path) => {
            of_table(read_table(&config.table, path, format)?, test_rows, &path.display().to_string())
        }
        (Some(_), _) | (None, DatasetName::FashionMnist) => {
            let images = Images::for_training(ImageSetName::FashionMnist, path, IMAGE_SIDE, format)?;
            let split = &images.photos.split;
            LeNetConfig::new(split.train.shape(), split.classes.len()).check()?;
            Ok(images.into_loaded(Data::Images))
        }
        (None, DatasetName::MillionSong) => {
            let table = UciTable::MILLION_SONG.download(download_progress())?;
            of_table(named_table(&config.table, table)?, test_rows, "YearPredictionMSD")
        }
        (None, DatasetName::Boston) => {
            let test_rows = if test_rows == TestRows::Usual { TestRows::of_boston() } else { test_rows };
            of_table(named_table(&config.table, boston())?, test_rows, "the embedded sample, Boston housing")
        }
    }
}

fn of_table(dataset: Dataset, test_rows: TestRows, name: &str) -> Result<Loaded<Data>, Failure> {
    let (_, test) = test_rows.split(&dataset, 0)?;
    let source = format!("{name} ({}; {} of the rows test)", dataset.describe(), test.len());
    Ok(Loaded { source, digest: dataset.digest(), data: Data::Table(dataset, test_rows) })
}
