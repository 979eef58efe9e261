//! A model of a table under attack.

mod corrupt;
mod foreign;
mod network;
mod written;

use adversarial::Masking;
use adversarial::table::{Column, Direction, TableThreat};
pub use foreign::OnnxTable;
use network::Network;
use serde::{Deserialize, Serialize};
use temper_data::dataset::{Coding, Encoder, Extent, Outcome};
use temper_data::table::{ColumnName, Kind};
pub use written::Change;

use super::{AttackName, AuditParams, Budget, NormName, Score};
use crate::settings::Invalid;
use crate::{Result, Table, TableModel};

/// Rows are attacked so many at a time, whatever `batch_size` is, since random starts follow their places.
const BATCH_ROWS: usize = 256;
/// Square has tried what it can after so many queries for each column.
const QUERIES_PER_COLUMN: usize = 50;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// A model of a table, and the labelled rows that it is attacked on.
#[derive(Debug)]
pub struct TableSubject {
    network: Network,
    table: Table,
    /// Those of `table` that are attacked.
    rows: Vec<usize>,
    /// Where each feature stands among its columns.
    places: Vec<Option<usize>>,
    /// `[rows, features]`.
    cells: Vec<f64>,
    /// Each row's class or amount, and the model's.
    truths: Vec<f64>,
    answers: Vec<f64>,
    columns: Vec<Column>,
    category_changes: usize,
    labelled: usize,
    knows_training: bool,
}

/// The rows as an attack has left them. Stored and given back, they let the attack go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AttackedRows {
    /// `[rows, features]`. A gap is `None`, since JSON has no NaN.
    cells: Vec<Option<f64>>,
    answers: Vec<f64>,
}

impl AttackedRows {
    /// The model's answer for each: a class's place, or an amount.
    pub fn answers(&self) -> &[f64] {
        &self.answers
    }
}

impl TableSubject {
    /// `model` on the first labelled rows of `table`, which [`TableModel::read`] should have read. If they are sorted
    /// by their target, they are shuffled first.
    ///
    /// # Errors
    /// If the table is not the model's, or a key of `params` is not for such a model.
    pub fn new(model: &TableModel, table: Table, params: &AuditParams) -> Result<Self> {
        Self::of_network(Network::Own(model.clone()), table, params)
    }

    fn of_network(network: Network, table: Table, params: &AuditParams) -> Result<Self> {
        let encoder = network.encoder();
        check_keys(params, encoder.outcome())?;
        let truth = encoder.truth(&table)?;
        let truths = Vec::from_iter(truth.labels.iter().map(|label| f64::from(*label)).chain(truth.amounts));
        let is_sorted = truths.is_sorted() || truths.iter().rev().is_sorted() || is_grouped(&truth.labels);
        let mut chosen = if is_sorted && params.samples < truths.len() {
            temper_train::shuffled(truths.len(), 0)
        } else {
            Vec::from_iter(0..truths.len())
        };
        chosen.truncate(params.samples);
        chosen.sort_unstable();
        let rows = Vec::from_iter(chosen.iter().map(|place| truth.rows[*place]));
        let cells = encoder.cells(&table, &rows)?;
        let is_number = |coding: &Coding| !matches!(coding, Coding::Category { .. });
        Ok(Self {
            answers: network.answers(&cells)?,
            truths: chosen.iter().map(|place| truths[*place]).collect(),
            columns: columns(encoder, &table, &params.fixed)?,
            places: encoder.places_in(&table)?,
            category_changes: params.category_changes,
            labelled: truths.len(),
            knows_training: matches!(network, Network::Own(_))
                && encoder
                    .features()
                    .iter()
                    .all(|feature| feature.extent.is_some() || !is_number(&feature.coding)),
            network,
            table,
            rows,
            cells,
        })
    }

    /// The table.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The number of its rows that have a target which the model could give.
    pub fn labelled(&self) -> usize {
        self.labelled
    }

