//! Training an RFNN, and choosing its number of rules.

use burn::module::Module;
use burn::tensor::Tensor;
use temper_train::{Clipping, Epoch, Flow, Optimizer, Schedule, Targets, TrainConfig, in_batches};

use crate::{Error, Result, Rfnn, RfnnConfig};
use temper_kernels::require;

/// How an RFNN is trained, at a rate that falls along a cosine.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Training {
    /// The starting rate; 0.006 by default.
    pub learning_rate: f64,
    /// Rows per step; 256 by default.
    pub batch_size: usize,
    /// Passes over the rows. By default as many as make 3,000 steps, or 800 under 3,000 rows.
    pub epochs: Option<usize>,
    /// The update rule; Adam by default.
    pub optimizer: Optimizer,
    /// A limit on each step's gradients; none by default.
    pub clipping: Option<Clipping>,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            learning_rate: 6e-3,
            batch_size: 256,
            epochs: None,
            optimizer: Optimizer::adam(),
            clipping: None,
        }
    }
}

/// The outcome of [`Training::search`].
#[derive(Clone, Debug)]
pub struct RuleSearch {
    /// Each number of rules, with its loss on the validation rows.
    pub losses: Vec<(usize, f64)>,
    /// The config with the lowest.
    pub config: RfnnConfig,
    /// Its trained network.
    pub network: Rfnn,
}

impl Training {
    /// Sets [`learning_rate`](Self::learning_rate).
    pub fn with_learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Sets [`batch_size`](Self::batch_size).
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Sets [`epochs`](Self::epochs).
    pub fn with_epochs(self, epochs: impl Into<Option<usize>>) -> Self {
        Self { epochs: epochs.into(), ..self }
    }

    /// Sets [`optimizer`](Self::optimizer).
    pub fn with_optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
    }

    /// Sets [`clipping`](Self::clipping).
    pub fn with_clipping(self, clipping: impl Into<Option<Clipping>>) -> Self {
        Self { clipping: clipping.into(), ..self }
    }

    /// The number of epochs on so many `rows`.
    pub fn epochs_on(&self, rows: usize) -> usize {
        let steps: usize = if rows < 3000 { 800 } else { 3000 };
        self.epochs.unwrap_or(steps.div_ceil(rows.div_ceil(self.batch_size.max(1)).max(1)))
    }

    /// Makes a network from `inputs`, `[rows, features]`, and trains it. `observe` is shown every epoch,
    /// and may [stop](Flow::Stop) the training there. The result is in evaluation mode.
    ///
    /// # Errors
    /// As [`RfnnConfig::init_from`], and if the targets do not fit or training diverges.
    pub fn fit<A: Into<Flow>>(
        &self,
        config: &RfnnConfig,
        (inputs, targets): (&Tensor<2>, &Targets),
        mut observe: impl FnMut(Epoch) -> A,
    ) -> Result<Rfnn> {
        targets.check_samples(inputs.dims()[0])?;
        let (inputs, epochs) = (inputs.clone().without_autodiff(), self.epochs_on(targets.samples()));
        require(epochs > 0, "the number of epochs", epochs, "at least 1")?;
        let training = TrainConfig::new(self.optimizer, self.learning_rate)
            .with_clipping(self.clipping)
            .with_schedule(Schedule::Cosine);
        let training =
            training.with_epochs(epochs).with_batch_size(self.batch_size).with_merge_last_batch(true);
        let mut trainer = training.with_seed(config.seed).init(config.init_from(&inputs)?)?;
        trainer.fit(
            targets.samples(),
            |network, batch| Ok(targets.of(batch).loss(network.forward(batch.of(&inputs)))?),
            |_, epoch| Ok::<_, Error>(observe(epoch).into()),
        )?;
        Ok(trainer.model().valid())
    }

    /// Trains a network on `train` for each number of `rules`, and keeps the one with the lowest loss on
    /// `validation`. `observe` is shown every epoch, with the number of rules. If it [stops](Flow::Stop), the best so far is kept.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if `rules` is empty or the validation rows have another width.
    pub fn search<A: Into<Flow>>(
        &self,
        (config, rules): (&RfnnConfig, &[usize]),
        train: (&Tensor<2>, &Targets),
        (inputs, targets): (&Tensor<2>, &Targets),
        mut observe: impl FnMut(usize, Epoch) -> A,
    ) -> Result<RuleSearch> {
        require(!rules.is_empty(), "the list of numbers of rules", "empty", "one or more")?;
        require(
            inputs.dims()[1] == config.features,
            "the validation rows' width",
            inputs.dims()[1],
            "the config's number of features",
        )?;
        targets.check_samples(inputs.dims()[0])?;
        let (mut losses, mut best) = (Vec::new(), None::<(f64, RfnnConfig, Rfnn)>);
        for config in rules.iter().map(|rules| config.with_rules(*rules)) {
            let mut flow = Flow::Continue;
            let network = self.fit(&config, train, |epoch| {
                flow = observe(config.rules, epoch).into();
                flow
            })?;
            let loss: f64 = targets.loss(in_batches(inputs, |batch| network.forward(batch)))?.into_scalar();
            losses.push((config.rules, loss));
            best = best
                .filter(|(lowest, ..)| *lowest <= loss || loss.is_nan())
                .or(Some((loss, config, network)));
            if flow == Flow::Stop {
                break;
            }
        }
        let (_, config, network) = best.expect("there is at least one number of rules");
        Ok(RuleSearch { losses, config, network })
    }
}
