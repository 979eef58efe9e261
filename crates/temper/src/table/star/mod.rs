//! A star of MLPs on a table.

mod out_of_fold;
mod paper;

pub use out_of_fold::{MemberScore, StarScores};
use serde::{Deserialize, Serialize};
use star_ensemble::Method;

use super::TableModel;
use crate::fit::Observer;
use crate::settings::{Auto, CountOr, Invalid, or_auto};
use crate::{Dataset, Device, Event, Fit, Flow, Result};

/// The parameters of an ensemble of MLPs. Where one is `None`, or `auto` in a config, it suits the method and the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StarParams {
    /// One of the paper's methods. By default several kinds of member and a star are fitted out of fold instead.
    #[serde(with = "or_auto")]
    pub method: Option<Method>,
    /// The number of folds, which is at least 2. For the paper's methods it is the number of frozen members.
    pub d: usize,
    /// The widths of a member's hidden layers.
    #[serde(with = "or_auto")]
    pub hidden: Option<Vec<usize>>,
    /// The share of units that is dropped in training.
    pub dropout: f64,
    /// The most passes over a member's rows. The paper's methods make all of them.
    pub epochs: CountOr<Auto>,
    /// Rows per member and step.
    pub batch_size: CountOr<Auto>,
    /// The optimiser's rate.
    #[serde(with = "or_auto")]
    pub learning_rate: Option<f64>,
    /// AdamW's weight decay, or Adam's for the paper's methods.
    #[serde(with = "or_auto")]
    pub weight_decay: Option<f64>,
    /// The share of new rows whose target a regression's interval should hold. The paper's methods give no interval.
    pub coverage: f64,
    /// For the paper's warm methods, the share of its epochs that the last network trains alone.
    pub warmup_share: f64,
    /// For the paper's methods, the share of the rows that a first fit leaves out, to measure the error on.
    pub validation_share: f64,
    /// The seed of the starting weights, the folds and the training.
    #[serde(skip)]
    pub seed: u64,
    /// Where to train; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for StarParams {
    fn default() -> Self {
        Self {
            method: None,
            d: 5,
            hidden: None,
            dropout: 0.1,
            epochs: CountOr::new(None),
            batch_size: CountOr::new(None),
            learning_rate: None,
            weight_decay: None,
            coverage: 0.9,
            warmup_share: 0.4,
            validation_share: 0.2,
            seed: 0,
            device: None,
        }
    }
}

impl StarParams {
    /// [`Fit::check`], as the key at fault.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        Invalid::within("d", self.d, 1..=1000)?;
        Invalid::count("epochs", self.epochs.count().unwrap_or(1))?;
        // Batch norm has nothing to go on in a single row.
        Invalid::within("batch_size", self.batch_size.count().unwrap_or(2), 2..=i32::MAX as usize)?;
        Invalid::share("dropout", self.dropout)?;
        Invalid::probability("coverage", self.coverage)?;
        Invalid::share("warmup_share", self.warmup_share)?;
        Invalid::share("validation_share", self.validation_share)?;
        self.learning_rate.map_or(Ok(()), |rate| Invalid::rate("learning_rate", rate))?;
        self.weight_decay.map_or(Ok(()), |decay| Invalid::amount("weight_decay", decay))?;
        self.member(1, 1).map(drop)
    }
}

impl Fit for StarParams {
    type Data = Dataset;
    type Model = TableModel;

    fn check(&self) -> Result<()> {
        Ok(self.check_keys()?)
    }

    fn fit_observed(
        &self,
        dataset: &Dataset,
        observer: &mut dyn FnMut(Event<'_>) -> Flow,
    ) -> Result<TableModel> {
        self.check()?;
        dataset.check_features_vary()?;
        let device = self.device.clone().unwrap_or_default();
        device.seed(self.seed);
        let mut observer = Observer::new(observer);
        match self.method {
            Some(method) => paper::Run { params: self, method, dataset, device, observer }.fit(),
            None => out_of_fold::fit(self, dataset, device, &mut observer),
        }
    }
}
