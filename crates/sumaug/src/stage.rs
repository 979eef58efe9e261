//! The stages of a cascade.

/// When a stage ends, and how its learning rate falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// After `epochs`, along a cosine. It keeps its last weights and needs no validation data.
    Fixed {
        /// Passes over the samples; at least 1.
        epochs: usize,
    },
    /// On a plateau of the validation error. It goes back to its best weights.
    Plateau {
        /// The rate is halved, down to 5e-5, after more epochs than this without a lower training loss.
        halve_after: usize,
        /// The stage ends after this many epochs without a lower validation error.
        stop_after: usize,
        /// It ends after this many in any case; at least 1.
        max_epochs: usize,
    },
}

/// Training at one K, with a fresh optimiser.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stage {
    /// The samples in a mixture.
    pub k: usize,
    /// The starting learning rate.
    pub learning_rate: f64,
    /// When it ends.
    pub length: Length,
}

impl Stage {
    /// `start_k`, its half (rounded down), and so on, as long as that is at least `stop_k`.
    pub fn halvings(start_k: usize, stop_k: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start_k), |k| Some(k / 2)).take_while(move |k| *k >= stop_k.max(1))
    }

    /// The place of `k` in a list of four settings, such as [`Supply::halve_after`]: for K from 8, from 4, from 2, and 1.
    pub fn place_of(k: usize) -> usize {
        3 - k.clamp(1, 8).ilog2() as usize
    }

    /// The paper's stages for 100 images per class. [`Supply::stages`] has those for any amount.
    pub fn published(start_k: usize, stop_k: usize) -> Vec<Self> {
        Supply::Scarce.stages(start_k, stop_k)
    }
}

/// The amounts of data for which the authors chose their batch size and patience.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    /// Up to 100 images per class.
    Scarce,
    /// More, such as 500 of each of CIFAR-10's classes.
    Partial,
    /// At least as many images as all of CIFAR has, 50,000.
    Whole,
}

impl Supply {
    /// That of so many `images` in `classes` classes.
    pub fn of(images: usize, classes: usize) -> Self {
        match images {
            50_000.. => Self::Whole,
            _ if images <= classes.saturating_mul(100) => Self::Scarce,
            _ => Self::Partial,
        }
    }

    /// B, the mixtures in a step.
    pub fn batch_size(self) -> usize {
        if self == Self::Scarce { 50 } else { 100 }
    }

    /// The epochs without gain before the rate is halved, for K from 8, from 4, from 2, and 1.
    pub fn halve_after(self) -> [usize; 4] {
        if self == Self::Whole { [12, 6, 3, 2] } else { [60, 30, 15, 10] }
    }

    /// Likewise, before a stage ends.
    pub fn stop_after(self) -> [usize; 4] {
        if self == Self::Whole { [50, 25, 12, 6] } else { [260, 130, 65, 35] }
    }

    /// The paper's stages from `start_k` down to `stop_k`: to a plateau, at a rate of 0.05, or of
    /// 0.01 in the K = 1 stage of a cascade. A K between the paper's has the patience of the next lower one.
    pub fn stages(self, start_k: usize, stop_k: usize) -> Vec<Stage> {
        let stage = |k: usize| {
            let length = Length::Plateau {
                halve_after: self.halve_after()[Stage::place_of(k)],
                stop_after: self.stop_after()[Stage::place_of(k)],
                max_epochs: usize::MAX,
            };
            Stage { k, learning_rate: if k == 1 && start_k > 1 { 0.01 } else { 0.05 }, length }
        };
        Stage::halvings(start_k, stop_k).map(stage).collect()
    }
}
