//! `temper`'s estimators for tables as the command `fit`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use temper::table::TableSource;
use temper::{Dataset, Fit, FuzzyParams, StarParams, TableModel};

use super::{FitRequest, Input, Tool, ToolContext};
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

    fn fit(config: &OnTable<Self>, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let FitRequest { data: path, seed, context, .. } = *request;
        let params = Self { seed, device: Some(context.device().clone()), ..config.params.clone() };
        Ok(fit_table(&config.source, &params, path, context)?.to_bytes())
    }
}

impl Tool for FuzzyParams {
    const INPUT: Input = Input::Tables;
    const DATA: &'static str = TABLES;
    type FitConfig = OnTable<Self>;

    fn fit(config: &OnTable<Self>, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let FitRequest { data: path, seed, context, .. } = *request;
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
