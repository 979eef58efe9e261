//! Gaussian processes with an RBF kernel. On more rows than inducing points they are sparse, as in Titsias
//! (2009), and their cost grows as the rows do. Classes are fitted one against the rest by Laplace's
//! approximation (Rasmussen and Williams 2006, chapter 3).

mod weights;

use burn::tensor::Tensor;
use faer::{Mat, MatRef};
use temper_train::Targets;
use weights::{Weights, sigmoid};

use crate::kernel::{JITTER, check_width, select, some_rows, to_host, to_tensor};
use crate::{Rbf, Result};
use temper_kernels::require;

/// The kernel is chosen on at most this many rows.
const SEARCH_ROWS: usize = 1500;
const MAX_TRIALS: usize = 24;
const BLOCK_ROWS: usize = 1024;
/// The most numbers in the features, or in all outputs' posteriors: 4 GB.
const MAX_ENTRIES: usize = 500_000_000;

/// The settings of a [`Gp`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GpConfig {
    /// How many random rows are inducing points; 400 by default. With as many as there are rows, the GP is exact.
    pub inducing: usize,
    /// By default the one with the highest marginal likelihood is searched for.
    pub kernel: Option<Rbf>,
    /// The seed of the choice of rows.
    pub seed: u64,
}

impl Default for GpConfig {
    fn default() -> Self {
        Self { inducing: 400, kernel: None, seed: 0 }
    }
}

/// A Gaussian for each row and output, each `[rows, outputs]`.
#[derive(Clone, Debug)]
pub struct Latent {
    /// The means.
    pub mean: Tensor<2>,
    /// The variances, without the targets' noise.
    pub variance: Tensor<2>,
}

/// A fitted Gaussian process.
#[derive(Clone, Debug)]
pub struct Gp {
    kernel: Rbf,
    points: Mat<f64>,
    whitening: Mat<f64>,
    /// For each output. Two classes share one, which is the second's.
    weights: Vec<Weights>,
    classifies: bool,
    evidence: f64,
}

impl GpConfig {
    /// Sets [`inducing`](Self::inducing).
    pub fn with_inducing(self, inducing: usize) -> Self {
        Self { inducing, ..self }
    }

    /// Sets [`kernel`](Self::kernel).
    pub fn with_kernel(self, kernel: Rbf) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Fits `inputs`, `[rows, features]`. Values should have about mean 0 and variance 1.
    ///
    /// # Errors
    /// If a setting is out of range, a value is not finite, or inputs and targets differ in number.
    pub fn fit(&self, inputs: &Tensor<2>, targets: &Targets) -> Result<Gp> {
        let (rows, classifies) = (inputs.dims()[0], targets.are_classes());
        let size = self.inducing.min(rows);
        targets.check_samples(rows)?;
        let fits =
            size > 0 && size.saturating_mul(rows.max(size.saturating_mul(targets.outputs()))) <= MAX_ENTRIES;
        require(
            fits,
            "the number of inducing points",
            self.inducing,
            "at least 1, and few enough for matrices of 4 GB",
        )?;
        let (inputs, answers) = (to_host(inputs, "the inputs")?, to_host(&targets.dense(), "the targets")?);
        let answers =
            if classifies && answers.ncols() == 2 { answers.subcols(1, 1) } else { answers.as_ref() };
        let points = select(inputs.as_ref(), &some_rows(rows, self.inducing, self.seed));
        let kernel = match self.kernel {
            Some(kernel) => kernel.check().map(|()| kernel),
            None => {
                let sample = some_rows(rows, SEARCH_ROWS, self.seed);
                search(
                    &points,
                    select(inputs.as_ref(), &sample).as_ref(),
                    select(answers, &sample).as_ref(),
                    classifies,
                )
            }
        }?;
        Gp::new(kernel, &points, [inputs.as_ref(), answers], classifies, 1e-9)
    }
}

/// Climbs the evidence, by moving one of the kernel's settings at a time by a fixed factor.
fn search(
    points: &Mat<f64>,
    inputs: MatRef<'_, f64>,
    answers: MatRef<'_, f64>,
    classifies: bool,
) -> Result<Rbf> {
    let rows = inputs.nrows() as f64;
    let variance: f64 =
        inputs.col_iter().map(|column| column.squared_norm_l2() / rows - (column.sum() / rows).powi(2)).sum();
    let kernel = |[length, size, noise]: [i32; 3]| Rbf {
        length_scale: variance.max(1e-12).sqrt() * 2f64.powi(length),
        variance: if classifies { 16.0 } else { 1.0 } * 4f64.powi(size),
        noise: 0.1 * 4f64.powi(noise),
    };
    let (mut tried, mut best) = (std::collections::HashSet::new(), ([0i32; 3], f64::NEG_INFINITY));
    loop {
        let before = best.0;
        for (axis, direction) in
            (0..if classifies { 2 } else { 3 }).flat_map(|axis| [(axis, 0), (axis, 1), (axis, -1)])
        {
            let mut place = best.0;
            place[axis] += direction;
            while tried.len() < MAX_TRIALS && place[axis].abs() <= 6 && tried.insert(place) {
                let evidence = Gp::new(kernel(place), points, [inputs, answers], classifies, 0.05)?.evidence;
                if evidence <= best.1 {
                    break;
                }
                best = (place, evidence);
                place[axis] += direction;
            }
        }
        if best.0 == before {
            return Ok(kernel(before));
        }
    }
}

