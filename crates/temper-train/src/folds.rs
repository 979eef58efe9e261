//! Samples divided into folds, and the rows that each fold's member sees.

use burn::tensor::Tensor;
use temper_kernels::require;

use crate::{Batch, Result, shuffled};

/// A division of samples into folds. Member `k` trains on all folds but number `k`, which it is watched on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folds {
    of_sample: Vec<usize>,
    held: Vec<Vec<usize>>,
}

impl Folds {
    /// `of_sample` has each sample's fold, from 0.
    ///
    /// # Errors
    /// If there are fewer than two folds, or one is empty.
    pub fn new(of_sample: Vec<usize>) -> Result<Self> {
        let count = of_sample.iter().max().map_or(0, |last| last.saturating_add(1));
        require(
            (2..=of_sample.len()).contains(&count),
            "the number of folds",
            count,
            "from 2 to the samples'",
        )?;
        let mut held = vec![Vec::new(); count];
        for (sample, fold) in of_sample.iter().enumerate() {
            held[*fold].push(sample);
        }
        require(held.iter().all(|fold| !fold.is_empty()), "a fold's size", 0, "at least 1")?;
        Ok(Self { of_sample, held })
    }

    /// The number of folds.
    pub fn count(&self) -> usize {
        self.held.len()
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.of_sample.len()
    }

    /// The samples of number `fold`.
    ///
    /// # Panics
    /// If there is no such fold.
    pub fn held(&self, fold: usize) -> &[usize] {
        &self.held[fold]
    }

    /// The samples of all other folds.
    pub fn kept(&self, fold: usize) -> Vec<usize> {
        (0..self.samples()).filter(|sample| self.of_sample[*sample] != fold).collect()
    }

    /// Each sample's outputs by the member that does not train on it, without a graph.
    ///
    /// # Shapes
    /// `inputs`: `[samples, inputs]`. `forward` takes `[folds, rows, inputs]` to `[folds, rows, outputs]`.
    /// Output: `[samples, outputs]`.
    pub fn held_out_outputs(
        &self,
        inputs: &Tensor<2>,
        forward: impl Fn(Tensor<3>) -> Tensor<3>,
    ) -> Tensor<2> {
        const BATCH_ROWS: usize = 256;
        let longest = self.held.iter().map(Vec::len).fold(0, usize::max);
        let mut places = vec![0; self.samples()];
        let mut parts = Vec::new();
        for first in (0..longest).step_by(BATCH_ROWS) {
            let mut samples = Vec::new();
            for fold in &self.held {
                for row in first..longest.min(first + BATCH_ROWS) {
                    // A shorter fold repeats its last sample.
                    let sample = fold[row.min(fold.len() - 1)];
                    places[sample] = first * self.count() + samples.len();
                    samples.push(sample);
                }
            }
            let batch = self.by_member(Batch { samples: &samples, seed: 0 }.of(inputs));
            parts.push(forward(batch).without_autodiff().flatten::<2>(0, 1));
        }
        Batch { samples: &places, seed: 0 }.of(&Tensor::cat(parts, 0))
    }

    /// `[folds · rows, inputs]` as `[folds, rows, inputs]`.
    pub(crate) fn by_member(&self, rows: Tensor<2>) -> Tensor<3> {
        let [count, width] = rows.dims();
        rows.reshape([self.count(), count / self.count(), width])
    }

    /// For each member, its training samples without end, in a new order each time round.
    pub(crate) fn streams(&self, seed: u64) -> Vec<impl Iterator<Item = usize>> {
        let stream = |fold: usize| {
            (0_u64..).flat_map(move |round| {
                let order = shuffled(self.samples(), seed ^ (round << 32) ^ ((fold as u64) << 16));
                order.into_iter().filter(move |sample| self.of_sample[*sample] != fold)
            })
        };
        (0..self.count()).map(stream).collect()
    }
}
