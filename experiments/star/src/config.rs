//! A study's settings.

use serde::{Deserialize, Serialize};
use star_ensemble::{Method, Optimizer, StarConfig, UpdateRule};
use temper::StarParams;
use temper::settings::or_auto;
use temper::table::TableSource;
use temper_lab::Invalid;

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
// Unknown keys are refused before serde sees them, since it cannot do so through two flattened levels.
pub struct Config {
    pub(crate) dataset: DatasetName,
    #[serde(flatten)]
    pub(crate) table: TableSource,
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
    /// The weight decay of snapshots, if it is not `weight_decay`.
    #[serde(with = "or_auto")]
    pub(crate) snapshot_weight_decay: Option<f64>,
    /// If set, the last network of the warm and the shot snap star trains by Adam with this decay, at a constant rate.
    #[serde(with = "or_auto")]
    pub(crate) warm_snap_weight_decay: Option<f64>,
    pub(crate) warmup_share: f64,
}

impl Default for Config {
    fn default() -> Self {
        let StarParams { dropout, warmup_share, .. } = StarParams::default();
        Self {
            dataset: DatasetName::Boston,
            table: TableSource::default(),
            test_rows: TestRows::Usual,
            methods: Method::ALL.into(),
            d: (1..=5).collect(),
            repeats: 5,
            hidden: StarParams::PAPER_HIDDEN.into(),
            dropout,
            epochs: 30,
            batch_size: 32,
            learning_rate: StarParams::PAPER_RATE,
            weight_decay: 0.0,
            snapshot_sgd_rate: 0.0,
            snapshot_weight_decay: None,
            warm_snap_weight_decay: None,
            warmup_share,
        }
    }
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Invalid::axis("methods", &self.methods)?;
        Invalid::axis("d", &self.d)?;
        self.d.iter().try_for_each(|d| Invalid::within("d", *d, 1..=1000))?;
        Invalid::grid(&[], self.repeats)?;
        Invalid::amount("snapshot_sgd_rate", self.snapshot_sgd_rate)?;
        Invalid::amount("snapshot_weight_decay", self.snapshot_weight_decay.unwrap_or(0.0))?;
        Invalid::amount("warm_snap_weight_decay", self.warm_snap_weight_decay.unwrap_or(0.0))?;
        self.params().check_keys()
    }

    /// The members and their training, as `fit` has them for the paper's methods.
    pub(crate) fn params(&self) -> StarParams {
        let Self { dropout, learning_rate, weight_decay, warmup_share, .. } = *self;
        StarParams {
            hidden: Some(self.hidden.clone()),
            dropout,
            epochs: self.epochs.into(),
            batch_size: self.batch_size.into(),
            learning_rate: Some(learning_rate),
            weight_decay: Some(weight_decay),
            warmup_share,
            ..StarParams::default()
        }
    }

    pub(crate) fn training(&self, seed: u64) -> StarConfig {
        // The number of rows decides nothing here, since the epochs and the batch size are given.
        let mut config = self.params().training(0).with_seed(seed);
        let cycles = if self.snapshot_sgd_rate > 0.0 {
            UpdateRule { optimizer: Optimizer::sgd(), learning_rate: self.snapshot_sgd_rate }
        } else {
            config.snapshot_rule
        };
        let decay = self.snapshot_weight_decay.unwrap_or(self.weight_decay);
        config = config.with_snapshot_rule(cycles.optimizer.with_weight_decay(decay), cycles.learning_rate);
        if let Some(decay) = self.warm_snap_weight_decay {
            config =
                config.with_warm_snap_rule(Optimizer::adam().with_weight_decay(decay), self.learning_rate);
        }
        config
    }

    /// Each method at each d, in the order of the results.
    pub(crate) fn grid(&self) -> impl Iterator<Item = (Method, usize)> {
        self.d.iter().flat_map(|d| self.methods.iter().map(|method| (*method, *d)))
    }

    pub(crate) fn largest_d(&self) -> usize {
        self.d.iter().copied().fold(1, usize::max)
    }
}
