//! Training any of the ten models at one value of its setting, and applying it.

use burn::module::Module;
use burn::tensor::Tensor;
use fuzzy_nn::{Rfnn, RfnnConfig, TskConfig};
use temper_bayes::{BnnConfig, DeepGpConfig, GpConfig, Sampler, SamplerConfig};
use temper_lab::{Failure, Row};
use temper_nets::{Cnn1d, Cnn1dConfig, Mlp, MlpConfig};
use temper_train::{Batch, Epoch, Flow, Optimizer, Schedule, Targets, TrainConfig, in_batches, shuffled};

use crate::Config;
use crate::config::{ModelName, SamplerName};

/// The dropout and noise baselines stop after this many epochs without a lower loss.
const PATIENCE: usize = 10;
/// Each pass renews a tenth of batch norm's running statistics, so these leave 0.2 % of the old ones.
const SETTLING_PASSES: u64 = 60;

/// The authors' rate for the variational BNN.
const VARIATIONAL_RATE: f64 = 0.01;

/// What is told of training: the share that is done, and the epoch if the model has epochs.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(f64, Option<Epoch>);

/// One training, and the rows to predict.
pub(crate) struct Job<'a> {
    pub config: &'a Config,
    pub inputs: &'a Tensor<2>,
    pub targets: &'a Targets,
    pub unseen: &'a Tensor<2>,
    pub seed: u64,
}

pub(crate) struct Answer {
    /// `[unseen rows, classes]`.
    pub scores: Tensor<2>,
    /// A sampler's diagnostics.
    pub columns: Row,
    pub rfnn: Option<(RfnnConfig, Rfnn)>,
}

impl From<Tensor<2>> for Answer {
    fn from(scores: Tensor<2>) -> Self {
        Self { scores, columns: Row::new(), rfnn: None }
    }
}

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant, reason = "Burn's modules cannot be boxed")]
enum Network {
    Mlp(Mlp),
    Cnn(Cnn1d),
}

impl Network {
    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Mlp(network) => network.forward(inputs),
            Self::Cnn(network) => network.forward(inputs),
        }
    }
}

