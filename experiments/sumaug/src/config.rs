//! The settings, and the grid of trials that they span.

use serde::{Deserialize, Serialize};
use sumaug::{Length, Optimizer, Stage, Supply};
use temper::CascadeParams;
use temper::images::{Baseline, Mixing, PartnerSource, Precision, RecipeConfig};
use temper::settings::or_auto;
use temper_data::Split;
use temper_lab::{All, Auto, CountOr, Invalid};

use crate::NetworkName;

/// The settings. The defaults are a small comparison on the embedded digits.
///
/// The arrays of four hold a value for K = 8 and above, 4 to 7, 2 and 3, and 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(crate) dataset: Dataset,
    /// The side that the images of a folder are scaled to.
    pub(crate) image_size: usize,
    pub(crate) network: Vec<NetworkName>,
    /// Images of each class, those for validation included.
    pub(crate) per_class: Vec<CountOr<All>>,
    /// 1 is the baseline.
    pub(crate) start_k: Vec<usize>,
    pub(crate) stop_k: usize,
    pub(crate) repeats: usize,
    pub(crate) mixing: Mixing,
    pub(crate) baseline: Baseline,
    pub(crate) flip: bool,
    pub(crate) crop_padding: usize,
    pub(crate) batch_size: CountOr<Auto>,
    pub(crate) learning_rate: f64,
    /// The rate of a cascade's K = 1 stage.
    pub(crate) final_learning_rate: f64,
    pub(crate) momentum: f64,
    pub(crate) weight_decay: f64,
    pub(crate) schedule: ScheduleName,
    /// For the cosine schedule.
    pub(crate) stage_epochs: [usize; 4],
    pub(crate) baseline_epochs: usize,
    /// For the plateau schedule.
    #[serde(with = "or_auto")]
    pub(crate) halve_after: Option<[usize; 4]>,
    #[serde(with = "or_auto")]
    pub(crate) stop_after: Option<[usize; 4]>,
    pub(crate) max_epochs: usize,
    pub(crate) validation_share: f64,
    pub(crate) tta_lambda: f64,
    /// 0 for no test-time mixing.
    pub(crate) tta_draws: usize,
    pub(crate) tta_partners: PartnerSource,
    pub(crate) precision: Precision,
    pub(crate) record_every: usize,
}

