//! Markov chains on any differentiable log density: NUTS through nuts-rs, and plain HMC. Variational draws
//! have the same interface.

use std::collections::HashMap;

use nuts_rs::{
    Chain as _, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use temper_kernels::{require, require_positive};
use temper_train::Flow;

use crate::variational::MeanField;
use crate::{Error, Result};

/// A trajectory whose energy grows by this much has diverged, as in Stan.
const MAX_ENERGY_ERROR: f64 = 1000.0;
/// The most numbers in all draws: 4 GB.
const MAX_DRAWN: usize = 500_000_000;

/// How a chain moves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Sampler {
    /// The No-U-Turn sampler (Hoffman and Gelman 2014). Its warm-up adapts the step size and a diagonal mass.
    Nuts {
        /// A trajectory has fewer than 2 to this power steps; from 1 to 20.
        max_depth: usize,
    },
    /// Hamiltonian Monte Carlo with unit mass, a fixed trajectory and a Metropolis test.
    Hmc {
        /// Leapfrog steps per draw.
        steps: usize,
        /// Their size.
        step_size: f64,
    },
    /// No chain, but independent draws from a Gaussian for each dimension. The warm-up fits those by Adam, at a rate
    /// that falls evenly to 0. They are too narrow where dimensions are correlated.
    Variational {
        /// Steps in each draw of the warm-up.
        steps: usize,
        /// The first rate.
        learning_rate: f64,
    },
}

/// The settings of a chain.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SamplerConfig {
    /// The sampler.
    pub sampler: Sampler,
    /// Draws that are thrown away first; 50 by default.
    pub warmup: usize,
    /// Draws that are kept; 100 by default.
    pub draws: usize,
    /// The seed of the chain.
    pub seed: u64,
}

/// How a chain went, after its warm-up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Draws whose trajectory diverged. If there are many, the draws are biased.
    pub divergences: usize,
    /// The mean step size.
    pub step_size: f64,
    /// The mean number of leapfrog steps per draw.
    pub steps: f64,
    /// The share of draws that differ from the one before.
    pub moved: f64,
}

/// A chain's kept draws.
#[derive(Clone, Debug)]
pub struct Chain {
    /// The positions, in order.
    pub draws: Vec<Vec<f64>>,
    /// How it went.
    pub diagnostics: Diagnostics,
}

/// Writes the gradient at a position, and returns the log density.
pub(crate) type Density<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> f64;

struct Transition {
    position: Vec<f64>,
    diverged: bool,
    step_size: f64,
    steps: usize,
}

impl SamplerConfig {
    /// A chain of `sampler`.
    pub fn new(sampler: Sampler) -> Self {
        Self { sampler, warmup: 50, draws: 100, seed: 0 }
    }

    /// Sets [`warmup`](Self::warmup).
    pub fn with_warmup(self, warmup: usize) -> Self {
        Self { warmup, ..self }
    }

    /// Sets [`draws`](Self::draws).
    pub fn with_draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks the settings without sampling.
    pub fn check(&self) -> Result<()> {
        require(self.draws > 0, "the number of draws", self.draws, "at least 1")?;
        match self.sampler {
            Sampler::Nuts { max_depth } => {
                require(self.warmup > 0, "the number of warm-up draws", self.warmup, "at least 1 for NUTS")?;
                Ok(require(
                    (1..=20).contains(&max_depth),
                    "the largest tree depth",
                    max_depth,
                    "from 1 to 20",
                )?)
            }
            Sampler::Variational { steps, learning_rate } => {
                let all = steps.saturating_mul(self.warmup);
                require(all > 0, "the number of variational steps", all, "at least 1")?;
                Ok(require_positive("the learning rate", learning_rate)?)
            }
            Sampler::Hmc { steps, step_size } => {
                require(steps > 0, "the number of leapfrog steps", steps, "at least 1")?;
                Ok(require_positive("the step size", step_size)?)
            }
        }
    }

