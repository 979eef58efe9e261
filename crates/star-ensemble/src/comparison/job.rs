//! The trainings that the methods are made of.

use std::fmt;

use temper_train::{Schedule, TrainConfig};

use crate::{Method, StarConfig};

/// One training. Methods that need the same one share its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Job {
    /// Independent network number `.0`, from 0.
    Independent(usize),
    /// Cycle number `.0`, from 0, of the one network that snapshots are taken of.
    Cycle(usize),
    /// The last network of the warm methods, alone.
    WarmUp,
    /// The same for `snap-star-warm`, if that has a rule of its own.
    SnapWarmUp,
    /// A method's last stage at a d.
    Last(Method, usize),
}

impl Job {
    /// All that `method` needs, in order.
    pub fn plan(method: Method, d: usize, config: &StarConfig) -> Vec<Self> {
        let members = match method {
            Method::Single => 1,
            Method::BigNn => 0,
            Method::Ensemble | Method::Snapshot => d + 1,
            _ => d,
        };
        let members = (0..members).map(if method.uses_snapshots() { Self::Cycle } else { Self::Independent });
        let last = (method.is_star() || method == Method::BigNn).then_some(Self::Last(method, d));
        members.chain(method.warms_up().then_some(Self::warm_up(method, config))).chain(last).collect()
    }

    /// The warm-up of a `method` that has one.
    pub fn warm_up(method: Method, config: &StarConfig) -> Self {
        if method.uses_snapshots() && config.warm_snap_rule.is_some() {
            Self::SnapWarmUp
        } else {
            Self::WarmUp
        }
    }

    pub fn training(self, config: &StarConfig) -> TrainConfig {
        match (self, config.warm_snap_rule) {
            (Self::SnapWarmUp | Self::Last(Method::SnapStarWarm | Method::SnapStarShot, _), Some(rule)) => {
                config.training(rule)
            }
            (Self::Cycle(_) | Self::Last(Method::SnapStarShot, _), _) => {
                config.training(config.snapshot_rule).with_schedule(Schedule::Cosine)
            }
            _ => config.training(config.rule),
        }
    }

    pub fn epochs(self, config: &StarConfig) -> usize {
        match self {
            Self::WarmUp | Self::SnapWarmUp => config.warmup_epochs(),
            Self::Last(method, _) if method.warms_up() => config.epochs - config.warmup_epochs(),
            _ => config.epochs,
        }
    }

    /// Epochs of one network that it costs.
    pub fn work(self, config: &StarConfig) -> usize {
        self.epochs(config) * if let Self::Last(Method::BigNn, d) = self { d + 1 } else { 1 }
    }

    /// A seed that no other job has, and no other `part` of this one. It does not depend on what else is trained.
    pub fn seed(self, seed: u64, part: usize) -> u64 {
        // FNV-1a.
        let absorb = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        format!("{seed} {self} {part}").bytes().fold(0xcbf2_9ce4_8422_2325, absorb)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Independent(number) => write!(formatter, "member {}", number + 1),
            Self::Cycle(number) => write!(formatter, "snapshot {}", number + 1),
            Self::WarmUp => formatter.write_str("warm-up"),
            Self::SnapWarmUp => formatter.write_str("warm-up for snapshots"),
            Self::Last(method, d) => write!(formatter, "{method} at d = {d}"),
        }
    }
}
