//! A trial's network, optimiser and loss. The studies and the step benchmark share them.

use adversarial::{AdversarialTraining, Classifier, Evaluation, GradientAttack, Threat, evaluate};
use burn::tensor::Tensor;
use temper_lab::Failure;
use temper_train::{Batch, Optimizer, Schedule, TrainConfig, Trainer};
use tproduct::{Domain, NormBound, TNet, TNetConfig, Transform};

use crate::{Config, Examples, OptimizerName, ScheduleName, TransformName, Trial};

const EVALUATION_BATCH: usize = 192;

/// How one trial trains.
#[derive(Debug)]
pub struct Recipe {
    train: Examples,
    network: TNetConfig,
    training: TrainConfig,
    threat: Threat,
    bound: Option<NormBound>,
    nuclear_weight: f64,
    head_rate_share: f64,
}

impl Recipe {
    /// The recipe of `trial` for the images `train`.
    pub fn new(config: &Config, trial: &Trial, train: Examples) -> Result<Self, Failure> {
        let [_, rows, tube_len] = train.images.dims();
        let transform = match config.transform {
            TransformName::Dct => Transform::dct(tube_len),
            TransformName::Fourier => Transform::fourier(tube_len),
            TransformName::Haar => Transform::haar(tube_len),
            TransformName::Identity => Transform::identity(tube_len),
            TransformName::Fitted => Transform::fit(train.images.clone()),
        }?;
        let sgd = config.optimizer == OptimizerName::Sgd;
        // The paper steps in the original domain. Only where that changes nothing is the faster one used.
        let domain = if sgd && transform.is_orthonormal() { Domain::Transformed } else { Domain::Original };
        let schedule =
            if config.schedule == ScheduleName::Cosine { Schedule::Cosine } else { Schedule::Constant };
        let training =
            TrainConfig::new(if sgd { Optimizer::sgd() } else { Optimizer::adam() }, config.learning_rate);
        let threat = Threat::linf(config.epsilon.0)?;
        threat.check(&train.images)?;
        Ok(Self {
            train,
            network: TNetConfig::new(rows, trial.width, &transform)
                .with_rank(trial.rank.count())
                .with_domain(domain)
                .with_start_scale(config.start_scale),
            training: training
                .with_schedule(schedule)
                .with_epochs(config.epochs)
                .with_batch_size(config.batch_size_of(trial.rank)),
            threat,
            bound: (config.norm_penalty > 0.0)
                .then(|| NormBound::new(config.norm_bound, config.norm_penalty))
                .transpose()?,
            nuclear_weight: trial.nuclear_weight,
            head_rate_share: config.head_rate_share,
        })
    }

    /// An untrained network in its trainer, given the seeds of its weights and of the order of its batches.
    pub fn trainer(&self, weights_seed: u64, order_seed: u64) -> Result<Trainer<TNet>, Failure> {
        let net = self.network.clone().with_seed(weights_seed).init(&self.train.images.device())?;
        Ok(self.training.with_seed(order_seed).init(net)?)
    }

    /// The logistic loss on FGSM examples of `batch`, plus the penalties. The output is `[1]`.
    pub fn loss(&self, net: &TNet, batch: Batch<'_>) -> Result<Tensor<1>, Failure> {
        let slowed =
            (self.head_rate_share != 1.0).then(|| net.with_head_gradient_times(self.head_rate_share));
        let net = slowed.as_ref().unwrap_or(net);
        let objective = AdversarialTraining::fgsm(self.threat).on_checked_data();
        let mut loss = objective.loss(
            net,
            TNet::forward,
            batch.of(&self.train.images),
            batch.labels(&self.train.labels),
        )?;
        if let Some(bound) = &self.bound {
            loss = loss + bound.penalty(net);
        }
        if self.nuclear_weight > 0.0 {
            for layer in net.layers() {
                loss = loss + layer.nuclear_norm()? * self.nuclear_weight;
            }
        }
        Ok(loss)
    }

    /// Risk and accuracy on `examples`, clean and under FGSM against `net`.
    pub fn evaluate(&self, net: &TNet, examples: &Examples) -> Result<Evaluation, Failure> {
        let (images, labels) = (examples.images.clone(), examples.labels.clone());
        Ok(evaluate(
            &Classifier::new(net, TNet::forward),
            &GradientAttack::fgsm(self.threat),
            images,
            labels,
            EVALUATION_BATCH,
        )?)
    }
}
