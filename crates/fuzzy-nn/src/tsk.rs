//! The classical Takagi–Sugeno–Kang network: `Σₖ softmaxₖ(Σⱼ ln φₖⱼ(x)) · (x·Wₖ + bₖ)`.

use burn::module::{Module, Param};
use burn::tensor::activation::softmax;
use burn::tensor::{Tensor, TensorData};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Solve;
use faer::{Accum, Mat, MatRef, Par, Side};
use temper_train::{Targets, in_batches};

use crate::cmeans::Points;
use crate::{Antecedents, Inference, Result, ops};
use temper_kernels::{require, require_positive};

/// The largest linear system: two matrices of 800 MB.
const MAX_UNKNOWNS: usize = 10_000;
const BLOCK_ROWS: usize = 512;

/// The settings of a [`Tsk`] network.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TskConfig {
    /// The number of rules.
    pub rules: usize,
    /// The penalty on the consequents' squares, beside the sum of squared errors; 0.1 by default.
    pub ridge: f64,
    /// The seed of the clustering.
    pub seed: u64,
}

impl TskConfig {
    /// A network of `rules` rules.
    pub fn new(rules: usize) -> Self {
        Self { rules, ridge: 0.1, seed: 0 }
    }

    /// Sets [`ridge`](Self::ridge).
    pub fn with_ridge(self, ridge: f64) -> Self {
        Self { ridge, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes the rules from [clusters](Antecedents::from_clusters) of `inputs`, `[rows, features]`, and
    /// solves for the consequents in `f64`. Classes are fitted as one-hot values.
    ///
    /// # Errors
    /// If a setting is out of range, a value is not finite, there are fewer rows than rules, or both the
    /// rows and the consequents' coefficients are more than 10,000.
    pub fn fit(&self, inputs: &Tensor<2>, targets: &Targets) -> Result<Tsk> {
        let ([rows, features], inputs) = (inputs.dims(), inputs.clone().without_autodiff());
        let terms = self.rules.saturating_mul(features + 1);
        require_positive("the ridge penalty", self.ridge)?;
        require(
            rows.min(terms) <= MAX_UNKNOWNS,
            "rules × (features + 1)",
            terms,
            "at most 10,000 on more than 10,000 rows",
        )?;
        targets.check_samples(rows)?;
        let antecedents = Antecedents::from_clusters(&inputs, self.rules, self.seed)?;
        let firing = in_batches(&inputs, |batch| softmax(antecedents.log_and(batch), 0).transpose());
        let (firing, points, answers) =
            (Points::new(&firing)?, Points::new(&with_ones(inputs.clone()))?, Points::new(&targets.dense())?);
        let solution = ridge(matrix(&firing), matrix(&points), matrix(&answers), self.ridge);
        require(
            solution.is_some(),
            "the ridge penalty",
            self.ridge,
            "larger, for rows as alike or as large as these",
        )?;
        let values = Vec::from_iter(
            solution.iter().flat_map(|solution| solution.row_iter().flat_map(|row| row.iter().copied())),
        );
        let values = TensorData::new(values, [self.rules, features + 1, targets.outputs()]);
        Ok(Tsk {
            antecedents,
            consequents: Param::from_tensor(Tensor::from_data(values, (&inputs.device(), inputs.dtype()))),
        })
    }
}

fn with_ones(inputs: Tensor<2>) -> Tensor<2> {
    let ones = Tensor::ones([inputs.dims()[0], 1], (&inputs.device(), inputs.dtype()));
    Tensor::cat(vec![inputs, ones], 1)
}

fn matrix(points: &Points) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(&points.values, points.rows().len(), points.features)
}

/// Ridge regression on the products of each rule's firing with each of a row's values, as a system in
/// the rows or in the coefficients, whichever is smaller.
fn ridge(
    firing: MatRef<'_, f64>,
    points: MatRef<'_, f64>,
    answers: MatRef<'_, f64>,
    penalty: f64,
) -> Option<Mat<f64>> {
    let (rows, width, terms) = (points.nrows(), points.ncols(), firing.ncols() * points.ncols());
    let blocks = (0..rows).step_by(BLOCK_ROWS).map(|first| {
        let product = |row: usize, term: usize| {
            firing[(first + row, term / width)] * points[(first + row, term % width)]
        };
        (first, Mat::from_fn(BLOCK_ROWS.min(rows - first), terms, product))
    });
    let solve = |mut gram: Mat<f64>, right: MatRef<'_, f64>| {
        (0..gram.nrows()).for_each(|place| gram[(place, place)] += penalty);
        Some(gram.llt(Side::Lower).ok()?.solve(right))
    };
    let mut moments = Mat::<f64>::zeros(terms, answers.ncols());
    if rows < terms {
        let mut gram = points * points.transpose();
        faer::zip!(&mut gram, &(firing * firing.transpose()))
            .for_each(|faer::unzip!(entry, factor)| *entry *= *factor);
        let duals = solve(gram, answers)?;
        blocks
            .for_each(|(first, design)| moments += design.transpose() * duals.subrows(first, design.nrows()));
        return Some(moments);
    }
    let (mut gram, [lower, full]) =
        (Mat::zeros(terms, terms), [BlockStructure::TriangularLower, BlockStructure::Rectangular]);
    for (first, design) in blocks {
        triangular::matmul(
            &mut gram,
            lower,
            Accum::Add,
            design.transpose(),
            full,
            &design,
            full,
            1.0,
            Par::Seq,
        );
        moments += design.transpose() * answers.subrows(first, design.nrows());
    }
    solve(gram, moments.as_ref())
}

/// Gaussian rules joined by fuzzy AND, each with a linear consequent. It can be trained further by gradient.
#[derive(Module, Debug)]
pub struct Tsk {
    antecedents: Antecedents,
    /// `[rules, features + 1, outputs]`, with the biases last.
    consequents: Param<Tensor<3>>,
}

impl Tsk {
    /// The rules' fuzzy sets.
    pub fn antecedents(&self) -> &Antecedents {
        &self.antecedents
    }

    /// `[rules, batch, outputs]`, by one product.
    fn consequents(&self, inputs: Tensor<2>) -> Tensor<3> {
        let ([rules, width, outputs], batch) = (self.consequents.dims(), inputs.dims()[0]);
        let weights = self.consequents.val().swap_dims(0, 1).reshape([width, rules * outputs]);
        with_ones(inputs).matmul(weights).reshape([batch, rules, outputs]).swap_dims(0, 1)
    }

    /// The values, or for classes scores near 1 and 0.
    ///
    /// # Shapes
    /// `inputs`: `[batch, features]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// If the inputs have another number of features.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        ops::blend(self.antecedents.log_and(inputs.clone()), self.consequents(inputs))
    }

    /// As [`Rfnn::explain`](crate::Rfnn::explain).
    pub fn explain(&self, inputs: Tensor<2>) -> Inference {
        Inference {
            firing: softmax(self.antecedents.log_and(inputs.clone()), 0).transpose(),
            consequents: self.consequents(inputs).swap_dims(0, 1),
        }
    }
}