    /// Whether the columns' spreads and ranges are those of the training rows, and not of this table.
    pub fn knows_training(&self) -> bool {
        self.knows_training
    }

    /// The most categories that can change in a row.
    pub fn category_changes(&self) -> usize {
        self.category_changes
            .min(self.columns.iter().filter(|column| matches!(column, Column::Category(_))).count())
    }

    /// A classifier's classes. A regression has none.
    pub fn classes(&self) -> &[String] {
        match self.network.encoder().outcome() {
            Outcome::Classes(names) => names,
            Outcome::Amount { .. } => &[],
        }
    }

    /// The target's name.
    pub fn target(&self) -> &str {
        self.network.encoder().target()
    }

    /// Each attacked row's class, as its place, or its amount.
    pub fn truths(&self) -> &[f64] {
        &self.truths
    }

    /// The model's answer for each as it is.
    pub fn answers(&self) -> &[f64] {
        &self.answers
    }

    /// How good `answers` for the rows are.
    pub fn score(&self, answers: &[f64]) -> Score {
        let pairs = answers.iter().zip(&self.truths);
        if self.classes().is_empty() {
            Score::Rmse(
                (pairs.map(|(answer, truth)| (answer - truth).powi(2)).sum::<f64>() / answers.len() as f64)
                    .sqrt(),
            )
        } else {
            Score::Correct(pairs.filter(|(answer, truth)| answer == truth).count())
        }
    }

    /// For a classifier, whether it is right on each row both as it is and `attacked`. A regression has none.
    pub fn robust(&self, attacked: &AttackedRows) -> Vec<bool> {
        let rows = self
            .truths
            .iter()
            .zip(&self.answers)
            .zip(&attacked.answers)
            .filter(|_| !self.classes().is_empty());
        rows.map(|((truth, clean), attacked)| clean == truth && attacked == truth).collect()
    }

    /// For a regression, how far each answer was pushed, in the target's units. A classifier has none.
    pub fn shifts(&self, attacked: &AttackedRows) -> Vec<f64> {
        let rows = self.answers.iter().zip(&attacked.answers).filter(|_| self.classes().is_empty());
        rows.map(|(clean, attacked)| (attacked - clean).abs()).collect()
    }

    fn threat(&self, epsilon: f64) -> Result<TableThreat> {
        Ok(TableThreat::new(self.columns.clone(), epsilon, self.category_changes)?)
    }

    fn labels(&self, rows: std::ops::Range<usize>) -> Vec<u32> {
        self.truths[rows].iter().map(|label| *label as u32).collect()
    }

    /// Attacks the next rows that `attacked` lacks, and adds them. Returns the share of all that is then done, unless
    /// there were none. A regression is pushed both ways, and keeps the row that went farther.
    ///
    /// # Errors
    /// If the model gives no finite outputs and gradients.
    pub fn attack_next(
        &self,
        (name, epsilon): (AttackName, f64),
        budget: Budget,
        seed: u64,
        attacked: &mut AttackedRows,
    ) -> Result<Option<f64>> {
        let width = self.columns.len();
        let rows = attacked.answers.len()..self.rows.len().min(attacked.answers.len() + BATCH_ROWS);
        if rows.is_empty() {
            return Ok(None);
        }
        let clean = &self.cells[rows.start * width..rows.end * width];
        let threat = self.threat(epsilon)?;
        // The steps must be able to cross from one end of a column's changes to the other.
        let step_share = budget.step_share.or(Some(0.1));
        let queries = budget.queries.min(QUERIES_PER_COLUMN * width);
        let attack = name.build(TableThreat::of_numbers(), Budget { step_share, queries, ..budget }, seed)?;
        let cells = if self.classes().is_empty() {
            let mut up = threat.push(&self.network, &attack, clean, Direction::Up)?;
            let down = threat.push(&self.network, &attack, clean, Direction::Down)?;
            let ends = self.network.answers(&up)?.into_iter().zip(self.network.answers(&down)?);
            let both =
                up.chunks_mut(width).zip(down.chunks(width)).zip(ends.zip(&self.answers[rows.clone()]));
            for ((up, down), _) in both.filter(|(_, ((high, low), clean))| *clean - low > high - *clean) {
                up.copy_from_slice(down);
            }
            up
        } else {
            threat.misclassify(&self.network, &attack, (clean, &self.labels(rows.clone())), budget.targets)?
        };
        attacked.answers.extend(self.network.answers(&cells)?);
        attacked.cells.extend(cells.into_iter().map(|cell| Some(cell).filter(|cell| !cell.is_nan())));
        Ok(Some(rows.end as f64 / self.rows.len() as f64))
    }

