//! The t-product layer `y = W * x`, in full or with `W = A * B` of low tubal rank.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use temper_kernels::require_positive;

use super::small_factors;
use super::stack::{self, Link};
use crate::algebra::{SliceSvd, nuclear_norm_of_slices};
use crate::draws::Draws;
use crate::error::{check_alike, check_count, check_finite};
use crate::transform::Direction;
use crate::{Error, Result, Spectrum, Transform, Truncation};

/// The most values in one parameter tensor (8 GiB of `f32`).
const MAX_PARAMETER_SIZE: usize = 1 << 31;

/// Where a layer keeps its weights, and so where the optimiser steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Domain {
    /// As tubes, transformed at every pass. This is what the formulas mean.
    #[default]
    Original,
    /// As transformed slices, which is faster. Under an orthonormal transform SGD takes the very
    /// same steps. Adam does not, because it scales each coordinate.
    Transformed,
}

/// The settings of a [`TLinear`].
#[derive(Clone, Debug)]
pub struct TLinearConfig {
    /// Tubes in an input.
    pub inputs: usize,
    /// Tubes in an output.
    pub outputs: usize,
    /// The transform, which also fixes the tube length.
    pub transform: Transform,
    /// The tubal rank of the factorisation, or `None` (the default) for a full weight.
    pub rank: Option<usize>,
    /// Where the weights are kept.
    pub domain: Domain,
    /// Seeds starting weights that are the same on every backend. By default Burn's generator draws them.
    pub seed: Option<u64>,
    /// The starting weights as a multiple of the usual ones; 1 by default.
    pub start_scale: f64,
}

impl TLinearConfig {
    /// A full layer from `inputs` to `outputs` tubes.
    pub fn new(inputs: usize, outputs: usize, transform: &Transform) -> Self {
        Self {
            inputs,
            outputs,
            transform: transform.clone(),
            rank: None,
            domain: Domain::default(),
            seed: None,
            start_scale: 1.0,
        }
    }

    /// Sets [`rank`](Self::rank).
    pub fn with_rank(self, rank: impl Into<Option<usize>>) -> Self {
        Self { rank: rank.into(), ..self }
    }

