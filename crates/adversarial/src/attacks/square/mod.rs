//! The Square attack (Andriushchenko et al. 2020): random search that changes one window at a time, and keeps
//! a change if it raises the margin.

mod proposal;

use burn::tensor::Tensor;
use proposal::Grid;
use rand_chacha::ChaCha8Rng;

use crate::error::at_least_one;
use crate::search::{Loss, Sample, Seen, Strategy, search};
use crate::{Attack, Classifier, Goal, Result, Threat};

/// The share of a sample that the first windows cover. It is halved after each of these numbers of queries.
const FIRST_SHARE: f64 = 0.8;
const HALVINGS: [usize; 9] = [10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000];

/// A black-box attack, which masked gradients cannot fool. A sample's last two axes are taken as rows and
/// columns, and any before them as channels. A table's row is one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Square {
    threat: Threat,
    queries: usize,
    seed: u64,
}

impl Square {
    /// With 5,000 queries.
    pub fn new(threat: Threat) -> Self {
        Self { threat, queries: 5000, seed: 0 }
    }

    /// Sets the most queries for a sample.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_queries(self, queries: usize) -> Result<Self> {
        Ok(Self { queries: at_least_one("the number of queries", queries)?, ..self })
    }

    /// The seed of the search; 0 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl<const D: usize> Attack<D> for Square {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        self.threat.check_limited()?;
        let grid = Grid::of(&inputs.dims()[1..]);
        search(&self.threat, classifier, inputs, goal, |sample| {
            let mut generator = sample.generator(self.seed);
            let point = grid.start(&sample.ball, &mut generator);
            let walk = Walk {
                budget: self.queries,
                grid,
                best: (f64::NEG_INFINITY, point.clone()),
                point,
                queries: 0,
                generator,
            };
            Some(walk).filter(|_| !sample.is_met())
        })
    }
}

struct Walk {
    budget: usize,
    grid: Grid,
    point: Vec<f64>,
    /// The highest margin, and where.
    best: (f64, Vec<f64>),
    queries: usize,
    generator: ChaCha8Rng,
}

impl Strategy for Walk {
    const WHITE_BOX: bool = false;

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn loss(&self) -> Loss {
        Loss::Margin(None)
    }

    fn step(&mut self, sample: &Sample<'_>, Seen { loss, met, .. }: Seen<'_>) -> bool {
        let succeeded = met && !sample.randomized;
        if loss > self.best.0 || succeeded {
            self.best.0 = loss;
            self.best.1.copy_from_slice(&self.point);
        } else {
            self.point.copy_from_slice(&self.best.1);
        }
        let share =
            FIRST_SHARE / f64::from(1 << HALVINGS.iter().filter(|after| self.queries > **after).count());
        self.grid.change(&sample.ball, &mut self.point, share, &mut self.generator);
        self.queries += 1;
        succeeded || self.queries == self.budget
    }

    fn finish(self) -> Option<Vec<f64>> {
        Some(self.best.1)
    }
}
