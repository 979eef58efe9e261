//! Fuzzy c-means (Bezdek 1981), in `f64` on the host:
//! `cₖ = Σᵢ uᵢₖᵐ xᵢ / Σᵢ uᵢₖᵐ` and `uᵢₖ ∝ ‖xᵢ − cₖ‖^(−2 / (m − 1))`, in turn.

use std::slice::ChunksExact;

use burn::tensor::{Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Error, Result};
use temper_kernels::{require, threads};

/// The settings of fuzzy c-means.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CMeansConfig {
    /// The number of clusters.
    pub clusters: usize,
    /// m, above 1; 2 by default. Near 1, each point belongs to one cluster.
    pub fuzziness: f64,
    /// The most rounds; 100 by default.
    pub iterations: usize,
    /// It stops once no membership changes by this much; 1e-4 by default.
    pub tolerance: f64,
    /// The seed of the first centres.
    pub seed: u64,
}

/// The result of fuzzy c-means.
#[derive(Clone, Debug)]
pub struct Clustering {
    /// `[clusters, features]`.
    pub centres: Tensor<2>,
    /// Each cluster's standard deviation about its centre, by the weights `uᵐ`: `[clusters, features]`.
    pub widths: Tensor<2>,
    /// `[rows, clusters]`. Each row sums to 1.
    pub memberships: Tensor<2>,
    /// The rounds that were run.
    pub iterations: usize,
}

impl CMeansConfig {
    /// A search for `clusters` clusters.
    pub fn new(clusters: usize) -> Self {
        Self { clusters, fuzziness: 2.0, iterations: 100, tolerance: 1e-4, seed: 0 }
    }

    /// Sets [`fuzziness`](Self::fuzziness).
    pub fn with_fuzziness(self, fuzziness: f64) -> Self {
        Self { fuzziness, ..self }
    }

    /// Sets [`iterations`](Self::iterations).
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Sets [`tolerance`](Self::tolerance).
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Clusters `points`, `[rows, features]`, starting from rows that k-means++ draws.
    ///
    /// # Errors
    /// If a setting is out of range, a value is not finite, or there are fewer rows than clusters.
    pub fn fit(&self, points: &Tensor<2>) -> Result<Clustering> {
        let host = self.checked(points)?;
        let centres = host.spread_rows(self.clusters, self.seed);
        let mut memberships = vec![0.0; host.rows().len() * self.clusters];
        self.assign(&host, &centres, &mut memberships);
        Ok(self.run(&host, centres, memberships, points))
    }

    /// As [`fit`](Self::fit), starting from `memberships`: `[rows, clusters]`, from 0 to 1.
    pub fn fit_from(&self, points: &Tensor<2>, memberships: &Tensor<2>) -> Result<Clustering> {
        let (host, values) = (self.checked(points)?, Vec::from_iter(memberships.to_data().iter::<f64>()));
        let (shape, need) = (memberships.dims(), "[rows, clusters], with values from 0 to 1");
        let fits = shape == [host.rows().len(), self.clusters]
            && values.iter().all(|value| (0.0..=1.0).contains(value));
        require(fits, "the starting memberships' shape", format_args!("{shape:?}"), need)?;
        Ok(self.run(&host, host.spread_rows(self.clusters, self.seed), values, points))
    }

    fn checked(&self, points: &Tensor<2>) -> Result<Points> {
        require(self.clusters > 0, "the number of clusters or rules", self.clusters, "at least 1")?;
        require(
            self.fuzziness > 1.0 && self.fuzziness.is_finite(),
            "the fuzziness m",
            self.fuzziness,
            "finite and above 1",
        )?;
        require(self.iterations > 0, "the number of iterations", self.iterations, "at least 1")?;
        require(self.tolerance >= 0.0, "the tolerance", self.tolerance, "at least 0")?;
        match points.dims()[0] {
            rows if rows < self.clusters => Err(Error::TooFewRows { rows, rules: self.clusters }),
            _ => Points::new(points),
        }
    }

    fn run(
        &self,
        points: &Points,
        mut centres: Vec<f64>,
        mut memberships: Vec<f64>,
        like: &Tensor<2>,
    ) -> Clustering {
        let mut iterations = 0;
        while iterations < self.iterations {
            self.average(points, &memberships, &mut centres, |_, value| value);
            iterations += 1;
            if self.assign(points, &centres, &mut memberships) < self.tolerance {
                break;
            }
        }
        let mut variances = vec![0.0; centres.len()];
        self.average(points, &memberships, &mut variances, |place, value| (value - centres[place]).powi(2));
        let tensor = |values: Vec<f64>, width: usize| {
            let shape = [values.len() / width, width];
            Tensor::from_data(
                TensorData::new(values, shape),
                (&like.device().without_autodiff(), like.dtype()),
            )
        };
        Clustering {
            widths: tensor(variances.into_iter().map(f64::sqrt).collect(), points.features),
            centres: tensor(centres, points.features),
            memberships: tensor(memberships, self.clusters),
            iterations,
        }
    }

