//! Attacked rows in the user's own columns and units.

use temper_data::dataset::Coding;
use temper_data::table::{Cell, Kind, Naming, date_text};

use super::{AttackedRows, TableSubject};
use crate::evaluation::significant;

/// A cell that an attack changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Its column's name.
    pub column: String,
    /// The cell as it was.
    pub before: String,
    /// The cell as it is.
    pub after: String,
}

impl std::fmt::Display for Change {
    /// `age 31 → 33`, with long numbers shortened.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let short = |cell: &String| match cell.parse::<f64>() {
            Ok(number) if cell.contains('.') && cell.len() > 6 => significant(number, 5),
            _ => cell.clone(),
        };
        write!(formatter, "{} {} → {}", self.column, short(&self.before), short(&self.after))
    }
}

/// With a decimal point and ISO's dates, which no reader has to guess at.
fn number_text(number: f64, kind: Kind) -> String {
    if kind == Kind::Date { date_text(number) } else { number.to_string() }
}

impl TableSubject {
    /// The columns' names, unless the table has no header.
    pub fn header(&self) -> Option<Vec<String>> {
        let names = self.table.columns().iter().map(|column| column.name().to_owned());
        (self.table.naming() != Naming::Position).then(|| names.collect())
    }

    /// The line in the file of attacked row number `row`.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn line(&self, row: usize) -> u32 {
        self.table.lines()[self.rows[row]]
    }

    /// A class's name, or an amount in the target's units.
    pub fn answer_text(&self, answer: f64) -> String {
        let kind = self.network.encoder().schema().target().map_or(Kind::Number, |target| target.kind);
        self.classes().get(answer as usize).cloned().unwrap_or_else(|| number_text(answer, kind))
    }

    /// As [`answer_text`](Self::answer_text), with a number cut to four digits.
    pub fn short_text(&self, answer: f64) -> String {
        let text = self.answer_text(answer);
        if self.classes().is_empty() && text.parse::<f64>().is_ok() { significant(answer, 4) } else { text }
    }

    /// All cells of number `row` of `attacked`, in the table's order. A gap is empty.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn written(&self, attacked: &AttackedRows, row: usize) -> Vec<String> {
        let mut cells =
            Vec::from_iter((0..self.table.columns().len()).map(|place| self.clean_text(row, place)));
        for (place, text) in self.changed(attacked, row) {
            cells[place] = text;
        }
        cells
    }

    /// What the attack did to number `row`.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn changes(&self, attacked: &AttackedRows, row: usize) -> Vec<Change> {
        let change = |(place, after): (usize, String)| Change {
            column: self.table.columns()[place].name().to_owned(),
            before: self.clean_text(row, place),
            after,
        };
        self.changed(attacked, row).map(change).collect()
    }

    fn clean_text(&self, row: usize, place: usize) -> String {
        match self.table.columns()[place].cell(self.rows[row]) {
            Cell::Missing => String::new(),
            Cell::Number(number) => number_text(number, self.table.schema().columns[place].kind),
            Cell::Word(word) => word.to_owned(),
        }
    }

    /// The place in the table of each cell that was changed, with its text.
    fn changed(&self, attacked: &AttackedRows, row: usize) -> impl Iterator<Item = (usize, String)> {
        let features = self.network.encoder().features();
        let span = row * features.len()..(row + 1) * features.len();
        let all =
            features.iter().zip(&self.places).zip(self.cells[span.clone()].iter().zip(&attacked.cells[span]));
        all.filter_map(|((feature, place), (clean, cell))| {
            let cell = cell.as_ref().filter(|cell| *cell != clean)?;
            let text = match &feature.coding {
                Coding::Category { shares, .. } => shares[*cell as usize].0.clone(),
                _ => number_text(*cell, self.table.schema().columns[(*place)?].kind),
            };
            Some(((*place)?, text))
        })
    }
}
