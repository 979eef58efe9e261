//! Learning-rate schedules.

use std::f64::consts::PI;

use crate::{Result, require, require_positive};

/// An epoch's loss must fall below the lowest so far by this share to count as a gain.
const PLATEAU_THRESHOLD: f64 = 1e-3;

/// How the learning rate changes from epoch to epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Schedule {
    /// It stays as it is.
    #[default]
    Constant,
    /// After `e` of `E` epochs it is `(1 + cos(πe / E)) / 2` times the starting rate.
    Cosine,
    /// It is multiplied by `factor` after every so many `epochs`, as by PyTorch's `StepLR`.
    Step {
        /// The epochs at one rate; at least 1.
        epochs: usize,
        /// The factor; finite and above 0.
        factor: f64,
    },
    /// It is halved whenever the training loss has not fallen by 0.1 % for more than `patience`
    /// epochs, as by PyTorch's `ReduceLROnPlateau`.
    Plateau {
        /// The epochs without gain that are tolerated.
        patience: usize,
        /// The rate is never lowered below this; at least 0.
        floor: f64,
    },
}

/// What [`Schedule::Plateau`] remembers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlateauState {
    pub lowest_loss: f64,
    pub epochs_without_gain: usize,
    pub cuts: u32,
}

impl Default for PlateauState {
    fn default() -> Self {
        Self { lowest_loss: f64::INFINITY, epochs_without_gain: 0, cuts: 0 }
    }
}

impl Schedule {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Constant | Self::Cosine => {}
            Self::Step { epochs, factor } => {
                require(epochs > 0, "the schedule's number of epochs", epochs, "at least 1")?;
                require_positive("the schedule's factor", factor)?;
            }
            Self::Plateau { floor, .. } => {
                require(
                    floor.is_finite() && floor >= 0.0,
                    "the schedule's floor",
                    floor,
                    "finite and at least 0",
                )?;
            }
        }
        Ok(())
    }

    /// The rate once `done` of `total` epochs are done.
    pub(crate) fn rate(self, start: f64, done: usize, total: usize, plateau: &PlateauState) -> f64 {
        match self {
            Self::Constant => start,
            Self::Cosine => start * (1.0 + (PI * (done as f64 / total.max(1) as f64)).cos()) / 2.0,
            Self::Step { epochs, factor } => start * factor.powf((done / epochs) as f64),
            Self::Plateau { floor, .. } => (start * (-f64::from(plateau.cuts)).exp2()).max(floor.min(start)),
        }
    }

    /// Takes note of an epoch's loss.
    pub(crate) fn observe(self, loss: f64, state: &mut PlateauState) {
        let Self::Plateau { patience, .. } = self else { return };
        if loss + PLATEAU_THRESHOLD * state.lowest_loss.abs().min(f64::MAX) < state.lowest_loss {
            state.lowest_loss = loss;
            state.epochs_without_gain = 0;
        } else if state.epochs_without_gain < patience {
            state.epochs_without_gain += 1;
        } else {
            state.cuts += 1;
            state.epochs_without_gain = 0;
        }
    }
}
