//! The nine methods.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A way to train d + 1 networks of E epochs each and to join them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Method {
    /// d independent members, then a fresh network for E epochs inside the star.
    ClassicStar,
    /// The same, but the last network first trains alone for its warm-up.
    ClassicStarWarm,
    /// d snapshots, then a fresh network for E epochs inside the star.
    SnapStar,
    /// The same, but the last network first trains alone for its warm-up.
    SnapStarWarm,
    /// d snapshots, then a copy of the last one for one more cycle inside the star.
    SnapStarShot,
    /// The plain mean of d + 1 snapshots.
    Snapshot,
    /// The plain mean of d + 1 independent networks.
    Ensemble,
    /// d + 1 networks trained together, with free linear weights.
    BigNn,
    /// One network, whatever d is.
    Single,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 9] = [
        Self::SnapStarShot,
        Self::SnapStarWarm,
        Self::SnapStar,
        Self::Snapshot,
        Self::ClassicStarWarm,
        Self::ClassicStar,
        Self::Ensemble,
        Self::BigNn,
        Self::Single,
    ];

    /// Its name in configs and results, such as `snap-star-shot`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClassicStar => "classic-star",
            Self::ClassicStarWarm => "classic-star-warm",
            Self::SnapStar => "snap-star",
            Self::SnapStarWarm => "snap-star-warm",
            Self::SnapStarShot => "snap-star-shot",
            Self::Snapshot => "snapshot",
            Self::Ensemble => "ensemble",
            Self::BigNn => "big-nn",
            Self::Single => "single",
        }
    }

    /// Whether its last network trains inside a star.
    pub fn is_star(self) -> bool {
        !matches!(self, Self::Snapshot | Self::Ensemble | Self::BigNn | Self::Single)
    }

    pub(crate) fn uses_snapshots(self) -> bool {
        matches!(self, Self::SnapStar | Self::SnapStarWarm | Self::SnapStarShot | Self::Snapshot)
    }

    pub(crate) fn warms_up(self) -> bool {
        matches!(self, Self::ClassicStarWarm | Self::SnapStarWarm)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownMethod(name.to_owned()))
    }
}

impl TryFrom<String> for Method {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Method> for String {
    fn from(method: Method) -> Self {
        method.name().to_owned()
    }
}
