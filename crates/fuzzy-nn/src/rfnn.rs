//! The robust fuzzy neural network: `Σₖ softmaxₖ(engine(φₖ(x))) · MLPₖ(x)`.

use burn::module::Module;
use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::mlps::Mlps;
use crate::{Antecedents, Inference, Result, ops};
use temper_kernels::require;

/// 4 GB of `f32`.
const MAX_WEIGHTS: f64 = 1e9;

/// The settings of an [`Rfnn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RfnnConfig {
    /// d, the number of features.
    pub features: usize,
    /// The number of classes, or of values.
    pub outputs: usize,
    /// K; 10 by default.
    pub rules: usize,
    /// h, for MLPs of the shape d-2h-h-outputs. By default it is d, as in the paper, but from 4 to 128.
    pub hidden: usize,
    /// The seed of the clustering and of the starting weights.
    #[serde(skip)]
    pub seed: u64,
}

impl RfnnConfig {
    /// A network from `features` to `outputs`.
    pub fn new(features: usize, outputs: usize) -> Self {
        Self { features, outputs, rules: 10, hidden: features.clamp(4, 128), seed: 0 }
    }

    /// Sets [`rules`](Self::rules).
    pub fn with_rules(self, rules: usize) -> Self {
        Self { rules, ..self }
    }

    /// Sets [`hidden`](Self::hidden).
    pub fn with_hidden(self, hidden: usize) -> Self {
        Self { hidden, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks the settings without making the network.
    pub fn check(&self) -> Result<()> {
        let Self { features, outputs, rules, hidden, .. } = *self;
        let counts = [
            ("the number of features", features),
            ("the number of outputs", outputs),
            ("the number of rules", rules),
            ("the hidden width", hidden),
        ];
        counts.into_iter().try_for_each(|(name, count)| require(count > 0, name, count, "at least 1"))?;
        let [features, outputs, rules, hidden] = counts.map(|(_, count)| count as f64);
        let weights = (rules + 2.0) * hidden * (2.0 * features + 2.0 * hidden + outputs);
        Ok(require(weights <= MAX_WEIGHTS, "the number of weights", weights, "at most a billion")?)
    }

    /// An untrained network, whose rules are [clusters](Antecedents::from_clusters) of `inputs`, `[rows, features]`.
    ///
    /// # Errors
    /// If a setting is out of range, or `inputs` has another width, is not finite, or has fewer rows than rules.
    pub fn init_from(&self, inputs: &Tensor<2>) -> Result<Rfnn> {
        self.check()?;
        require(
            inputs.dims()[1] == self.features,
            "the inputs' width",
            inputs.dims()[1],
            "the config's number of features",
        )?;
        self.around(Antecedents::from_clusters(inputs, self.rules, self.seed)?, &inputs.device())
    }

    /// A network whose rules all lie at 0, to load weights into.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<Rfnn> {
        self.check()?;
        let zeros = Tensor::zeros([self.rules, self.features], device);
        self.around(Antecedents::new(zeros.clone(), zeros + 1.0)?, device)
    }

    fn around(&self, antecedents: Antecedents, device: &Device) -> Result<Rfnn> {
        let (mut generator, device) =
            (ChaCha8Rng::seed_from_u64(self.seed), &device.clone().without_autodiff());
        let widths = |outputs| [self.features, 2 * self.hidden, self.hidden, outputs];
        // One of the engine's rules looks at low memberships, and one at high ones.
        let centres = Tensor::<2>::from_data([[0.0], [1.0]], device).repeat_dim(1, self.features);
        Ok(Rfnn {
            antecedents,
            engine: Engine {
                antecedents: Antecedents::new(centres.clone(), centres.full_like(0.5))?,
                consequents: Mlps::new(2, widths(1), &mut generator, device),
            },
            consequents: Mlps::new(self.rules, widths(self.outputs), &mut generator, device),
        })
    }
}

/// K Gaussian rules, each with an MLP as its consequent, and a learned engine in place of fuzzy AND.
#[derive(Module, Debug)]
pub struct Rfnn {
    antecedents: Antecedents,
    engine: Engine,
    consequents: Mlps,
}

/// A TSK network of two rules that scores a vector of memberships. All K rules share it.
#[derive(Module, Debug)]
struct Engine {
    antecedents: Antecedents,
    consequents: Mlps,
}

impl Rfnn {
    /// The rules' fuzzy sets.
    pub fn antecedents(&self) -> &Antecedents {
        &self.antecedents
    }

    /// `[rules, batch]`, before the softmax.
    fn scores(&self, inputs: Tensor<2>) -> Tensor<2> {
        let (memberships, Engine { antecedents, consequents }) =
            (self.antecedents.memberships(inputs), &self.engine);
        let [rules, batch, features] = memberships.dims();
        let memberships = memberships.reshape([rules * batch, features]);
        // ψ² is a Gaussian with twice ψ's exponent.
        let firing = ops::gaussian_sums(memberships.clone(), antecedents.centres(), antecedents.precisions());
        ops::blend(firing, consequents.forward(memberships)).reshape([rules, batch])
    }

    /// The logits or values.
    ///
    /// # Shapes
    /// `inputs`: `[batch, features]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// If the inputs have another number of features.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        ops::blend(self.scores(inputs.clone()), self.consequents.forward(inputs))
    }

    /// How strongly each rule fires for each of `inputs`, `[batch, features]`, and what it says.
    ///
    /// # Panics
    /// As [`forward`](Self::forward).
    pub fn explain(&self, inputs: Tensor<2>) -> Inference {
        Inference {
            firing: softmax(self.scores(inputs.clone()), 0).transpose(),
            consequents: self.consequents.forward(inputs).swap_dims(0, 1),
        }
    }
}
