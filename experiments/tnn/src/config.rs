//! The settings, and the grid of trials that they span.

use serde::{Deserialize, Serialize};
use temper_lab::{All, CountOr, Fraction, Invalid, Word};

const MAX_WIDTH: usize = 2048;

/// The settings. The defaults are the published gap study, cut down to the embedded sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The images, unless `--data` names others.
    pub dataset: Dataset,
    /// The two labels to tell apart.
    pub digits: [u32; 2],
    /// The layers' widths D.
    pub widths: Vec<usize>,
    /// The tubal ranks of the layers' factorisation.
    pub ranks: Vec<CountOr<Full>>,
    /// The numbers N of training images.
    pub train_sizes: Vec<CountOr<All>>,
    /// The weights of the nuclear-norm penalty.
    pub nuclear_weights: Vec<f64>,
    /// Runs at each point of the grid.
    pub repeats: usize,
    /// The transform along the pixel rows.
    pub transform: TransformName,
    /// FGSM's step, on pixels from 0 to 1.
    pub epsilon: Fraction,
    /// The update rule.
    pub optimizer: OptimizerName,
    /// The starting learning rate.
    pub learning_rate: f64,
    /// Under SGD, the head's rate as a share of the layers'.
    pub head_rate_share: f64,
    /// The layers' starting weights, as a multiple of the usual ones.
    pub start_scale: f64,
    /// How the rate changes.
    pub schedule: ScheduleName,
    /// Images per step.
    pub batch_size: usize,
    /// In its place, a batch size for each of the `ranks`.
    pub rank_batch_sizes: Vec<usize>,
    /// Passes over the training images.
    pub epochs: usize,
    /// The bound B on each weight's Frobenius norm.
    pub norm_bound: f64,
    /// The strength λ of that bound; 0 for none.
    pub norm_penalty: f64,
    /// Epochs between rows of the history. The first and last are always recorded.
    pub record_every: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dataset: Dataset::Sample,
            digits: [3, 7],
            widths: vec![28],
            ranks: [4, 28].map(CountOr::new).into(),
            train_sizes: [100, 200, 300, 400, 500, 600, 700, 800].map(CountOr::new).into(),
            nuclear_weights: vec![0.0],
            repeats: 20,
            transform: TransformName::Dct,
            epsilon: Fraction(20.0 / 255.0),
            optimizer: OptimizerName::Adam,
            learning_rate: 1e-3,
            head_rate_share: 1.0,
            start_scale: 1.0,
            schedule: ScheduleName::Constant,
            batch_size: 50,
            rank_batch_sizes: Vec::new(),
            epochs: 20,
            norm_bound: 1e5,
            norm_penalty: 1e5,
            record_every: 5,
        }
    }
}

/// A value of `dataset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dataset {
    /// The embedded part of MNIST.
    Sample,
    /// All of MNIST, downloaded once.
    Mnist,
}

/// A value of `transform`: one of [`tproduct::Transform`]'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TransformName {
    /// The orthonormal DCT-II.
    Dct,
    /// The Fourier transform.
    Fourier,
    /// The Haar wavelet.
    Haar,
    /// No transform.
    Identity,
    /// Fitted to each trial's training images.
    Fitted,
}

/// A value of `optimizer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerName {
    /// Adam with PyTorch's defaults.
    Adam,
    /// SGD without momentum.
    Sgd,
}

/// A value of `schedule`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScheduleName {
    /// The rate stays as it is.
    Constant,
    /// The rate falls to zero along half a cosine.
    Cosine,
}

/// The rank of a layer without factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

impl Word for Full {
    const WORD: &'static str = "full";
}

/// One point of the grid.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// One of `widths`.
    pub width: usize,
    /// One of `ranks`.
    pub rank: CountOr<Full>,
    /// One of `train_sizes`.
    pub train_size: CountOr<All>,
    /// One of `nuclear_weights`.
    pub nuclear_weight: f64,
    /// From 0 to `repeats` − 1.
    pub repeat: usize,
}

impl Config {
    pub(crate) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        self.check()?;
        let mut trials = Vec::new();
        for &width in &self.widths {
            for &rank in &self.ranks {
                for &train_size in &self.train_sizes {
                    for &nuclear_weight in &self.nuclear_weights {
                        trials.extend((0..self.repeats).map(|repeat| Trial {
                            width,
                            rank,
                            train_size,
                            nuclear_weight,
                            repeat,
                        }));
                    }
                }
            }
        }
        Ok(trials)
    }

    pub(crate) fn batch_size_of(&self, rank: CountOr<Full>) -> usize {
        let own = self.ranks.iter().zip(&self.rank_batch_sizes).find(|(known, _)| **known == rank);
        own.map_or(self.batch_size, |(_, size)| *size)
    }

    fn check(&self) -> Result<(), Invalid> {
        Invalid::axis("digits", &self.digits)?;
        Invalid::axis("widths", &self.widths)?;
        Invalid::axis("ranks", &self.ranks)?;
        Invalid::axis("train_sizes", &self.train_sizes)?;
        Invalid::axis("nuclear_weights", &self.nuclear_weights)?;
        self.widths.iter().try_for_each(|width| Invalid::within("widths", *width, 1..=MAX_WIDTH))?;
        let narrowest = self.widths.iter().copied().fold(MAX_WIDTH, usize::min);
        for rank in self.ranks.iter().filter_map(CountOr::count) {
            let problem = format_args!("must be from 1 to the width, {narrowest}, or \"full\", not {rank}");
            Invalid::unless((1..=narrowest).contains(&rank), "ranks", problem)?;
        }
        self.train_sizes
            .iter()
            .filter_map(CountOr::count)
            .try_for_each(|size| Invalid::count("train_sizes", size))?;
        self.nuclear_weights.iter().try_for_each(|weight| Invalid::amount("nuclear_weights", *weight))?;
        let epsilon = self.epsilon.0;
        Invalid::unless(
            (0.0..0.5).contains(&epsilon),
            "epsilon",
            format_args!(
                "must be from 0 to below 0.5, at which pixels from 0 to 1 can all be made grey, not {epsilon}"
            ),
        )?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::rate("head_rate_share", self.head_rate_share)?;
        let can_share = self.head_rate_share == 1.0 || self.optimizer == OptimizerName::Sgd;
        Invalid::unless(
            can_share,
            "head_rate_share",
            "must be 1 under Adam, whose steps ignore a gradient's size",
        )?;
        Invalid::rate("start_scale", self.start_scale)?;
        let is_paired = [0, self.ranks.len()].contains(&self.rank_batch_sizes.len());
        Invalid::unless(
            is_paired,
            "rank_batch_sizes",
            "must be empty, or have a size for each of the `ranks`",
        )?;
        self.rank_batch_sizes.iter().try_for_each(|size| Invalid::count("rank_batch_sizes", *size))?;
        Invalid::amount("norm_bound", self.norm_bound)?;
        Invalid::amount("norm_penalty", self.norm_penalty)?;
        Invalid::count("batch_size", self.batch_size)?;
        Invalid::count("record_every", self.record_every)?;
        Invalid::grid(
            &[self.widths.len(), self.ranks.len(), self.train_sizes.len(), self.nuclear_weights.len()],
            self.repeats,
        )
    }
}