impl Gp {
    fn new(
        kernel: Rbf,
        points: &Mat<f64>,
        [inputs, answers]: [MatRef<'_, f64>; 2],
        classifies: bool,
        tolerance: f64,
    ) -> Result<Self> {
        let whitening = kernel.whitening(points.as_ref(), JITTER)?;
        let mut gp = Self {
            kernel,
            points: points.clone(),
            whitening,
            weights: Vec::new(),
            classifies,
            evidence: 0.0,
        };
        let mut features = Mat::zeros(inputs.nrows(), points.nrows());
        gp.features(inputs)
            .for_each(|(first, block)| features.subrows_mut(first, block.nrows()).copy_from(&block));
        // Titsias's bound also pays for the variance that the inducing points leave unexplained.
        let unexplained = inputs.nrows() as f64 * kernel.variance - features.squared_norm_l2();
        for targets in answers.col_iter() {
            let weights = match classifies {
                true => Weights::logistic(features.as_ref(), targets, tolerance),
                false => Weights::gaussian(features.as_ref(), targets, kernel.noise),
            }?;
            gp.evidence +=
                weights.evidence - if classifies { 0.0 } else { unexplained / (2.0 * kernel.noise) };
            gp.weights.push(weights);
        }
        Ok(gp)
    }

    /// Φ, in blocks of rows with each one's first.
    fn features(&self, inputs: MatRef<'_, f64>) -> impl Iterator<Item = (usize, Mat<f64>)> {
        (0..inputs.nrows()).step_by(BLOCK_ROWS).map(move |first| {
            let block = inputs.subrows(first, BLOCK_ROWS.min(inputs.nrows() - first));
            (first, self.kernel.matrix(block, self.points.as_ref()) * self.whitening.transpose())
        })
    }

    /// The kernel, as given or found.
    pub fn kernel(&self) -> Rbf {
        self.kernel
    }

    /// The log marginal likelihood: Titsias's lower bound for values, and Laplace's approximation for classes.
    pub fn evidence(&self) -> f64 {
        self.evidence
    }

    fn moments(&self, inputs: &Tensor<2>) -> Result<[Mat<f64>; 2]> {
        check_width(inputs, self.points.ncols())?;
        let inputs = to_host(inputs, "the inputs")?;
        let [mut means, mut variances] = [(); 2].map(|()| Mat::zeros(inputs.nrows(), self.weights.len()));
        for (first, features) in self.features(inputs.as_ref()) {
            for (output, weights) in self.weights.iter().enumerate() {
                let (mean, mut spread) = (&features * &weights.mean, features.transpose().to_owned());
                weights.root.solve_lower_triangular_in_place(spread.as_mut());
                for row in 0..features.nrows() {
                    let unexplained = (self.kernel.variance - features.row(row).squared_norm_l2()).max(0.0);
                    means[(first + row, output)] = mean[row];
                    variances[(first + row, output)] = unexplained + spread.col(row).squared_norm_l2();
                }
            }
        }
        Ok([means, variances])
    }

    /// The function's posterior at `inputs`, `[rows, features]`. Two classes have one output, the second's log odds.
    ///
    /// # Errors
    /// If the inputs are empty, have another width or are not finite.
    pub fn latent(&self, inputs: &Tensor<2>) -> Result<Latent> {
        let [mean, variance] = self.moments(inputs)?.map(|values| to_tensor(values.as_ref(), inputs));
        Ok(Latent { mean, variance })
    }

    /// The values or the classes' probabilities, `[rows, outputs]`, with errors as for [`latent`](Self::latent).
    pub fn predict(&self, inputs: &Tensor<2>) -> Result<Tensor<2>> {
        let [means, variances] = self.moments(inputs)?;
        if !self.classifies {
            return Ok(to_tensor(means.as_ref(), inputs));
        }
        // MacKay's approximation to the logistic function's mean under a Gaussian.
        let margin = |place| means[place] / (1.0 + std::f64::consts::FRAC_PI_8 * variances[place]).sqrt();
        let chances = match means.ncols() {
            1 => Mat::from_fn(means.nrows(), 2, |row, class| {
                sigmoid(margin((row, 0)) * (2.0 * class as f64 - 1.0))
            }),
            classes => {
                Mat::from_fn(means.nrows(), classes, |row, class| sigmoid(margin((row, class))).max(1e-30))
            }
        };
        let chances = to_tensor(chances.as_ref(), inputs);
        Ok(chances.clone() / chances.sum_dim(1))
    }
}
