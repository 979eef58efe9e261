//! What happens to a table without an attacker.

use adversarial::table::Column;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::TableSubject;
use crate::Result;
use crate::audit::{CorruptionName, CorruptionResult};
use crate::settings::Invalid;

/// For each severity, the noise's standard deviation as a share of a column's.
const NOISE_SHARES: [f64; CorruptionName::SEVERITIES] = [0.05, 0.1, 0.2, 0.4, 0.8];
/// For each severity, the share of the cells that go missing.
const MISSING_SHARES: [f64; CorruptionName::SEVERITIES] = [0.05, 0.1, 0.2, 0.3, 0.5];

impl TableSubject {
    /// The model's score on the rows under a `corruption`, at a `severity` from 1 to 5. Noise keeps whole numbers
    /// whole and values in their range, and fixed columns are left alone.
    ///
    /// # Errors
    /// If there is no such corruption of a table.
    pub fn corrupted(
        &self,
        corruption: CorruptionName,
        severity: usize,
        seed: u64,
    ) -> Result<CorruptionResult> {
        Invalid::within("severity", severity, 1..=CorruptionName::SEVERITIES)?;
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        let mut cells = self.cells.clone();
        let open =
            cells.iter_mut().zip(self.columns.iter().cycle()).filter(|(_, column)| **column != Column::Fixed);
        for (cell, column) in open {
            match (corruption, column) {
                (CorruptionName::MissingCells, _)
                    if generator.random::<f64>() < MISSING_SHARES[severity - 1] =>
                {
                    *cell = f64::NAN
                }
                (
                    CorruptionName::GaussianNoise,
                    &Column::Number { spread, range: [low, high], steps_per_unit },
                ) if !cell.is_nan() => {
                    let noisy = *cell
                        + NOISE_SHARES[severity - 1] * spread * generator.sample::<f64, _>(StandardNormal);
                    let rounded = steps_per_unit.map_or(noisy, |steps| (noisy * steps).round() / steps);
                    *cell = rounded.clamp(low.min(*cell), high.max(*cell));
                }
                (CorruptionName::MissingCells | CorruptionName::GaussianNoise, _) => {}
                _ => return Err(corruption.unsuitable("a table").into()),
            }
        }
        let score = self.score(&self.network.answers(&cells)?);
        Ok(CorruptionResult { corruption, severity, samples: self.rows.len(), score })
    }
}
