//! A study's settings and its grid.

use std::fmt;

use fuzzy_nn::Training;
use serde::{Deserialize, Serialize};
use temper::table::{TableSource, TaskName, fitting_rules};
use temper_lab::{All, Auto, CountOr, Invalid};
use temper_nets::MlpConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DatasetName {
    Sample,
    GasDrift,
    DriveDiagnosis,
    FlowMeter,
    Wine,
    Magic,
    Shuttle,
    Robot,
    Wifi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ModelName {
    Rfnn,
    Fnn,
    DropoutMlp,
    DropoutCnn,
    GniMlp,
    GniCnn,
    BnnMlp,
    BnnCnn,
    Gp,
    Dgp,
}

impl fmt::Display for DatasetName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SamplerName {
    Nuts,
    Hmc,
    Variational,
}

/// The settings. `docs/fuzzy.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
// Unknown keys are refused before serde sees them, since it cannot do so through two flattened levels.
pub struct Config {
    pub(crate) dataset: DatasetName,
    #[serde(flatten)]
    pub(crate) table: TableSource,
    pub(crate) models: Vec<ModelName>,
    pub(crate) noise_levels: Vec<f64>,
    pub(crate) noise_deviation: f64,
    pub(crate) noisy_test: bool,
    pub(crate) folds: usize,
    pub(crate) scored_folds: CountOr<All>,
    pub(crate) train_rows: CountOr<All>,
    pub(crate) validation_share: f64,
    pub(crate) rules: Vec<usize>,
    pub(crate) epochs: CountOr<Auto>,
    pub(crate) batch_size: usize,
    pub(crate) learning_rate: f64,
    pub(crate) fnn_rules: Vec<usize>,
    pub(crate) ridge: f64,
    pub(crate) hidden: Vec<usize>,
    pub(crate) dropouts: Vec<f64>,
    pub(crate) gni_deviations: Vec<f64>,
    pub(crate) baseline_epochs: usize,
    pub(crate) baseline_batch_size: CountOr<Auto>,
    pub(crate) l2_penalty: f64,
    pub(crate) bnn_hidden: Vec<usize>,
    pub(crate) prior_deviation: f64,
    pub(crate) bnn_start_steps: usize,
    pub(crate) sampler: SamplerName,
    pub(crate) warmup_draws: usize,
    pub(crate) draws: usize,
    pub(crate) max_tree_depth: usize,
    pub(crate) hmc_steps: usize,
    pub(crate) hmc_step_size: f64,
    pub(crate) variational_steps: usize,
    pub(crate) gp_inducing: usize,
    pub(crate) dgp_layers: Vec<usize>,
    pub(crate) dgp_inducing: usize,
    pub(crate) dgp_samples: usize,
    pub(crate) dgp_steps: usize,
}

impl Default for Config {
    fn default() -> Self {
        let Training { learning_rate, batch_size, .. } = Training::default();
        Self {
            dataset: DatasetName::Sample,
            table: TableSource::default(),
            models: vec![
                ModelName::Rfnn,
                ModelName::Fnn,
                ModelName::DropoutMlp,
                ModelName::GniMlp,
                ModelName::Gp,
            ],
            noise_levels: vec![0.0, 0.1, 0.2, 0.3],
            noise_deviation: 0.8,
            noisy_test: false,
            folds: 5,
            scored_folds: CountOr::new(None),
            train_rows: CountOr::new(None),
            validation_share: 0.2,
            rules: vec![10],
            epochs: CountOr::new(None),
            batch_size,
            learning_rate,
            fnn_rules: vec![2, 5, 10, 20, 30, 40, 50],
            ridge: 0.1,
            hidden: vec![128, 64],
            dropouts: vec![0.05, 0.1, 0.2, 0.3],
            gni_deviations: vec![0.001, 0.005, 0.01, 0.05, 0.1, 0.3],
            baseline_epochs: 500,
            baseline_batch_size: CountOr::new(None),
            l2_penalty: 1e-4,
            bnn_hidden: vec![32],
            prior_deviation: 1.0,
            bnn_start_steps: 1000,
            sampler: SamplerName::Nuts,
            warmup_draws: 50,
            draws: 100,
            max_tree_depth: 6,
            hmc_steps: 40,
            hmc_step_size: 1e-3,
            variational_steps: 2000,
            gp_inducing: 400,
            dgp_layers: vec![2, 3, 4, 5],
            dgp_inducing: 30,
            dgp_samples: 100,
            dgp_steps: 1000,
        }
    }
}

/// One model at one level of noise on one fold.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub(crate) model: ModelName,
    pub(crate) noise: f64,
    pub(crate) fold: usize,
}