    /// Runs a chain from `start`. `density` writes the gradient at a position and returns the log density,
    /// up to a constant. `observe` is told the number of draws so far, with the warm-up's, and may [cancel](Flow::Stop).
    ///
    /// # Errors
    /// If a setting is out of range, or the density is not finite at the start.
    pub fn sample<A: Into<Flow>>(
        &self,
        start: &[f64],
        mut density: impl FnMut(&[f64], &mut [f64]) -> f64,
        mut observe: impl FnMut(usize) -> A,
    ) -> Result<Chain> {
        self.check()?;
        let mut observe = |done| observe(done).into();
        let drawn = self.draws.saturating_mul(start.len());
        require((1..=MAX_DRAWN).contains(&drawn), "draws × dimensions", drawn, "from 1 to 500 million")?;
        let (mut generator, mut gradient) = (ChaCha8Rng::seed_from_u64(self.seed), vec![0.0; start.len()]);
        let log_density = density(start, &mut gradient);
        if !log_density.is_finite() {
            return Err(Error::Sampler(format!("the log density is {log_density} at the start")));
        }
        match self.sampler {
            Sampler::Nuts { max_depth } => {
                let (num_tune, num_draws, maxdepth) =
                    (self.warmup as u64, self.draws as u64, max_depth as u64);
                let settings = DiagNutsSettings { num_tune, num_draws, maxdepth, ..Default::default() };
                let math = CpuMath::new(Target { density: &mut density, dimensions: start.len() });
                let mut chain = settings.new_chain(0, math, &mut generator).map_err(failed)?;
                // nuts-rs scales each dimension by its first gradient, and refuses one of exactly 0.
                let nudge = |(value, slope): (&f64, &f64)| {
                    value + if *slope == 0.0 { generator.random_range(1e-3..2e-3) } else { 0.0 }
                };
                chain
                    .set_position(&Vec::from_iter(start.iter().zip(&gradient).map(nudge)))
                    .map_err(failed)?;
                self.collect(start, &mut observe, &mut || {
                    let (position, nuts_rs::Progress { diverging, step_size, num_steps, .. }) =
                        chain.draw().map_err(failed)?;
                    Ok(Transition {
                        position: position.into(),
                        diverged: diverging,
                        step_size,
                        steps: num_steps as usize,
                    })
                })
            }
            Sampler::Variational { steps, learning_rate } => {
                let mut gaussians = MeanField::around(start);
                let all = steps.saturating_mul(self.warmup);
                let mut rates = (1..=all).rev().map(|left| learning_rate * left as f64 / all as f64);
                self.collect(start, &mut observe, &mut || {
                    for rate in rates.by_ref().take(steps) {
                        gaussians.climb(&mut density, rate, &mut generator)?;
                    }
                    Ok(Transition {
                        position: gaussians.draw(&mut generator),
                        diverged: false,
                        step_size: 0.0,
                        steps: 0,
                    })
                })
            }
            Sampler::Hmc { steps, step_size } => {
                let mut state = State { position: start.to_vec(), gradient, log_density };
                self.collect(start, &mut observe, &mut || {
                    Ok(state.advance(&mut density, steps, step_size, &mut generator))
                })
            }
        }
    }

    fn collect(
        &self,
        start: &[f64],
        observe: &mut dyn FnMut(usize) -> Flow,
        next: &mut dyn FnMut() -> Result<Transition>,
    ) -> Result<Chain> {
        let (mut draws, mut totals, mut last) = (Vec::new(), Diagnostics::default(), start.to_vec());
        for done in 1..=self.warmup.saturating_add(self.draws) {
            let Transition { position, diverged, step_size, steps } = next()?;
            if done > self.warmup {
                totals.divergences += usize::from(diverged);
                totals.step_size += step_size;
                totals.steps += steps as f64;
                totals.moved += f64::from(position != last);
                draws.push(position.clone());
            }
            last = position;
            if observe(done) == Flow::Stop {
                return Err(Error::Cancelled);
            }
        }
        let [step_size, steps, moved] =
            [totals.step_size, totals.steps, totals.moved].map(|total| total / self.draws as f64);
        Ok(Chain { draws, diagnostics: Diagnostics { step_size, steps, moved, ..totals } })
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Sampler(format!("{cause:#}"))
}

/// Where an HMC chain stands.
#[derive(Clone)]
struct State {
    position: Vec<f64>,
    gradient: Vec<f64>,
    log_density: f64,
}

impl State {
    fn advance(
        &mut self,
        density: Density<'_>,
        steps: usize,
        step_size: f64,
        generator: &mut ChaCha8Rng,
    ) -> Transition {
        let mut momentum =
            Vec::from_iter(self.position.iter().map(|_| generator.sample::<f64, _>(StandardNormal)));
        let energy = |state: &Self, momentum: &[f64]| {
            momentum.iter().map(|value| value * value / 2.0).sum::<f64>() - state.log_density
        };
        let add = |values: &mut [f64], factor: f64, rates: &[f64]| {
            values.iter_mut().zip(rates).for_each(|(value, rate)| *value += factor * rate)
        };
        let (before, mut proposal) = (energy(self, &momentum), self.clone());
        for _ in 0..steps {
            add(&mut momentum, step_size / 2.0, &proposal.gradient);
            add(&mut proposal.position, step_size, &momentum);
            proposal.log_density = density(&proposal.position, &mut proposal.gradient);
            add(&mut momentum, step_size / 2.0, &proposal.gradient);
        }
        let error = energy(&proposal, &momentum) - before;
        if generator.random::<f64>().ln() < -error {
            *self = proposal;
        }
        Transition {
            position: self.position.clone(),
            diverged: error.is_nan() || error > MAX_ENERGY_ERROR,
            step_size,
            steps,
        }
    }
}

/// A density as nuts-rs takes it.
struct Target<'a> {
    density: Density<'a>,
    dimensions: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("the log density or its gradient is not finite")]
struct Overflow;

impl LogpError for Overflow {
    // It ends a trajectory as a divergence.
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Target<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".to_owned(), self.dimensions as u64)].into()
    }
}

impl CpuLogpFunc for Target<'_> {
    type LogpError = Overflow;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.dimensions
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> std::result::Result<f64, Overflow> {
        let log_density = (self.density)(position, gradient);
        if log_density.is_finite() && gradient.iter().all(|slope| slope.is_finite()) {
            Ok(log_density)
        } else {
            Err(Overflow)
        }
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}
