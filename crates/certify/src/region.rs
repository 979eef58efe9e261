//! The inputs that a proof covers.

use temper_kernels::require;

use crate::Result;

/// How a change is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The largest change of a value.
    Linf,
    /// The Euclidean length of the change.
    L2,
    /// The sum of all values' changes.
    L1,
}

impl Norm {
    /// The largest ε in this norm that an L2 `radius` covers, for inputs of `len` values.
    pub fn within_l2(self, radius: f64, len: usize) -> f64 {
        if self == Self::Linf { radius / (len as f64).sqrt() } else { radius }
    }
}

/// All inputs within ε of a sample, and within the bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub(crate) norm: Norm,
    pub(crate) epsilon: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Region {
    /// Changes of at most `epsilon`, to values from 0 to 1.
    ///
    /// # Errors
    /// If `epsilon` is negative or not finite.
    pub fn new(norm: Norm, epsilon: f64) -> Result<Self> {
        require(epsilon.is_finite() && epsilon >= 0.0, "epsilon", epsilon, "finite and at least 0")?;
        Ok(Self { norm, epsilon, low: 0.0, high: 1.0 })
    }

    /// The same, for values from `low` to `high`, which may be infinite.
    ///
    /// # Errors
    /// Unless `low` is below `high`.
    pub fn with_bounds(self, low: f64, high: f64) -> Result<Self> {
        require(low < high, "the lower bound", low, format_args!("below {high}"))?;
        Ok(Self { low, high, ..self })
    }
}