    /// The number of rows that the gradients are checked on. A regression's are not.
    pub fn checked(&self) -> usize {
        if self.classes().is_empty() { 0 } else { self.rows.len().min(BATCH_ROWS) }
    }

    /// The signs that the model's gradients are masked, on the first [`checked`](Self::checked) rows.
    ///
    /// # Errors
    /// If the model gives no finite outputs.
    pub fn masking(&self, epsilon: f64) -> Result<Vec<Masking>> {
        let rows = self.checked();
        if rows == 0 {
            return Ok(Vec::new());
        }
        let cells = &self.cells[..rows * self.columns.len()];
        Ok(self.threat(epsilon)?.check_gradients(&self.network, cells, &self.labels(0..rows))?)
    }
}

/// Whether each class's `labels` stand together.
fn is_grouped(labels: &[u32]) -> bool {
    let runs = labels.chunk_by(PartialEq::eq).count();
    runs > 0 && runs == std::collections::HashSet::<_>::from_iter(labels).len()
}

fn check_keys(params: &AuditParams, outcome: &Outcome) -> std::result::Result<(), Invalid> {
    let problem = "must be linf for a table, where ε is a share of each column's spread";
    Invalid::unless(params.norm == NormName::Linf, "norm", problem)?;
    Invalid::unless(!params.quantize, "quantize", "is for images")?;
    Invalid::unless(params.mixing.is_none(), "tta_lambda", "is for images")?;
    let needs_classes = |name: &&AttackName| [AttackName::FabT, AttackName::Deepfool].contains(name);
    match params.attacks.iter().find(needs_classes).filter(|_| matches!(outcome, Outcome::Amount { .. })) {
        Some(name) => Err(Invalid { key: "attacks", problem: format!("lists {name}, which needs classes") }),
        None => Ok(()),
    }
}

/// What an attacker may do to each feature.
fn columns(encoder: &Encoder, table: &Table, fixed: &[ColumnName]) -> Result<Vec<Column>> {
    let fixed =
        fixed.iter().map(|name| table.find("fixed", name)).collect::<temper_data::Result<Vec<_>>>()?;
    let schema = encoder.schema();
    let features = encoder.features().iter().zip(encoder.places_in(table)?);
    let columns = features.map(|(feature, place)| {
        let Some(place) = place.filter(|place| !fixed.contains(place)) else { return Column::Fixed };
        if let Coding::Category { shares, .. } = &feature.coding {
            let real = (0..).zip(shares).filter(|(_, (_, share))| *share > 0.0);
            return Column::Category(real.map(|(place, _)| f64::from(place)).collect());
        }
        let extent = feature.extent.or_else(|| Extent::of(table.columns()[place].numbers().iter().copied()));
        extent.map_or(Column::Fixed, |Extent { deviation, range, is_whole, .. }| {
            let is_date = schema.columns[feature.place].kind == Kind::Date;
            let steps_per_unit = if is_whole { Some(1.0) } else { is_date.then_some(SECONDS_PER_DAY) };
            Column::Number { spread: deviation, range, steps_per_unit }
        })
    });
    Ok(columns.collect())
}