    /// Sets `means` to each cluster's weighted mean of `term(place in means, value)`. A cluster without
    /// any weight keeps what it has.
    fn average(
        &self,
        points: &Points,
        memberships: &[f64],
        means: &mut [f64],
        term: impl Fn(usize, f64) -> f64 + Sync,
    ) {
        let features = points.features;
        let rows = self.rows_per_block(points);
        let blocks = points.values.chunks(rows * features).zip(memberships.chunks(rows * self.clusters));
        // A block's sums, and after them its clusters' total weights.
        let parts = threads::map(blocks, |(values, memberships)| {
            let mut part = vec![0.0; self.clusters * (features + 1)];
            let (sums, totals) = part.split_at_mut(self.clusters * features);
            for (row, memberships) in
                values.chunks_exact(features).zip(memberships.chunks_exact(self.clusters))
            {
                for (cluster, (sums, membership)) in
                    sums.chunks_exact_mut(features).zip(memberships).enumerate()
                {
                    let weight = power(*membership, self.fuzziness);
                    totals[cluster] += weight;
                    for (feature, (sum, value)) in sums.iter_mut().zip(row).enumerate() {
                        *sum += weight * term(cluster * features + feature, *value);
                    }
                }
            }
            part
        });
        let mut sums = vec![0.0; self.clusters * (features + 1)];
        for part in parts {
            sums.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
        }
        let totals = &sums[means.len()..];
        for (place, mean) in means.iter_mut().enumerate().filter(|(place, _)| totals[place / features] > 0.0)
        {
            *mean = sums[place] / totals[place / features];
        }
    }

    /// Sets the memberships for `centres`, and returns the largest change.
    fn assign(&self, points: &Points, centres: &[f64], memberships: &mut [f64]) -> f64 {
        let rows = self.rows_per_block(points);
        let blocks =
            points.values.chunks(rows * points.features).zip(memberships.chunks_mut(rows * self.clusters));
        let changes = threads::map(blocks, |(values, memberships)| {
            self.assign_rows(values.chunks_exact(points.features), centres, memberships)
        });
        changes.into_iter().fold(0.0, f64::max)
    }

    /// The rows of one task. They follow from the sizes alone, so that no sum depends on the threads.
    fn rows_per_block(&self, points: &Points) -> usize {
        const MIN_TERMS: usize = 20_000;
        const MAX_BLOCKS: usize = 128;
        (MIN_TERMS / (self.clusters * points.features)).max(points.rows().len().div_ceil(MAX_BLOCKS)).max(32)
    }

    fn assign_rows(&self, rows: ChunksExact<'_, f64>, centres: &[f64], memberships: &mut [f64]) -> f64 {
        let mut change = 0.0f64;
        let mut shares = Vec::new();
        for (row, memberships) in rows.zip(memberships.chunks_exact_mut(self.clusters)) {
            shares.clear();
            shares.extend(centres.chunks_exact(row.len()).map(|centre| squared_distance(row, centre)));
            // Relative to the nearest centre no power overflows, and a point on a centre belongs to it.
            let nearest = shares.iter().copied().fold(f64::INFINITY, f64::min);
            for share in &mut shares {
                *share = if *share == nearest {
                    1.0
                } else {
                    power(nearest / *share, (self.fuzziness - 1.0).recip())
                };
            }
            let total: f64 = shares.iter().sum();
            for (membership, share) in memberships.iter_mut().zip(&shares) {
                change = change.max((std::mem::replace(membership, share / total) - share / total).abs());
            }
        }
        change
    }
}

/// `powf`, but quick for the exponents of m = 2.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        1.0 => base,
        2.0 => base * base,
        _ => base.powf(exponent),
    }
}

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Finite rows on the host.
pub(crate) struct Points {
    pub values: Vec<f64>,
    pub features: usize,
}

impl Points {
    pub fn new(points: &Tensor<2>) -> Result<Self> {
        let features = points.dims()[1];
        require(features > 0, "the number of features", features, "at least 1")?;
        let values = Vec::from_iter(points.to_data().iter::<f64>());
        match values.iter().position(|value| !value.is_finite()) {
            Some(place) => Err(Error::NotFinite(place / features)),
            None => Ok(Self { values, features }),
        }
    }

    pub fn rows(&self) -> ChunksExact<'_, f64> {
        self.values.chunks_exact(self.features)
    }

    /// `count` rows, each drawn by its squared distance to those before it.
    pub fn spread_rows(&self, count: usize, seed: u64) -> Vec<f64> {
        let (mut generator, mut chosen) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
        let mut distances = vec![1.0; self.rows().len()];
        for turn in 0..count {
            let mut rest = generator.random::<f64>() * distances.iter().sum::<f64>();
            let passes = |distance: &f64| {
                rest -= distance;
                rest < 0.0
            };
            let row = &self.values[distances.iter().position(passes).unwrap_or(0) * self.features..]
                [..self.features];
            for (distance, other) in distances.iter_mut().zip(self.rows()) {
                *distance =
                    squared_distance(row, other).min(if turn == 0 { f64::INFINITY } else { *distance });
            }
            chosen.extend(row);
        }
        chosen
    }
}