impl Default for Config {
    fn default() -> Self {
        let published = Stage::published(8, 1);
        Self {
            dataset: Dataset::Sample,
            image_size: 32,
            network: vec![NetworkName::WideResNet(10, 1)],
            per_class: vec![CountOr::new(20)],
            start_k: vec![4, 1],
            stop_k: 1,
            repeats: 2,
            mixing: Mixing::Equal,
            baseline: Baseline::Plain,
            flip: false,
            crop_padding: 2,
            batch_size: CountOr::new(None),
            learning_rate: published[0].learning_rate,
            final_learning_rate: published[3].learning_rate,
            momentum: 0.9,
            weight_decay: 1e-4,
            schedule: ScheduleName::Cosine,
            stage_epochs: [600, 300, 100, 25],
            baseline_epochs: 150,
            halve_after: None,
            stop_after: None,
            max_epochs: 100_000,
            validation_share: 0.1,
            tta_lambda: 0.5,
            tta_draws: 25,
            tta_partners: PartnerSource::Pool,
            precision: Precision::Single,
            record_every: 25,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dataset {
    Sample,
    Cifar10,
    Cifar100,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ScheduleName {
    Cosine,
    Plateau,
    /// As the cosine, but K falls by one from stage to stage, and each fades into the next.
    Gradual,
}

/// The settings that may follow from the amount of data.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pace {
    batch_size: usize,
    halve_after: [usize; 4],
    stop_after: [usize; 4],
}

/// The training images of a trial with `per_class` of each class, those for validation included.
pub(crate) fn image_count(per_class: Option<usize>, data: &Split) -> usize {
    data.train.len().min(per_class.unwrap_or(usize::MAX).saturating_mul(data.classes.len()))
}

pub(crate) fn supply(per_class: Option<usize>, data: &Split) -> Supply {
    Supply::of(image_count(per_class, data), data.classes.len())
}

/// One point of the grid.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub(crate) network: NetworkName,
    pub(crate) per_class: CountOr<All>,
    pub(crate) start_k: usize,
    /// The K of its last stage.
    pub(crate) stop_k: usize,
    pub(crate) repeat: usize,
}

impl Config {
    pub(crate) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        self.check()?;
        let mut trials = Vec::new();
        for &network in &self.network {
            for &per_class in &self.per_class {
                for &start_k in &self.start_k {
                    let stop_k = self.ks(start_k).pop().unwrap_or(1);
                    trials.extend((0..self.repeats).map(|repeat| Trial {
                        network,
                        per_class,
                        start_k,
                        stop_k,
                        repeat,
                    }));
                }
            }
        }
        Ok(trials)
    }

    /// What `auto` stands for with this `supply` of images: under the plateau schedule, what the authors chose.
    pub(crate) fn pace(&self, supply: Supply) -> Pace {
        let usual_batch =
            if self.schedule == ScheduleName::Plateau { supply } else { Supply::Scarce }.batch_size();
        Pace {
            batch_size: self.batch_size.count().unwrap_or(usual_batch),
            halve_after: self.halve_after.unwrap_or(supply.halve_after()),
            stop_after: self.stop_after.unwrap_or(supply.stop_after()),
        }
    }

    /// One point of the grid, as `fit` has it.
    fn params(&self, network: NetworkName, start_k: usize, supply: Supply) -> CascadeParams {
        CascadeParams {
            network,
            start_k,
            stop_k: self.stop_k,
            mixing: self.mixing,
            flip: self.flip,
            crop_padding: self.crop_padding,
            batch_size: self.pace(supply).batch_size,
            learning_rate: self.learning_rate,
            final_learning_rate: self.final_learning_rate,
            validation_share: self.validation_share,
            tta_lambda: self.tta_lambda,
            tta_draws: self.tta_draws,
            precision: self.precision,
            ..CascadeParams::default()
        }
    }

    pub(crate) fn all_params(&self, supply: Supply) -> impl Iterator<Item = CascadeParams> {
        self.network.iter().flat_map(move |network| {
            self.start_k.iter().map(move |start_k| self.params(*network, *start_k, supply))
        })
    }

    /// The K of each stage of the training that starts at `start_k`.
    pub(crate) fn ks(&self, start_k: usize) -> Vec<usize> {
        let stop_k = self.stop_k.min(start_k);
        match self.schedule {
            ScheduleName::Gradual => (stop_k..=start_k).rev().collect(),
            _ => Stage::halvings(start_k, stop_k).collect(),
        }
    }

    /// The training that starts at `start_k`.
    pub(crate) fn recipe(&self, start_k: usize, supply: Supply) -> RecipeConfig {
        let pace = self.pace(supply);
        let length = |k| match self.schedule {
            ScheduleName::Plateau => Length::Plateau {
                halve_after: pace.halve_after[Stage::place_of(k)],
                stop_after: pace.stop_after[Stage::place_of(k)],
                max_epochs: self.max_epochs,
            },
            _ if start_k == 1 => Length::Fixed { epochs: self.baseline_epochs },
            _ => Length::Fixed { epochs: self.stage_epochs[Stage::place_of(k)] },
        };
        let mut recipe = self.params(self.network[0], start_k, supply).recipe(self.ks(start_k), length);
        recipe.gradual = self.schedule == ScheduleName::Gradual && start_k > 1;
        recipe.cascade.optimizer =
            Optimizer::Sgd { momentum: self.momentum, nesterov: true, weight_decay: self.weight_decay };
        recipe.baseline = self.baseline;
        recipe.tta_partners = self.tta_partners;
        recipe
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Invalid::axis("network", &self.network)?;
        Invalid::axis("per_class", &self.per_class)?;
        Invalid::axis("start_k", &self.start_k)?;
        Invalid::grid(&[self.network.len(), self.per_class.len(), self.start_k.len()], self.repeats)?;
        self.all_params(Supply::Scarce).try_for_each(|params| params.check_keys())?;
        self.per_class
            .iter()
            .filter_map(CountOr::count)
            .try_for_each(|count| Invalid::count("per_class", count))?;
        Invalid::within("image_size", self.image_size, 4..=512)?;
        Invalid::within("momentum", self.momentum, 0.0..=0.999)?;
        Invalid::amount("weight_decay", self.weight_decay)?;
        self.stage_epochs.iter().try_for_each(|epochs| Invalid::count("stage_epochs", *epochs))?;
        Invalid::count("baseline_epochs", self.baseline_epochs)?;
        Invalid::count("max_epochs", self.max_epochs)?;
        let validated = self.validation_share > 0.0 || self.schedule != ScheduleName::Plateau;
        Invalid::unless(validated, "validation_share", "must be above 0 for the plateau schedule")?;
        Invalid::count("record_every", self.record_every)
    }
}
