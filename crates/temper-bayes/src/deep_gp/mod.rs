//! Deep Gaussian processes by doubly stochastic variational inference (Salimbeni and Deisenroth 2017).
//! The bound is `Σᵢ E[ln p(yᵢ | fᵢ)] − Σₗ KL(q(uₗ) ‖ p(uₗ))`, estimated on a batch with one draw through the layers.

mod layer;

use std::f64::consts::TAU;

use burn::module::{Module, Param};
use burn::tensor::activation::softmax;
use burn::tensor::{Distribution, Tensor, TensorData};
use faer::{Mat, Side};
use layer::Layer;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use temper_train::{Batch, Clipping, Epoch, Flow, Optimizer, Schedule, Targets, TrainConfig};

use crate::kernel::{check_width, some_rows, to_host, to_tensor};
use crate::{Error, Latent, Rbf, Result};
use temper_kernels::require;

/// The most outputs of a hidden layer.
const MAX_WIDTH: usize = 30;
/// The principal directions are those of at most this many rows.
const PROJECTION_ROWS: usize = 1000;
const PREDICTION_ROWS: usize = 512;

/// The settings of a [`DeepGp`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeepGpConfig {
    /// The number of GP layers, from 1 to 100. A hidden one has an output for each feature, but at most 30.
    pub layers: usize,
    /// Inducing points per layer, from 1 to 2,000; 30 by default.
    pub inducing: usize,
    /// Draws that a prediction averages; 100 by default.
    pub samples: usize,
    /// About this many steps, in whole epochs, whose rate falls along a cosine; 1,000 by default.
    pub steps: usize,
    /// The starting rate; 0.03 by default.
    pub learning_rate: f64,
    /// Rows per step; 128 by default.
    pub batch_size: usize,
    /// Holds the kernels, the noise and the inducing points fixed. By default all are trained, on standardised inputs.
    pub kernel: Option<Rbf>,
    /// The seed of the inducing points, which are those of a [`Gp`](crate::Gp) with this seed, and of all draws.
    pub seed: u64,
    /// The update rule; Adam by default.
    pub optimizer: Optimizer,
    /// A limit on each step's gradients; none by default.
    pub clipping: Option<Clipping>,
}

impl DeepGpConfig {
    /// A deep GP of `layers` layers.
    pub fn new(layers: usize) -> Self {
        Self {
            layers,
            inducing: 30,
            samples: 100,
            steps: 1000,
            learning_rate: 0.03,
            batch_size: 128,
            kernel: None,
            optimizer: Optimizer::adam(),
            clipping: None,
            seed: 0,
        }
    }

    /// Sets [`inducing`](Self::inducing).
    pub fn with_inducing(self, inducing: usize) -> Self {
        Self { inducing, ..self }
    }

    /// Sets [`samples`](Self::samples).
    pub fn with_samples(self, samples: usize) -> Self {
        Self { samples, ..self }
    }

