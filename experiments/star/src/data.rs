//! Loading a study's table or images.

use std::path::Path;

use temper_data::dataset::Dataset;
use temper_data::tables::{UciTable, boston};
use temper_data::{Split, holds_images, mnist, read_images_as};
use temper_lab::{Failure, Loaded, Rules, download_progress, images};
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

pub(crate) fn load(config: &Config, path: Option<&Path>, rules: Rules) -> Result<Loaded<Data>, Failure> {
    let test_rows = config.test_rows.clone();
    let keys = config.table_keys();
    match (path, config.dataset) {
        (Some(path), _) if holds_images(path) => {
            let photos = read_images_as(path, images::reading(IMAGE_SIDE, rules))?;
            of_images(photos.split, &path.display().to_string(), rules)
        }
        (Some(path), _) => of_table(keys.read(path, rules)?, test_rows, &path.display().to_string()),
        (None, DatasetName::FashionMnist) => {
            of_images(mnist::download_fashion(download_progress())?, "Fashion-MNIST", rules)
        }
        (None, DatasetName::MillionSong) => {
            let table = UciTable::MILLION_SONG.download(download_progress())?;
            of_table(keys.apply(table)?, test_rows, "YearPredictionMSD")
        }
        (None, DatasetName::Boston) => {
            let test_rows = if test_rows == TestRows::Usual { TestRows::of_boston() } else { test_rows };
            of_table(keys.apply(boston())?, test_rows, "the embedded sample, Boston housing")
        }
    }
}

fn of_table(dataset: Dataset, test_rows: TestRows, name: &str) -> Result<Loaded<Data>, Failure> {
    let (_, test) = test_rows.split(&dataset, 0)?;
    let source = format!("{name} ({}; {} of the rows test)", dataset.describe(), test.len());
    Ok(Loaded { source, digest: dataset.digest(), data: Data::Table(dataset, test_rows) })
}

fn of_images(split: Split, name: &str, rules: Rules) -> Result<Loaded<Data>, Failure> {
    let split = images::with_test_images(split, name)?;
    LeNetConfig::new(split.train.shape(), split.classes.len()).check()?;
    Ok(Loaded {
        source: format!("{name} ({})", split.describe()),
        digest: images::digest(&split, rules),
        data: Data::Images(split),
    })
}