impl Job<'_> {
    pub fn run(&self, model: ModelName, setting: f64, observe: Observer<'_>) -> Result<Answer, Failure> {
        let Self { config, inputs, targets, unseen, seed } = *self;
        let ([rows, features], count) = (inputs.dims(), setting as usize);
        match model {
            ModelName::Rfnn => {
                let (rfnn, training) = (
                    RfnnConfig::new(features, targets.outputs()).with_rules(count).with_seed(seed),
                    config.training(),
                );
                let epochs = training.epochs_on(rows) as f64;
                let network = training.fit(&rfnn, (inputs, targets), |epoch| {
                    observe(epoch.number as f64 / epochs, Some(epoch))
                })?;
                let scores = in_batches(unseen, |batch| network.forward(batch));
                Ok(Answer { rfnn: Some((rfnn, network)), ..scores.into() })
            }
            ModelName::Fnn => {
                let network =
                    TskConfig::new(count).with_ridge(config.ridge).with_seed(seed).fit(inputs, targets)?;
                Ok(in_batches(unseen, |batch| network.forward(batch)).into())
            }
            ModelName::DropoutMlp | ModelName::DropoutCnn => {
                self.disturbed(model, self.dense(&config.hidden).with_dropout(setting), observe)
            }
            ModelName::GniMlp | ModelName::GniCnn => {
                self.disturbed(model, self.dense(&config.hidden).with_noise(setting), observe)
            }
            ModelName::BnnMlp | ModelName::BnnCnn => self.bayesian(model, observe),
            ModelName::Gp => {
                let [inputs, unseen] = self.standardized();
                Ok(GpConfig::default()
                    .with_inducing(count)
                    .with_seed(seed)
                    .fit(&inputs, targets)?
                    .predict(&unseen)?
                    .into())
            }
            ModelName::Dgp => {
                let dgp = DeepGpConfig::new(count)
                    .with_inducing(config.dgp_inducing)
                    .with_samples(config.dgp_samples);
                let dgp = dgp.with_steps(config.dgp_steps).with_seed(seed);
                let epochs = dgp.epochs_on(rows) as f64;
                Ok(dgp
                    .fit(inputs, targets, |epoch| observe(epoch.number as f64 / epochs, Some(epoch)))?
                    .predict(unseen)?
                    .into())
            }
        }
    }

    fn dense(&self, hidden: &[usize]) -> MlpConfig {
        MlpConfig::new([&[self.inputs.dims()[1]], hidden, &[self.targets.outputs()]].concat())
            .with_seed(self.seed)
    }

    fn network(&self, model: ModelName, dense: MlpConfig) -> Result<Network, Failure> {
        let device = self.inputs.device();
        Ok(match model {
            ModelName::DropoutCnn | ModelName::GniCnn | ModelName::BnnCnn => {
                Network::Cnn(Cnn1dConfig::new(dense).init(&device)?)
            }
            _ => Network::Mlp(dense.init(&device)?),
        })
    }

    /// The training and the unseen rows, by the former's means and deviations. A prior or a kernel that
    /// treats all features alike needs that: scaled by its range, a feature with outliers hardly varies.
    fn standardized(&self) -> [Tensor<2>; 2] {
        let mean = self.inputs.clone().mean_dim(0);
        let deviation = (self.inputs.clone() - mean.clone()).square().mean_dim(0).sqrt();
        let deviation = deviation.clone().mask_fill(deviation.lower_elem(1e-6), 1.0);
        [self.inputs, self.unseen].map(|rows| (rows.clone() - mean.clone()) / deviation.clone())
    }

    fn disturbed(
        &self,
        model: ModelName,
        dense: MlpConfig,
        observe: Observer<'_>,
    ) -> Result<Answer, Failure> {
        let Self { config, inputs, targets, unseen, seed } = *self;
        let training = TrainConfig::new(Optimizer::adam().with_weight_decay(config.l2_penalty), 0.1);
        let training = training
            .with_schedule(Schedule::Step { epochs: 50, factor: 0.1 })
            .with_epochs(config.baseline_epochs);
        let rows = targets.samples();
        let batch_size = config.baseline_batch_size.count().unwrap_or(rows.div_ceil(4).clamp(32, 3000));
        let training = training.with_batch_size(batch_size).with_merge_last_batch(true);
        let (mut trainer, mut lowest) = (
            training.with_seed(seed).init(self.network(model, dense.with_batch_norm(true))?)?,
            (f64::INFINITY, 0),
        );
        trainer.fit(
            rows,
            |network, batch| targets.of(batch).loss(network.forward(batch.of(inputs).autodiff())),
            |_, epoch| {
                observe(epoch.number as f64 / config.baseline_epochs as f64, Some(epoch));
                lowest = if epoch.loss < lowest.0 { (epoch.loss, epoch.number) } else { lowest };
                Ok(if epoch.number - lowest.1 >= PATIENCE { Flow::Stop } else { Flow::Continue })
            },
        )?;
        // The running statistics trail the weights, and one step at this rate can shift a layer by more
        // than rows differ where outliers set the features' ranges. Passes without a step let them catch up.
        for pass in 0..SETTLING_PASSES {
            let samples = &shuffled(rows, seed.wrapping_add(pass))[..batch_size.min(rows)];
            // Burn keeps a graph's activations until a backward pass goes through it.
            trainer.model().forward(Batch { samples, seed }.of(inputs).autodiff()).sum().backward();
        }
        let network = trainer.model().valid();
        Ok(in_batches(unseen, |batch| network.forward(batch)).into())
    }

    fn bayesian(&self, model: ModelName, observe: Observer<'_>) -> Result<Answer, Failure> {
        let (config, [inputs, unseen]) = (self.config, self.standardized());
        let sampler = SamplerConfig::new(match config.sampler {
            SamplerName::Nuts => Sampler::Nuts { max_depth: config.max_tree_depth },
            SamplerName::Hmc => Sampler::Hmc { steps: config.hmc_steps, step_size: config.hmc_step_size },
            SamplerName::Variational => Sampler::Variational {
                steps: config.variational_steps.div_ceil(config.warmup_draws),
                learning_rate: VARIATIONAL_RATE,
            },
        });
        let bnn = BnnConfig::new(
            sampler.with_warmup(config.warmup_draws).with_draws(config.draws).with_seed(self.seed),
        );
        let bnn = bnn.with_prior_deviation(config.prior_deviation).with_start_steps(config.bnn_start_steps);
        let (network, total) = (
            self.network(model, self.dense(&config.bnn_hidden))?,
            config.warmup_draws as f64 + config.draws as f64,
        );
        let posterior = bnn.sample((network, Network::forward), (&inputs, self.targets), |done| {
            observe(done as f64 / total, None)
        })?;
        let answer = Answer::from(posterior.predict(Network::forward, &unseen));
        if config.sampler == SamplerName::Variational {
            return Ok(answer);
        }
        let chain = posterior.diagnostics;
        let columns = Row::new().with("divergences", chain.divergences).with("step_size", chain.step_size);
        let columns = columns.with("leapfrog_steps", chain.steps).with("moved", chain.moved);
        Ok(Answer { columns, ..answer })
    }
}