    /// Sets [`steps`](Self::steps).
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets [`learning_rate`](Self::learning_rate).
    pub fn with_learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Sets [`batch_size`](Self::batch_size).
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Sets [`kernel`](Self::kernel).
    pub fn with_kernel(self, kernel: Rbf) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Sets [`optimizer`](Self::optimizer).
    pub fn with_optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
    }

    /// Sets [`clipping`](Self::clipping).
    pub fn with_clipping(self, clipping: impl Into<Option<Clipping>>) -> Self {
        Self { clipping: clipping.into(), ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The number of epochs on so many `rows`.
    pub fn epochs_on(&self, rows: usize) -> usize {
        self.steps.div_ceil(rows.div_ceil(self.batch_size.max(1)).max(1))
    }

    /// Trains on `inputs`, `[rows, features]`. `observe` is shown every epoch, whose loss is minus the bound per row,
    /// and may [stop](Flow::Stop) the training there.
    ///
    /// # Errors
    /// If a setting is out of range, a value is not finite, the targets do not fit, or training diverges.
    pub fn fit<A: Into<Flow>>(
        &self,
        inputs: &Tensor<2>,
        targets: &Targets,
        mut observe: impl FnMut(Epoch) -> A,
    ) -> Result<DeepGp> {
        let (inputs, rows) = (inputs.clone().without_autodiff(), targets.samples());
        let training = TrainConfig::new(self.optimizer, self.learning_rate)
            .with_clipping(self.clipping)
            .with_schedule(Schedule::Cosine);
        let training = training
            .with_epochs(self.epochs_on(rows))
            .with_batch_size(self.batch_size)
            .with_merge_last_batch(true);
        let mut trainer = training.with_seed(self.seed).init(self.init(&inputs, targets)?)?;
        trainer.fit(
            rows,
            |model, batch| {
                Ok(-model.bound(batch.of(&inputs), &targets.of(batch), rows, batch.seed)? / rows as f64)
            },
            |_, epoch| Ok::<_, Error>(observe(epoch).into()),
        )?;
        Ok(trainer.model().valid())
    }

    /// An untrained model, with errors as for [`fit`](Self::fit).
    pub fn init(&self, inputs: &Tensor<2>, targets: &Targets) -> Result<DeepGp> {
        require((1..=100).contains(&self.layers), "the number of layers", self.layers, "from 1 to 100")?;
        require(
            (1..=2000).contains(&self.inducing),
            "the number of inducing points",
            self.inducing,
            "from 1 to 2,000",
        )?;
        require(self.samples > 0, "the number of predictive samples", self.samples, "at least 1")?;
        self.kernel.iter().try_for_each(Rbf::check)?;
        let ([rows, features], inputs) = (inputs.dims(), inputs.clone().without_autodiff());
        targets.check_samples(rows)?;
        require(features > 0, "the number of features", features, "at least 1")?;
        let centre = inputs.clone().mean_dim(0);
        let deviation = (inputs.clone() - centre.clone()).square().mean_dim(0).sqrt();
        to_host(&deviation, "the inputs")?;
        let scaling = match self.kernel {
            Some(_) => [centre.zeros_like(), centre.ones_like()],
            None => [centre, deviation.clone().mask_fill(deviation.lower_elem(1e-6), 1.0)],
        };
        let some = |count| {
            standardized(&scaling, Batch { samples: &some_rows(rows, count, self.seed), seed: 0 }.of(&inputs))
        };

        let (mut points, mut layers) = (some(self.inducing), Vec::new());
        for remaining in (0..self.layers).rev() {
            let width = points.dims()[1];
            let projection = match width {
                _ if remaining == 0 => None,
                ..=MAX_WIDTH => Some(to_tensor(Mat::<f64>::identity(width, width).as_ref(), &inputs)),
                _ => Some(principal_directions(&some(PROJECTION_ROWS))?),
            };
            let variance = if remaining > 0 {
                0.1
            } else if targets.are_classes() {
                4.0
            } else {
                1.0
            };
            let kernel =
                self.kernel.unwrap_or(Rbf { length_scale: (features as f64).sqrt(), variance, noise: 0.1 });
            let outputs = projection.as_ref().map_or(targets.outputs(), |projection| projection.dims()[1]);
            let mut layer = Layer::new(points.clone(), kernel, outputs, projection.clone());
            if self.kernel.is_some() {
                layer.kernel = layer.kernel.freeze();
            }
            points = projection.into_iter().fold(points, Tensor::matmul);
            layers.push(layer);
        }
        let log_noise = Tensor::full(
            [1],
            self.kernel.map_or(0.1, |kernel| kernel.noise).ln(),
            (&inputs.device(), inputs.dtype()),
        );
        let log_noise = (!targets.are_classes()).then(|| Param::from_tensor(log_noise));
        let log_noise = if self.kernel.is_some() { log_noise.freeze() } else { log_noise };
        Ok(DeepGp { layers, scaling, log_noise, samples: self.samples })
    }
}

fn standardized([centre, unit]: &[Tensor<2>; 2], inputs: Tensor<2>) -> Tensor<2> {
    (inputs - centre.clone()) / unit.clone()
}

/// `[features, MAX_WIDTH]`, from the rows' Gram matrix, which stays small however many features there are.
fn principal_directions(rows: &Tensor<2>) -> Result<Tensor<2>> {
    let host = to_host(rows, "the inputs")?;
    let eigen = (&host * host.transpose())
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::NotFinite("the inputs"))?;
    let count = MAX_WIDTH.min(host.nrows());
    let mut directions = host.transpose() * eigen.U().subcols(host.nrows() - count, count);
    for mut direction in directions.col_iter_mut() {
        direction /= direction.norm_l2().max(1e-6);
    }
    Ok(to_tensor(directions.as_ref(), rows))
}

