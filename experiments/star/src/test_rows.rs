//! Which rows of a table test.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use temper_data::dataset::Dataset;
use temper_data::split::hold_out;
use temper_lab::Invalid;
use toml::Value;

pub(crate) const BOSTON_CONFIG: &str = include_str!("../configs/boston.toml");
const USUAL_SHARE: f64 = 0.3;

/// The values of the key `test_rows`. Rows count from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum TestRows {
    /// The paper's rows of the embedded Boston table, and a random 30 % of any other.
    Usual,
    /// A random share, drawn anew in each repeat.
    Share(f64),
    /// This row and all after it.
    From(usize),
    /// These rows.
    Listed(Vec<usize>),
}

impl TryFrom<Value> for TestRows {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let rows = match value {
            Value::String(word) if word == "usual" => Some(Self::Usual),
            Value::String(range) => {
                range.strip_suffix("..").and_then(|first| first.parse().ok()).map(Self::From)
            }
            Value::Float(share) => (share > 0.0 && share < 1.0).then_some(Self::Share(share)),
            list => list.try_into().ok().map(Self::Listed),
        };
        rows.ok_or("it must be \"usual\", a share such as 0.3, a range such as \"400..\", or a list of rows")
    }
}

impl From<TestRows> for Value {
    fn from(rows: TestRows) -> Self {
        match rows {
            TestRows::Usual => "usual".into(),
            TestRows::Share(share) => share.into(),
            TestRows::From(first) => format!("{first}..").into(),
            TestRows::Listed(rows) => Vec::from_iter(rows.into_iter().map(|row| row as i64)).into(),
        }
    }
}

impl TestRows {
    pub(crate) fn of_boston() -> Self {
        let config: toml::Table = BOSTON_CONFIG.parse().expect("the embedded config is valid");
        Self::try_from(config["test_rows"].clone()).expect("the embedded config lists the rows")
    }

    /// The training and the test rows of `dataset`.
    pub(crate) fn split(&self, dataset: &Dataset, seed: u64) -> Result<(Vec<usize>, Vec<usize>), Invalid> {
        let (rows, total) = (dataset.rows(), dataset.table().rows());
        let within = |row: &usize| {
            let problem = format_args!(
                "names row {row}, but the table's rows are 0 to {}; a share such as 0.3 fits any table",
                total - 1
            );
            Invalid::unless(*row < total, "test_rows", problem)
        };
        let random = |share| hold_out(rows, dataset.labels(rows).as_deref(), share, seed);
        let (train, test): (Vec<_>, Vec<_>) = match self {
            Self::Usual => random(USUAL_SHARE),
            Self::Share(share) => random(*share),
            Self::From(first) => within(first).map(|()| rows.iter().partition(|row| *row < first))?,
            Self::Listed(listed) => {
                listed.iter().try_for_each(within)?;
                let listed = HashSet::<_>::from_iter(listed);
                rows.iter().partition(|row| !listed.contains(row))
            }
        };
        let problem = format_args!(
            "leaves {} rows to train on and {} to test on, but 2 and 1 are needed",
            train.len(),
            test.len()
        );
        Invalid::unless(train.len() > 1 && !test.is_empty(), "test_rows", problem)?;
        Ok((train, test))
    }
}
