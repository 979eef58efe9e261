//! The t-NN of Wang et al. (NeurIPS 2023): `⟨w, relu(W₃ * relu(W₂ * relu(W₁ * x)))⟩`, at any depth.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};

use super::stack;
use crate::draws::Draws;
use crate::error::check_count;
use crate::{Domain, Result, TLinear, TLinearConfig, Transform, Truncation};

const MAX_DEPTH: usize = 1000;
const MAX_OUTPUTS: usize = 100_000;

/// The settings of a [`TNet`].
#[derive(Clone, Debug)]
pub struct TNetConfig {
    /// The first layer. The others differ only in their input width, which is its output width.
    pub layer: TLinearConfig,
    /// The number of t-product layers; 3 by default.
    pub depth: usize,
    /// The number of logits; by default 1, for two classes.
    pub outputs: usize,
}

impl TNetConfig {
    /// Three full layers of `width` tubes on inputs of `inputs` tubes, and one logit.
    pub fn new(inputs: usize, width: usize, transform: &Transform) -> Self {
        Self { layer: TLinearConfig::new(inputs, width, transform), depth: 3, outputs: 1 }
    }

    /// Sets [`depth`](Self::depth).
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets [`outputs`](Self::outputs).
    pub fn with_outputs(self, outputs: usize) -> Self {
        Self { outputs, ..self }
    }

    /// Sets every layer's [`rank`](TLinearConfig::rank).
    pub fn with_rank(self, rank: impl Into<Option<usize>>) -> Self {
        Self { layer: self.layer.with_rank(rank), ..self }
    }

    /// Sets every layer's [`domain`](TLinearConfig::domain).
    pub fn with_domain(self, domain: Domain) -> Self {
        Self { layer: self.layer.with_domain(domain), ..self }
    }

    /// Sets every layer's [`start_scale`](TLinearConfig::start_scale).
    pub fn with_start_scale(self, start_scale: f64) -> Self {
        Self { layer: self.layer.with_start_scale(start_scale), ..self }
    }

    /// Sets the [`seed`](TLinearConfig::seed) of all starting weights.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { layer: self.layer.with_seed(seed), ..self }
    }

    /// Makes the network. The head starts uniform in `±1 / √(width · c)`.
    ///
    /// # Errors
    /// As [`TLinearConfig::init`], and if the depth is not in 1 to 1,000 or the outputs in 1 to 100,000.
    pub fn init(&self, device: &Device) -> Result<TNet> {
        check_count("the depth", self.depth, MAX_DEPTH)?;
        check_count("the number of outputs", self.outputs, MAX_OUTPUTS)?;
        let (width, c) = (self.layer.outputs, self.layer.transform.tube_len());
        let hidden = TLinearConfig { inputs: width, ..self.layer.clone() };
        let mut draws = Draws::new(self.layer.seed, device);
        let layers = (0..self.depth).map(|i| if i == 0 { &self.layer } else { &hidden }.draw(&mut draws));
        let layers = layers.collect::<Result<_>>()?;
        let head = draws.uniform([self.outputs, c, width], (width * c) as f64);
        Ok(TNet { layers, head: Param::from_tensor(head) })
    }
}

/// T-product layers, each followed by ReLU in the original domain, then a dot product per logit.
///
/// On the CPU backends, a network of up to six weights or factors runs as one kernel in each
/// direction, and a deeper one as a few.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use tproduct::{TNetConfig, Transform};
/// # let device = Device::default();
/// let net = TNetConfig::new(28, 28, &Transform::dct(28)?).with_rank(4).init(&device)?;
/// let images = Tensor::ones([50, 28, 28], &device); // the tubes are the pixel rows
/// assert_eq!(net.forward(images).dims(), [50, 1]);
/// # Ok::<(), tproduct::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct TNet {
    layers: Vec<TLinear>,
    /// `[outputs, c, width]`.
    head: Param<Tensor<3>>,
}

impl TNet {
    /// The logits of a batch of t-vectors.
    ///
    /// # Shapes
    /// `input`: `[batch, inputs, c]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// As Burn's own layers do, where [`try_forward`](Self::try_forward) gives an error.
    pub fn forward(&self, input: Tensor<3>) -> Tensor<2> {
        self.try_forward(input).unwrap_or_else(|error| panic!("{error}"))
    }

    /// [`forward`](Self::forward), with an error for an input of the wrong shape, type or device.
    pub fn try_forward(&self, input: Tensor<3>) -> Result<Tensor<2>> {
        self.layers[0].check_input(&input)?;
        let links = self.layers.iter().flat_map(|layer| layer.links(true)).collect();
        Ok(stack::network(input, links, self.head.val(), self.layers[0].transform()))
    }

    /// The t-product layers, the first applied first.
    pub fn layers(&self) -> &[TLinear] {
        &self.layers
    }

    /// The weights of the final dot products, of shape `[outputs, width, c]`. Differentiable.
    pub fn head(&self) -> Tensor<3> {
        self.head.val().transpose()
    }

    /// The same network for one loss, whose head passes on `factor` times its gradient. Under SGD that gives the head a
    /// rate of its own.
    pub fn with_head_gradient_times(&self, factor: f64) -> Self {
        let head = self.head.val();
        let fixed = head.clone().detach().set_require_grad(false);
        let same = (head - fixed.clone()) * factor + fixed;
        Self { layers: self.layers.clone(), head: Param::initialized(self.head.id, same) }
    }

    pub(super) fn stored_head(&self) -> Tensor<3> {
        self.head.val()
    }

    /// The network with every layer [compressed](TLinear::compress).
    ///
    /// # Errors
    /// If a weight is not finite or the truncation is out of a layer's range.
    pub fn compress(&self, truncation: Truncation) -> Result<Self> {
        let layers = self.layers.iter().map(|layer| layer.compress(truncation)).collect::<Result<_>>()?;
        Ok(Self { layers, head: Param::from_tensor(self.head.val().detach()) })
    }
}