    /// Sets [`domain`](Self::domain).
    pub fn with_domain(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    /// Sets [`start_scale`](Self::start_scale).
    pub fn with_start_scale(self, start_scale: f64) -> Self {
        Self { start_scale, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Makes the layer. Each weight or factor starts uniform in `±1 / √fan-in`, where the fan-in is
    /// its input width, times `‖M‖²_F / c` (1 if `M` is orthonormal, `c` for Fourier).
    ///
    /// # Errors
    /// If a width, the rank or the scale is not above 0, or a parameter would have more than 2³¹ values.
    pub fn init(&self, device: &Device) -> Result<TLinear> {
        self.draw(&mut Draws::new(self.seed, device))
    }

    pub(super) fn draw(&self, draws: &mut Draws) -> Result<TLinear> {
        let (transform, c) = (&self.transform, self.transform.tube_len());
        require_positive("the scale of the starting weights", self.start_scale)?;
        let named = [
            ("the input width", Some(self.inputs)),
            ("the tubal rank", self.rank),
            ("the output width", Some(self.outputs)),
        ];
        let mut widths: Vec<usize> = Vec::new();
        for (name, width) in named.into_iter().filter_map(|(name, width)| Some((name, width?))) {
            check_count(name, width, MAX_PARAMETER_SIZE / c / widths.last().unwrap_or(&1))?;
            widths.push(width);
        }
        let factors = widths.windows(2).map(|pair| {
            let tubes = draws.uniform(
                [c, pair[0], pair[1]],
                pair[0] as f64 * transform.energy_gain() / self.start_scale.powi(2),
            );
            if self.domain == Domain::Original {
                tubes
            } else {
                transform.across_slices(tubes, Direction::Forward)
            }
        });
        Ok(TLinear::from_stored(factors, self.domain, transform))
    }
}

/// A linear layer on t-vectors, without bias: `y = W * x`, with `W` of shape `[outputs, inputs, c]`.
///
/// With a tubal rank `r` it trains the factors of `W = A * B`, of shapes `[outputs, r, c]` and
/// `[r, inputs, c]`. A saved record holds the weights, not the transform: load it into a layer made
/// from the same config.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use tproduct::{TLinearConfig, Transform};
/// # let device = Device::default();
/// let layer = TLinearConfig::new(28, 64, &Transform::dct(28)?).with_rank(4).init(&device)?;
/// assert_eq!(layer.forward(Tensor::ones([10, 28, 28], &device)).dims(), [10, 64, 28]);
/// # Ok::<(), tproduct::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct TLinear {
    factors: Factors,
    #[module(skip)]
    transform: Transform,
}

/// Each is `[c, its inputs, its outputs]`, in the order of application. The variant's name is part
/// of a record's keys, so weights cannot be loaded into the wrong domain.
#[derive(Module, Debug)]
enum Factors {
    Original(Vec<Param<Tensor<3>>>),
    Transformed(Vec<Param<Tensor<3>>>),
}

impl TLinear {
    fn from_stored(
        factors: impl IntoIterator<Item = Tensor<3>>,
        domain: Domain,
        transform: &Transform,
    ) -> Self {
        let params = factors.into_iter().map(|factor| Param::from_tensor(factor.detach())).collect();
        let factors =
            if domain == Domain::Original { Factors::Original(params) } else { Factors::Transformed(params) };
        Self { factors, transform: transform.clone() }
    }

    fn from_slices(
        factors: impl IntoIterator<Item = Tensor<3>>,
        domain: Domain,
        transform: &Transform,
    ) -> Self {
        let stored = |slices| {
            if domain == Domain::Original {
                transform.across_slices(slices, Direction::Inverse)
            } else {
                slices
            }
        };
        Self::from_stored(factors.into_iter().map(stored), domain, transform)
    }

    /// A full layer with the given weight.
    ///
    /// # Shapes
    /// `weight`: `[outputs, inputs, c]`.
    ///
    /// # Errors
    /// If `weight` is empty or not finite, or its tubes have another length than the transform's.
    pub fn from_weight(weight: Tensor<3>, transform: &Transform, domain: Domain) -> Result<Self> {
        transform.check_tubes("the weight", &weight)?;
        check_finite("the weight", &weight)?;
        Ok(Self::from_slices([transform.slices_of(weight.swap_dims(0, 1))], domain, transform))
    }

    /// Applies the layer to a batch of t-vectors.
    ///
    /// # Shapes
    /// `input`: `[batch, inputs, c]`. Output: `[batch, outputs, c]`.
    ///
    /// # Panics
    /// As Burn's own layers do, where [`try_forward`](Self::try_forward) gives an error.
    pub fn forward(&self, input: Tensor<3>) -> Tensor<3> {
        self.try_forward(input).unwrap_or_else(|error| panic!("{error}"))
    }

    /// [`forward`](Self::forward), with an error for an input of the wrong shape, type or device.
    pub fn try_forward(&self, input: Tensor<3>) -> Result<Tensor<3>> {
        self.check_input(&input)?;
        Ok(stack::layers(input, self.links(false), &self.transform))
    }

    pub(super) fn check_input(&self, input: &Tensor<3>) -> Result<()> {
        let first = self.stored()[0].val();
        self.transform.check_tubes("the input", input)?;
        if input.dims()[1] != first.dims()[1] {
            let need = format!("the layer takes [batch, {}, {}]", first.dims()[1], self.transform.tube_len());
            return Err(Error::shape("the input", &input.dims(), need));
        }
        check_alike(input, &first)
    }

    /// The layer's products in order, the last of them followed by ReLU if `relu`.
    pub(super) fn links(&self, relu: bool) -> Vec<Link> {
        if self.is_cheaper_whole() {
            return vec![Link { slices: self.slices(), relu }];
        }
        let last = self.stored().len() - 1;
        self.factor_slices().enumerate().map(|(i, slices)| Link { slices, relu: relu && i == last }).collect()
    }

    /// Whether multiplying the factors first takes less arithmetic. The actual batch has no say, so that it cannot
    /// change the result for a sample.
    fn is_cheaper_whole(&self) -> bool {
        const USUAL_BATCH: usize = 50;
        let [inputs, outputs] = self.widths();
        self.rank().is_some_and(|rank| {
            (USUAL_BATCH + rank) * inputs * outputs < USUAL_BATCH * rank * (inputs + outputs)
        })
    }

    pub(super) fn stored(&self) -> &[Param<Tensor<3>>] {
        let (Factors::Original(factors) | Factors::Transformed(factors)) = &self.factors;
        factors
    }

    fn factor_slices(&self) -> impl Iterator<Item = Tensor<3>> {
        self.stored().iter().map(|factor| match self.domain() {
            Domain::Original => small_factors::slices(vec![factor.val()], &self.transform)
                .unwrap_or_else(|| self.transform.across_slices(factor.val(), Direction::Forward)),
            Domain::Transformed => factor.val(),
        })
    }

    /// `[c, inputs, outputs]`: the transposed transformed slices of `W`.
    fn slices(&self) -> Tensor<3> {
        let factors = self.stored().iter().map(Param::val);
        if self.domain() == Domain::Original
            && let Some(slices) = small_factors::slices(factors.collect(), &self.transform)
        {
            return slices;
        }
        let product =
            self.factor_slices().reduce(|left, right| self.transform.layout().multiply(left, right));
        product.expect("a layer has at least one factor")
    }

    /// The tubes in an input and in an output.
    pub fn widths(&self) -> [usize; 2] {
        let factors = self.stored();
        [factors[0].val().dims()[1], factors[factors.len() - 1].val().dims()[2]]
    }

    /// The layer's transform.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// Where the layer keeps its weights.
    pub fn domain(&self) -> Domain {
        if matches!(self.factors, Factors::Original(_)) { Domain::Original } else { Domain::Transformed }
    }

    /// The tubal rank of the factorisation, or `None` for a full layer.
    pub fn rank(&self) -> Option<usize> {
        self.stored().get(1).map(|second| second.val().dims()[1])
    }

    /// `W`, of shape `[outputs, inputs, c]`, in the original domain. Differentiable.
    pub fn weight(&self) -> Tensor<3> {
        self.transform.tensor_of(self.slices()).swap_dims(0, 1)
    }

    /// `‖W‖²_F`, of shape `[1]`. Differentiable.
    pub fn squared_norm(&self) -> Tensor<1> {
        let values = match (self.stored(), self.domain()) {
            ([weight], Domain::Original) => weight.val(),
            _ if self.transform.is_orthonormal() => self.slices(),
            _ => self.weight(),
        };
        values.square().sum_dim(2).sum()
    }

    /// The [`nuclear_norm`](crate::nuclear_norm) of `W`, of shape `[1]`, to add to a loss.
    ///
    /// # Errors
    /// If a weight is not finite. A GPU is not made to wait for that check, and gives NaN instead.
    pub fn nuclear_norm(&self) -> Result<Tensor<1>> {
        let slices = self.slices();
        if temper_kernels::is_cpu(&slices.device()) {
            check_finite("the weight", &slices)?;
        }
        nuclear_norm_of_slices(slices, &self.transform)
    }

    /// The singular values of `W`, for its ranks and norms.
    ///
    /// # Errors
    /// If a weight is not finite. So for the next.
    pub fn spectrum(&self) -> Result<Spectrum> {
        Spectrum::of_slices(&self.valid().slices(), &self.transform)
    }

    /// The low-rank layer nearest to this one, by a truncated t-SVD of `W`. Its two factors share
    /// the singular values evenly, and are new parameters that can be trained on.
    pub fn compress(&self, truncation: Truncation) -> Result<Self> {
        let truncation = if truncation == Truncation::Full { Truncation::Thin } else { truncation };
        let svd = SliceSvd::new(&self.slices().detach(), &self.transform, truncation)?;
        let roots = svd.map_values(|_, value| value.sqrt());
        let factors = [svd.u * roots.clone(), self.transform.layout().adjoint(svd.v * roots)];
        Ok(Self::from_slices(factors, self.domain(), &self.transform))
    }
}
