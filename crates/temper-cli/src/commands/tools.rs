//! Each of `temper`'s estimators as the command `fit`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use temper::settings::Invalid;
use temper::table::TableSource;
use temper::{CascadeParams, Dataset, Fit, FuzzyParams, StarParams, TableModel};

use super::{Input, Tool, ToolContext};
use crate::Failure;

const TABLES: &str = "a table: CSV, TSV, aligned text, ARFF or LIBSVM, plain, gzipped or zipped; or a .parquet, .xlsx, .xls, .ods, .mat, .npy or .npz file";

/// The keys of a table, and an estimator's own.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OnTable<P> {
    #[serde(flatten)]
    source: TableSource,
    #[serde(flatten)]
    params: P,
}

/// Reads the table, tells the user what was understood, and trains.
fn fit_table(
    source: &TableSource,
    params: &impl Fit<Data = Dataset, Model = TableModel>,
    path: &Path,
    context: &ToolContext,
) -> temper::Result<TableModel> {
    params.check()?;
    let dataset = source.read(path)?;
    dataset.check_features_vary()?;
    context.note(format_args!("Data: {}", dataset.describe()));
    context.note(format_args!("Schema: {}", dataset.table().schema()));
    dataset.class_counts().iter().for_each(|counts| context.note(format_args!("Classes: {counts}")));
    params.fit(&dataset, |event| context.show(event))
}

impl Tool for StarParams {
    const INPUT: Input = Input::Tables;
    const DATA: &'static str = TABLES;
    type FitConfig = OnTable<Self>;

    fn fit(
        config: &OnTable<Self>,
        path: &Path,
        seed: u64,
        context: &ToolContext,
    ) -> Result<Vec<u8>, Failure> {
        let params = Self { seed, device: Some(context.device().clone()), ..config.params.clone() };
        Ok(fit_table(&config.source, &params, path, context)?.to_bytes())
    }
}

impl Tool for FuzzyParams {
    const INPUT: Input = Input::Tables;
    const DATA: &'static str = TABLES;
    type FitConfig = OnTable<Self>;

    fn fit(
        config: &OnTable<Self>,
        path: &Path,
        seed: u64,
        context: &ToolContext,
    ) -> Result<Vec<u8>, Failure> {
        let params = Self { seed, device: Some(context.device().clone()), ..config.params.clone() };
        let model = fit_table(&config.source, &params, path, context)?;
        let book = model.rules()?;
        context.note(format_args!(
            "`rules --model FILE` prints {} plain rules that imitate it.",
            book.rules.len()
        ));
        context.note(super::explain::agreement(&model, &book));
        Ok(model.to_bytes())
    }
}

/// The size that image files are scaled to, and the cascade's keys.
#[derive(Debug, Serialize, Deserialize)]
pub struct OnImages {
    image_size: usize,
    #[serde(flatten)]
    params: CascadeParams,
}

impl Default for OnImages {
    fn default() -> Self {
        Self { image_size: 32, params: CascadeParams::default() }
    }
}

impl Tool for CascadeParams {
    const INPUT: Input = Input::Images;
    const DATA: &'static str =
        "a folder with one subfolder of images per class, CIFAR or IDX files, or an .npz file";
    type FitConfig = OnImages;

    fn fit(config: &OnImages, path: &Path, seed: u64, context: &ToolContext) -> Result<Vec<u8>, Failure> {
        let params = Self { seed, device: Some(context.device().clone()), ..config.params.clone() };
        Invalid::within("image_size", config.image_size, 4..=512)?;
        params.check()?;
        let photos = temper::read_images(path, config.image_size)?;
        params.check_data(&photos.split)?;
        context.note(format_args!("Data: {}", photos.describe()));
        context.note(format_args!("Classes: {}", photos.split.class_counts()));
        let model = params.fit(&photos.split, |event| context.show(event))?;
        if params.validation_share == 0.0 && photos.split.test.is_empty() {
            context.note("All images were trained on. To measure the error on unseen ones, add --set validation_share=0.2");
        }
        Ok(model.to_bytes())
    }
}