/// Sparse GP layers, each fed a draw from the one before. Classes have a softmax likelihood, and values a Gaussian one.
#[derive(Module, Debug)]
pub struct DeepGp {
    layers: Vec<Layer>,
    /// What is taken from each feature, and what it is then divided by.
    scaling: [Tensor<2>; 2],
    /// For regression, of the noise's variance.
    log_noise: Option<Param<Tensor<1>>>,
    samples: usize,
}

fn draw(Latent { mean, variance }: Latent, generator: &mut ChaCha8Rng) -> Tensor<2> {
    let noise = TensorData::random::<f32, _, _>(mean.shape(), Distribution::Normal(0.0, 1.0), generator);
    variance.sqrt() * Tensor::from_data(noise, (&mean.device(), mean.dtype())) + mean
}

impl DeepGp {
    /// Takes the first layer's marginals through the others.
    fn deepen(&self, first: Latent, generator: &mut ChaCha8Rng) -> Result<Latent> {
        self.layers[1..].iter().try_fold(first, |latent, layer| layer.marginals(draw(latent, generator)))
    }

    fn first(&self, inputs: Tensor<2>) -> Result<Latent> {
        check_width(&inputs, self.scaling[0].dims()[1])?;
        self.layers[0].marginals(standardized(&self.scaling, inputs))
    }

    /// The last layer's marginals at `inputs`, `[rows, features]`, for the draw through the others that `seed` gives.
    ///
    /// # Errors
    /// If the inputs are empty or have another width.
    pub fn latent(&self, inputs: Tensor<2>, seed: u64) -> Result<Latent> {
        self.deepen(self.first(inputs)?, &mut ChaCha8Rng::seed_from_u64(seed))
    }

    /// An unbiased estimate, `[1]`, of the variational bound on a table of `rows`, from a batch of it. Errors are
    /// as for [`latent`](Self::latent), and if the targets do not fit.
    pub fn bound(&self, inputs: Tensor<2>, targets: &Targets, rows: usize, seed: u64) -> Result<Tensor<1>> {
        let latent = self.latent(inputs, seed)?;
        let misfit = match &self.log_noise {
            None => targets.loss(draw(latent, &mut ChaCha8Rng::seed_from_u64(!seed)))?,
            Some(log_noise) => {
                let squares = targets.loss(latent.mean)? + latent.variance.mean();
                (squares * (-log_noise.val()).exp() + log_noise.val() + TAU.ln())
                    * (targets.outputs() as f64 / 2.0)
            }
        };
        Ok(self.layers.iter().fold(misfit * -(rows as f64), |bound, layer| bound - layer.divergence()))
    }

    /// The values or the classes' probabilities, `[rows, outputs]`, with errors as for [`latent`](Self::latent).
    pub fn predict(&self, inputs: &Tensor<2>) -> Result<Tensor<2>> {
        check_width(inputs, self.scaling[0].dims()[1])?;
        let (model, mut generator) = (self.valid(), ChaCha8Rng::seed_from_u64(0));
        let mean_of = |inputs: Tensor<2>| {
            let (first, mut sum) = (model.first(inputs)?, None::<Tensor<2>>);
            for _ in 0..self.samples {
                let latent = model.deepen(first.clone(), &mut generator)?;
                let answer = if self.log_noise.is_some() {
                    latent.mean
                } else {
                    softmax(draw(latent, &mut generator), 1)
                };
                sum = Some(sum.into_iter().fold(answer, |answer, sum| answer + sum));
            }
            Ok(sum.expect("there is at least one sample") / self.samples as f64)
        };
        let parts = inputs.clone().without_autodiff().split(PREDICTION_ROWS, 0);
        Ok(Tensor::cat(parts.into_iter().map(mean_of).collect::<Result<_>>()?, 0))
    }
}
