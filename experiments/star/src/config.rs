//! A study's settings.

use serde::{Deserialize, Serialize};
use star_ensemble::{Method, Optimizer, StarConfig};
use temper_data::dataset::{Encoder, TargetColumn};
use temper_data::table::Options;
use temper_lab::Invalid;
use temper_lab::tabular::{TableKeys, TaskName};
use temper_nets::MlpConfig;

use crate::test_rows::TestRows;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DatasetName {
    Boston,
    FashionMnist,
    MillionSong,
}

/// The settings. `docs/star.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(crate) dataset: DatasetName,
    pub(crate) target: TargetColumn,
    pub(crate) task: TaskName,
    #[serde(flatten)]
    pub(crate) table: Options,
    pub(crate) test_rows: TestRows,
    pub(crate) methods: Vec<Method>,
    pub(crate) d: Vec<usize>,
    pub(crate) repeats: usize,
    pub(crate) hidden: Vec<usize>,
    pub(crate) dropout: f64,
    pub(crate) epochs: usize,
    pub(crate) batch_size: usize,
    pub(crate) learning_rate: f64,
    pub(crate) weight_decay: f64,
    /// Above 0, snapshots train by SGD at this rate, not by Adam.
    pub(crate) snapshot_sgd_rate: f64,
    pub(crate) warmup_share: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dataset: DatasetName::Boston,
            target: TargetColumn::default(),
            task: TaskName::Auto,
            table: Options::default(),
            test_rows: TestRows::Usual,
            methods: Method::ALL.into(),
            d: (1..=5).collect(),
            repeats: 5,
            hidden: vec![128, 64, 32, 16],
            dropout: 0.1,
            epochs: 30,
            batch_size: 32,
            learning_rate: 0.01,
            weight_decay: 0.0,
            snapshot_sgd_rate: 0.0,
            warmup_share: 0.4,
        }
    }
}

impl Config {
    pub(crate) fn table_keys(&self) -> TableKeys<'_> {
        TableKeys { options: &self.table, target: &self.target, task: self.task }
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Invalid::axis("methods", &self.methods)?;
        Invalid::axis("d", &self.d)?;
        self.d.iter().try_for_each(|d| Invalid::within("d", *d, 1..=1000))?;
        Invalid::grid(&[], self.repeats)?;
        Invalid::count("epochs", self.epochs)?;
        // Batch norm has nothing to go on in a single row.
        Invalid::within("batch_size", self.batch_size, 2..=i32::MAX as usize)?;
        Invalid::share("dropout", self.dropout)?;
        Invalid::share("warmup_share", self.warmup_share)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::amount("weight_decay", self.weight_decay)?;
        Invalid::amount("snapshot_sgd_rate", self.snapshot_sgd_rate)?;
        self.mlp_between(1, 1).map(drop)
    }

    pub(crate) fn training(&self, seed: u64) -> StarConfig {
        let weight_decay = self.weight_decay;
        let config = StarConfig::new(Optimizer::adam().with_weight_decay(weight_decay), self.learning_rate);
        let config = config.with_epochs(self.epochs).with_batch_size(self.batch_size);
        let config = config.with_warmup_share(self.warmup_share).with_seed(seed);
        match self.snapshot_sgd_rate {
            0.0 => config,
            rate => config.with_snapshot_rule(Optimizer::sgd().with_weight_decay(weight_decay), rate),
        }
    }

    /// A member for the table of `encoder`.
    pub(crate) fn mlp(&self, encoder: &Encoder) -> Result<MlpConfig, Invalid> {
        self.mlp_between(encoder.inputs(), encoder.outcome().outputs())
    }

    fn mlp_between(&self, inputs: usize, outputs: usize) -> Result<MlpConfig, Invalid> {
        let mlp = MlpConfig::new([&[inputs], &self.hidden[..], &[outputs]].concat());
        let mlp = mlp.with_batch_norm(true).with_dropout(self.dropout);
        mlp.check()
            .map_err(|error| Invalid { key: "hidden", problem: format!("gives no network: {error}") })?;
        Ok(mlp)
    }

    /// Each method at each d, in the order of the results.
    pub(crate) fn grid(&self) -> impl Iterator<Item = (Method, usize)> {
        self.d.iter().flat_map(|d| self.methods.iter().map(|method| (*method, *d)))
    }

    pub(crate) fn largest_d(&self) -> usize {
        self.d.iter().copied().fold(1, usize::max)
    }
}
