//! Either kind of model of a table, on rows of cells.

use adversarial::table::RowModel;
use burn::tensor::Tensor;
use temper_data::dataset::{Encoder, Outcome};
use temper_kernels::ForwardError;

use super::foreign::Foreign;
use crate::predictions::likeliest;
use crate::{Predictions, Result, TableModel};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "an audit has one")]
pub(super) enum Network {
    Own(TableModel),
    Foreign(Foreign),
}

impl Network {
    pub fn encoder(&self) -> &Encoder {
        match self {
            Self::Own(model) => model.encoder(),
            Self::Foreign(foreign) => &foreign.encoder,
        }
    }

    /// Each row's class or amount. Temper's own are those of `predict`.
    pub fn answers(&self, cells: &[f64]) -> Result<Vec<f64>> {
        const BATCH_ROWS: usize = 1024;
        let mut predictions = Predictions::default();
        for cells in cells.chunks(BATCH_ROWS * self.encoder().features().len()) {
            match self {
                Self::Own(model) => {
                    model.add_answers(model.encoder().encode_cells(cells), &mut predictions)?
                }
                Self::Foreign(foreign) => predictions.values.extend(foreign.answers(cells)?),
            }
        }
        Ok(match self.encoder().outcome() {
            Outcome::Classes(names) => {
                predictions.values.chunks(names.len()).map(|row| likeliest(row) as f64).collect()
            }
            Outcome::Amount { .. } => predictions.values,
        })
    }
}

impl RowModel for Network {
    fn encode(&self, rows: &[f64]) -> Tensor<2> {
        match self {
            Self::Own(model) => crate::table::tensor(model.encoder().encode_cells(rows), &model.device),
            Self::Foreign(foreign) => foreign.encode(rows),
        }
    }

    fn slope(&self, column: usize) -> (usize, f64) {
        match self {
            Self::Own(model) => {
                let features = model.encoder().features();
                let first = features[..column].iter().map(|feature| feature.coding.inputs()).sum();
                (first, features[column].coding.slope())
            }
            Self::Foreign(foreign) => (column, foreign.slope(column)),
        }
    }

    fn forward(&self, inputs: Tensor<2>) -> adversarial::Result<Tensor<2>> {
        let outputs = match self {
            Self::Own(model) => model.stored.outputs(inputs).map_err(crate::Error::from),
            Self::Foreign(foreign) => foreign.outputs(inputs),
        };
        Ok(outputs.map_err(|error| ForwardError(error.to_string()))?)
    }
}
