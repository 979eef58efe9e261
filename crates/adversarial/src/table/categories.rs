//! The search among categories.

use super::{Column, Found, Pull, RowModel, TableThreat, scored};
use crate::Result;

/// The model is asked about candidates with so many cells at once.
const BATCH_CELLS: usize = 1 << 16;

impl TableThreat {
    /// Makes the one change of a category that gains most, for as long as one gains and more are allowed.
    pub(super) fn change_categories(
        &self,
        model: &dyn RowModel,
        rows: Vec<Vec<f64>>,
        pulls: &[Pull],
    ) -> Result<Vec<Found>> {
        let mut best = scored(model, rows.clone(), pulls)?;
        let mut open = Vec::from_iter(0..rows.len());
        for _ in 0..self.category_changes.min(self.columns.len()) {
            open.retain(|row| best[*row].gain <= 0.0);
            let before = best.clone();
            let mut candidates = open
                .iter()
                .flat_map(|row| self.changes(&rows[*row], &before[*row].row).map(|changed| (*row, changed)));
            loop {
                let (owners, batch): (Vec<_>, Vec<_>) =
                    candidates.by_ref().take(BATCH_CELLS.div_ceil(self.columns.len())).unzip();
                if batch.is_empty() {
                    break;
                }
                let found = scored(model, batch, &Vec::from_iter(owners.iter().map(|row| pulls[*row])))?;
                for (row, found) in owners.into_iter().zip(found) {
                    best[row].keep_better(found);
                }
            }
            drop(candidates);
            open.retain(|row| best[*row].gain > before[*row].gain);
        }
        Ok(best)
    }

    /// `row` with each other value of each category that is still as in `clean`.
    fn changes<'a>(&'a self, clean: &'a [f64], row: &'a [f64]) -> impl Iterator<Item = Vec<f64>> {
        let open = self.columns.iter().enumerate().filter_map(move |(place, column)| match column {
            Column::Category(values) if row[place] == clean[place] && values.contains(&row[place]) => {
                Some((place, values))
            }
            _ => None,
        });
        open.flat_map(move |(place, values)| {
            values.iter().filter(move |value| **value != row[place]).map(move |value| {
                let mut changed = row.to_vec();
                changed[place] = *value;
                changed
            })
        })
    }
}
