//! A posterior over a network's weights, under a Gaussian prior.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor, TensorData};
use temper_train::{Batch, Flow, Optimizer, Schedule, Targets, TrainConfig, in_batches};

use temper_kernels::require_positive;
use temper_kernels::{Outputs, class_logits};

use crate::{Diagnostics, Error, Result, SamplerConfig};

/// The likelihood's gradient is summed over parts of this many rows, which bounds the memory.
const PART_ROWS: usize = 2048;
const START_BATCH: usize = 128;

/// The settings of a Bayesian network.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BnnConfig {
    /// The chain.
    pub sampler: SamplerConfig,
    /// The standard deviation of every weight's prior; 1 by default.
    pub prior_deviation: f64,
    /// For regression, that of the targets' noise; 0.3 by default.
    pub noise_deviation: f64,
    /// About this many steps of Adam climb the posterior first, because a short warm-up cannot; 1,000 by
    /// default. Batch norm keeps the statistics that they leave.
    pub start_steps: usize,
}

/// Draws of a network's weights.
#[derive(Clone, Debug)]
pub struct Posterior<M> {
    /// A network in evaluation mode for each draw.
    pub networks: Vec<M>,
    /// How the chain went.
    pub diagnostics: Diagnostics,
    classifies: bool,
}

impl BnnConfig {
    /// A posterior drawn by `sampler`.
    pub fn new(sampler: SamplerConfig) -> Self {
        Self { sampler, prior_deviation: 1.0, noise_deviation: 0.3, start_steps: 1000 }
    }

    /// Sets [`prior_deviation`](Self::prior_deviation).
    pub fn with_prior_deviation(self, prior_deviation: f64) -> Self {
        Self { prior_deviation, ..self }
    }

    /// Sets [`noise_deviation`](Self::noise_deviation).
    pub fn with_noise_deviation(self, noise_deviation: f64) -> Self {
        Self { noise_deviation, ..self }
    }

    /// Sets [`start_steps`](Self::start_steps).
    pub fn with_start_steps(self, start_steps: usize) -> Self {
        Self { start_steps, ..self }
    }

    /// Samples the trainable weights of `network`, on the likelihood of all rows. `observe` is as for
    /// [`SamplerConfig::sample`].
    ///
    /// # Shapes
    /// `inputs`: `[samples, ...]`. `forward` gives logits or values, `[batch, outputs]`.
    ///
    /// # Errors
    /// If a setting is out of range, the outputs do not fit the targets, or the sampler fails.
    pub fn sample<M: Module, O: Outputs, A: Into<Flow>, const D: usize>(
        &self,
        (network, forward): (M, impl Fn(&M, Tensor<D>) -> O),
        (inputs, targets): (&Tensor<D>, &Targets),
        observe: impl FnMut(usize) -> A,
    ) -> Result<Posterior<M>> {
        for (name, deviation) in
            [("the prior's deviation", self.prior_deviation), ("the noise's deviation", self.noise_deviation)]
        {
            require_positive(name, deviation)?;
        }
        self.sampler.check()?;
        targets.check_samples(inputs.dims()[0])?;
        let (inputs, rows, precision) =
            (inputs.clone().without_autodiff(), targets.samples(), self.prior_deviation.powi(-2));
        // A row's negative log likelihood is this times its loss.
        let per_row = if targets.are_classes() {
            1.0
        } else {
            targets.outputs() as f64 / (2.0 * self.noise_deviation.powi(2))
        };

        let training =
            TrainConfig::new(Optimizer::adam().with_weight_decay(precision / (per_row * rows as f64)), 0.02);
        let training = training
            .with_schedule(Schedule::Cosine)
            .with_epochs(self.start_steps.div_ceil(rows.div_ceil(START_BATCH)));
        let mut trainer = training
            .with_batch_size(START_BATCH)
            .with_merge_last_batch(true)
            .with_seed(self.sampler.seed)
            .init(network.valid())?;
        let loss = |network: &M, batch: Batch<'_>| {
            Ok(targets.of(batch).loss(forward(network, batch.of(&inputs).autodiff()).into_result()?)?)
        };
        trainer.fit(rows, loss, |_, _| Ok::<_, Error>(Flow::Continue))?;
        let (weights, network) = (Weights::of(trainer.model()), trainer.model().valid());

