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

    /// The paper's stages from `start_k` down to `stop_k`: to a plateau, at a rate of 0.05, or of
    /// 0.01 in the K = 1 stage of a cascade. A K between the paper's has the patience of the next lower one.
    pub fn published(start_k: usize, stop_k: usize) -> Vec<Self> {
        let stage = |k: usize| {
            let (halve_after, stop_after) =
                [(10, 35), (15, 65), (30, 130), (60, 260)][k.ilog2().min(3) as usize];
            let learning_rate = if k == 1 && start_k > 1 { 0.01 } else { 0.05 };
            Self {
                k,
                learning_rate,
                length: Length::Plateau { halve_after, stop_after, max_epochs: usize::MAX },
            }
        };
        Self::halvings(start_k, stop_k).map(stage).collect()
    }
}
