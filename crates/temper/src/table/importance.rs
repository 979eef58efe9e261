//! Which columns a model's answers depend on.

use temper_data::dataset::{Encoded, Outcome, Truth};
use temper_train::shuffled;

use super::TableModel;
use crate::evaluation::log_loss;
use crate::fit::Observer;
use crate::{Event, Flow, Predictions, Result, Table};

/// At most this many random rows are used.
const MAX_ROWS: usize = 2000;
/// Each column is shuffled this many times, or once if there are more than `MANY_COLUMNS`.
const SHUFFLES: usize = 5;
const MANY_COLUMNS: usize = 100;

/// How much worse a model does when one column's values are shuffled among the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Importance {
    /// The column.
    pub column: String,
    /// The mean rise of the log loss, or for a regression of the RMSE.
    pub rise: f64,
    /// Its standard deviation over the shuffles.
    pub deviation: f64,
}

impl TableModel {
    /// Each feature's permutation importance on the labelled rows of `table`, the largest first. Columns that
    /// say the same share their importance.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate), and if `observer` stops it.
    pub fn importance<A: Into<Flow>>(
        &self,
        table: &Table,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Vec<Importance>> {
        self.importance_observed(table, Observer::new(&mut |event| observer(event).into()))
    }

    fn importance_observed(&self, table: &Table, mut observer: Observer<'_>) -> Result<Vec<Importance>> {
        let encoder = self.encoder();
        let truth = encoder.truth(table)?;
        let mut chosen = shuffled(truth.rows.len(), 0);
        chosen.truncate(MAX_ROWS.min(self.batch_rows()));
        let clean = encoder.encode(table, &Vec::from_iter(chosen.iter().map(|place| truth.rows[*place])))?;
        let own_loss = self.loss(clean.clone(), &truth, &chosen)?;

        let features = encoder.feature_inputs();
        let shuffles = if features.len() > MANY_COLUMNS { 1 } else { SHUFFLES };
        let width = clean.shape[1];
        let mut importances = Vec::new();
        for (column, inputs) in &features {
            let rise_with = |seed: usize| {
                let mut encoded = clean.clone();
                for (row, source) in
                    encoded.values.chunks_mut(width).zip(shuffled(chosen.len(), 1 + seed as u64))
                {
                    row[inputs.clone()].copy_from_slice(&clean.values[source * width..][inputs.clone()]);
                }
                Ok(self.loss(encoded, &truth, &chosen)? - own_loss)
            };
            let rises = (0..shuffles).map(rise_with).collect::<Result<Vec<f64>>>()?;
            let rise = rises.iter().sum::<f64>() / shuffles as f64;
            let variance = rises.iter().map(|one| (one - rise).powi(2)).sum::<f64>() / shuffles as f64;
            importances.push(Importance { column: (*column).to_owned(), rise, deviation: variance.sqrt() });
            observer.tell(Event::Progress(importances.len() as f64 / features.len() as f64))?;
        }
        importances.sort_by(|a, b| b.rise.total_cmp(&a.rise));
        Ok(importances)
    }

    /// The log loss or the RMSE of the rows at the `chosen` places of `truth`.
    fn loss(&self, encoded: Encoded, truth: &Truth, chosen: &[usize]) -> Result<f64> {
        let mut predictions = Predictions::default();
        self.add_answers(encoded, &mut predictions)?;
        let outcome = self.encoder().outcome();
        let rows = predictions.values.chunks(outcome.outputs()).zip(chosen);
        let count = chosen.len() as f64;
        Ok(match outcome {
            Outcome::Classes(_) => {
                rows.map(|(row, place)| log_loss(row[truth.labels[*place] as usize])).sum::<f64>() / count
            }
            Outcome::Amount { .. } => {
                (rows.map(|(row, place)| (row[0] - truth.amounts[*place]).powi(2)).sum::<f64>() / count)
                    .sqrt()
            }
        })
    }
}