fn axis_within<T: Copy + PartialOrd + fmt::Display>(
    key: &'static str,
    values: &[T],
    low: T,
    high: T,
) -> Result<(), Invalid> {
    Invalid::axis(key, values)?;
    values.iter().try_for_each(|value| Invalid::within(key, *value, low..=high))
}

impl Config {
    pub(crate) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        self.check()?;
        let folds = self.scored_folds.count().unwrap_or(self.folds);
        Invalid::within("scored_folds", folds, 1..=self.folds)?;
        let of_model = |model| {
            self.noise_levels
                .iter()
                .flat_map(move |&noise| (0..folds).map(move |fold| Trial { model, noise, fold }))
        };
        Invalid::unless(
            self.models.len() * self.noise_levels.len() * folds <= 100_000,
            "folds",
            "makes more than 100,000 trials",
        )?;
        Ok(self.models.iter().copied().flat_map(of_model).collect())
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.table.task != TaskName::Regression,
            "task",
            "cannot be regression in a study, which scores classifiers; `fit` takes both",
        )?;
        Invalid::axis("models", &self.models)?;
        axis_within("noise_levels", &self.noise_levels, 0.0, 1.0)?;
        axis_within("rules", &self.rules, 1, 10_000)?;
        axis_within("fnn_rules", &self.fnn_rules, 1, 10_000)?;
        axis_within("dropouts", &self.dropouts, 0.0, 0.99)?;
        axis_within("gni_deviations", &self.gni_deviations, 0.0, 100.0)?;
        axis_within("dgp_layers", &self.dgp_layers, 1, 100)?;
        Invalid::within("folds", self.folds, 2..=100_000)?;
        Invalid::within("max_tree_depth", self.max_tree_depth, 1..=20)?;
        Invalid::within("dgp_inducing", self.dgp_inducing, 1..=2000)?;
        Invalid::share("validation_share", self.validation_share)?;
        let counts = [
            ("train_rows", self.train_rows.count().unwrap_or(1)),
            ("epochs", self.epochs.count().unwrap_or(1)),
            ("batch_size", self.batch_size),
            ("baseline_epochs", self.baseline_epochs),
            ("baseline_batch_size", self.baseline_batch_size.count().unwrap_or(1)),
            ("warmup_draws", self.warmup_draws),
            ("draws", self.draws),
            ("hmc_steps", self.hmc_steps),
            ("variational_steps", self.variational_steps),
            ("gp_inducing", self.gp_inducing),
            ("dgp_samples", self.dgp_samples),
            ("dgp_steps", self.dgp_steps),
        ];
        counts.into_iter().try_for_each(|(key, count)| Invalid::count(key, count))?;
        let rates = [
            ("learning_rate", self.learning_rate),
            ("ridge", self.ridge),
            ("prior_deviation", self.prior_deviation),
            ("hmc_step_size", self.hmc_step_size),
        ];
        rates.into_iter().try_for_each(|(key, rate)| Invalid::rate(key, rate))?;
        Invalid::amount("noise_deviation", self.noise_deviation)?;
        Invalid::amount("l2_penalty", self.l2_penalty)?;
        [("hidden", &self.hidden), ("bnn_hidden", &self.bnn_hidden)].into_iter().try_for_each(
            |(key, hidden)| {
                let checked = MlpConfig::new([&[1], &hidden[..], &[1]].concat()).check();
                checked.map_err(|error| Invalid { key, problem: format!("gives no network: {error}") })
            },
        )
    }

    pub(crate) fn training(&self) -> Training {
        Training::default()
            .with_learning_rate(self.learning_rate)
            .with_batch_size(self.batch_size)
            .with_epochs(self.epochs.count())
    }

    /// What `model`'s setting is called, and the values to search on so many `rows`. Numbers of rules
    /// above the rows' are left out.
    pub(crate) fn candidates(
        &self,
        model: ModelName,
        rows: usize,
    ) -> Result<(&'static str, Vec<f64>), Invalid> {
        let counts = |counts: &[usize]| counts.iter().map(|count| *count as f64).collect();
        Ok(match model {
            ModelName::Rfnn => ("rules", counts(&fitting_rules("rules", &self.rules, rows)?)),
            ModelName::Fnn => ("rules", counts(&fitting_rules("fnn_rules", &self.fnn_rules, rows)?)),
            ModelName::DropoutMlp | ModelName::DropoutCnn => ("dropout", self.dropouts.clone()),
            ModelName::GniMlp | ModelName::GniCnn => ("deviation", self.gni_deviations.clone()),
            ModelName::BnnMlp | ModelName::BnnCnn => ("prior", vec![self.prior_deviation]),
            ModelName::Gp => ("inducing", counts(&[self.gp_inducing.min(rows)])),
            ModelName::Dgp => ("layers", counts(&self.dgp_layers)),
        })
    }
}