        let order = Vec::from_iter(0..rows);
        let parts = order.chunks(PART_ROWS).map(|samples| Batch { samples, seed: 0 });
        let parts = Vec::from_iter(parts.map(|batch| (batch.of(&inputs), targets.of(batch))));
        parts[0].1.loss(forward(&network, parts[0].0.clone()).into_result()?)?;
        let density = |position: &[f64], gradient: &mut [f64]| {
            gradient.iter_mut().zip(position).for_each(|(slope, weight)| *slope = -precision * weight);
            let mut log_density =
                -precision * position.iter().map(|weight| weight * weight / 2.0).sum::<f64>();
            for (inputs, targets) in &parts {
                let (network, factor) =
                    (weights.place(&network, position, true), -per_row * targets.samples() as f64);
                let outputs = forward(&network, inputs.clone().autodiff()).into_result();
                let Ok(Ok(loss)) = outputs.map(|outputs| targets.loss(outputs)) else {
                    return f64::NAN;
                };
                network.visit(&mut AddGradients { gradients: loss.backward(), factor, sums: &mut *gradient });
                log_density += factor * loss.into_scalar::<f64>();
            }
            log_density
        };
        let chain = self.sampler.sample(&weights.values, density, observe)?;
        let networks = chain.draws.iter().map(|position| weights.place(&network, position, false)).collect();
        Ok(Posterior { networks, diagnostics: chain.diagnostics, classifies: targets.are_classes() })
    }
}

impl<M> Posterior<M> {
    /// The mean over the draws of the probabilities or values.
    ///
    /// # Shapes
    /// `inputs`: `[samples, ...]`, with at least one. Output: `[samples, outputs]`.
    pub fn predict<const D: usize>(
        &self,
        forward: impl Fn(&M, Tensor<D>) -> Tensor<2>,
        inputs: &Tensor<D>,
    ) -> Tensor<2> {
        in_batches(inputs, |batch| {
            let outputs = Tensor::stack::<3>(
                self.networks.iter().map(|network| forward(network, batch.clone())).collect(),
                0,
            );
            if self.classifies {
                burn::tensor::activation::softmax(class_logits(outputs), 2)
            } else {
                outputs
            }
            .mean_dim(0)
            .squeeze_dim(0)
        })
    }
}

/// A network's trainable weights as one vector.
#[derive(Default)]
struct Weights {
    values: Vec<f64>,
    /// For each float tensor in the order of visits. Running statistics are not.
    trainable: Vec<bool>,
}

impl ModuleVisitor for Weights {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let weight = param.val();
        self.trainable.push(weight.is_require_grad());
        if weight.is_require_grad() {
            self.values.extend(weight.into_data().iter::<f64>());
        }
    }
}

impl Weights {
    fn of(network: &impl Module) -> Self {
        let mut weights = Self::default();
        network.visit(&mut weights);
        weights
    }

    /// `network` with the weights at `position`, which get gradients if `tracked`.
    fn place<M: Module>(&self, network: &M, position: &[f64], tracked: bool) -> M {
        struct Place<'a>(std::slice::Iter<'a, bool>, &'a [f64], bool);
        impl ModuleMapper for Place<'_> {
            fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
                if self.0.next() != Some(&true) {
                    return param;
                }
                let old = param.val();
                let values =
                    self.1.split_off(..old.shape().num_elements()).expect("a position has all the weights");
                let new = Tensor::from_data(
                    TensorData::new(values.to_vec(), old.shape()),
                    (&old.device(), old.dtype()),
                );
                Param::initialized(param.id, if self.2 { new.autodiff().require_grad() } else { new })
            }
        }
        network.clone().map(&mut Place(self.trainable.iter(), position, tracked))
    }
}

struct AddGradients<'a> {
    gradients: Gradients,
    factor: f64,
    sums: &'a mut [f64],
}

impl ModuleVisitor for AddGradients<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let Some(weight) = Some(param.val()).filter(Tensor::is_require_grad) else { return };
        let sums =
            self.sums.split_off_mut(..weight.shape().num_elements()).expect("a gradient has all the weights");
        if let Some(gradient) = weight.grad_remove(&mut self.gradients) {
            sums.iter_mut()
                .zip(gradient.into_data().iter::<f64>())
                .for_each(|(sum, slope)| *sum += self.factor * slope);
        }
    }
}
