//! Linear layers, alone or with all that follows them in one operation. A small network's step is
//! mostly the cost of starting operations.

use burn::nn::{BatchNorm, Dropout, Linear};
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Distribution, Tensor, TensorData};
use temper_kernels::gemm::Matrices;
use temper_kernels::math::{add_rows, random_bits};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, product};

use super::batch_norm_relu;
use super::norm::{standardization, statistics};

/// What `layer.forward` gives, in the precision of the layer's weights.
///
/// # Shapes
/// `inputs`: `[batch, inputs]`. Output: `[batch, outputs]`.
///
/// # Panics
/// If the layer has another number of inputs.
pub fn linear(layer: &Linear, inputs: Tensor<2>) -> Tensor<2> {
    let weight = layer.weight.val();
    match &layer.bias {
        Some(bias) if on_host(&inputs) && on_host(&weight) => apply(
            Layer { isa: Isa::current(), finish: None },
            [Input::from(inputs), weight.into(), bias.val().into()],
        ),
        _ => layer.forward(inputs.cast(weight.dtype())),
    }
}

/// A hidden layer: linear, batch norm if there is one, ReLU and dropout.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    /// The weights.
    pub linear: &'a Linear,
    /// The batch norm.
    pub norm: Option<&'a BatchNorm>,
    /// The dropout.
    pub dropout: &'a Dropout,
}

impl Dense<'_> {
    /// What the layers give one after the other.
    ///
    /// # Shapes
    /// `inputs`: `[batch, inputs]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// If the layer has another number of inputs.
    pub fn forward(self, inputs: Tensor<2>) -> Tensor<2> {
        let weight = self.linear.weight.val();
        let Some(bias) = self.linear.bias.as_ref().filter(|_| on_host(&inputs) && on_host(&weight)) else {
            let sums = linear(self.linear, inputs);
            return self.dropout.forward(
                self.norm.map_or_else(|| relu(sums.clone()), |norm| batch_norm_relu(norm, sums.clone())),
            );
        };
        let autodiff = inputs.is_autodiff() || weight.is_autodiff();
        let drops = autodiff && self.dropout.training.is_enabled() && self.dropout.prob > 0.0;
        let finish = Finish {
            norm: self.norm.map(|norm| (norm.clone(), autodiff && norm.training.is_enabled())),
            dropout: drops.then(|| (self.dropout.prob, seed(&inputs.device()))),
        };
        let affine = self.norm.into_iter().flat_map(|norm| [norm.gamma.val().into(), norm.beta.val().into()]);
        let tensors = [Input::from(inputs), weight.into(), bias.val().into()].into_iter().chain(affine);
        apply(Layer { isa: Isa::current(), finish: Some(finish) }, tensors)
    }
}

/// From Burn's generator, so that seeding the device fixes the masks.
pub(super) fn seed(device: &Device) -> [u32; 2] {
    let device = device.clone().without_autodiff();
    let draws = HostTensor::new(Tensor::<1>::random([2], Distribution::Default, (&device, DType::F32)));
    [draws[0].to_bits(), draws[1].to_bits()]
}

struct Layer {
    isa: Isa,
    finish: Option<Finish>,
}

/// What follows the linear map in a hidden layer.
struct Finish {
    /// With whether it is in training.
    norm: Option<(BatchNorm, bool)>,
    /// The share to drop, and the mask's seed.
    dropout: Option<(f64, [u32; 2])>,
}

struct Saved {
    inputs: Vec<HostTensor>,
    /// What ReLU and dropout together multiplied each value by.
    gates: Option<Buffer>,
    /// The standardised sums, and one over each unit's standard deviation.
    standardized: Option<(Buffer, Vec<f32>)>,
}

impl Kernel for Layer {
    type Saved = Saved;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Saved) {
        let ([rows, width], units) = (inputs[0].dims(), inputs[2].len());
        let mut sums = product(Matrices::one(&inputs[0], width), Matrices::one(&inputs[1], units));
        let (mut gates, mut standardized) = (None, None);
        self.isa.vectorize(
            #[inline(always)]
            || {
                for row in sums.chunks_exact_mut(units) {
                    add_rows(row, &inputs[2]);
                }
                let Some(Finish { norm, dropout }) = &self.finish else { return };
                if let Some((norm, training)) = norm {
                    let [mean, precision] =
                        standardization(norm, training.then(|| statistics(self.isa, &sums, units)));
                    let kept = normalize(&mut sums, [&mean, &precision, &inputs[3], &inputs[4]]);
                    standardized = Some((kept, precision));
                }
                gates = Some(gate(&mut sums, *dropout));
            },
        );
        (sums.into_data([rows, units]), Saved { inputs, gates, standardized })
    }

    fn backward(&self, saved: &Saved, gradient: HostTensor, wanted: &[bool]) -> Vec<Option<TensorData>> {
        let Saved { inputs, gates, standardized } = saved;
        let ([rows, width], units) = (inputs[0].dims(), inputs[2].len());
        let (mut of_sums, mut of_bias, mut of_affine) =
            (Buffer::dirty(gradient.len()), vec![0.0; units], Vec::new());
        of_sums.copy_from_slice(&gradient);
        self.isa.vectorize(
            #[inline(always)]
            || {
                for (value, gate) in of_sums.iter_mut().zip(gates.as_deref().unwrap_or_default()) {
                    *value *= gate;
                }
                let training = matches!(self.finish, Some(Finish { norm: Some((_, true)), .. }));
                if let Some((standardized, precision)) = standardized {
                    of_affine =
                        normalize_back(&mut of_sums, standardized, precision, &inputs[3], training).into();
                }
                // The batch's mean cancels a bias. Summing would leave rounding errors, which Adam magnifies.
                if !training {
                    add_rows(&mut of_bias, &of_sums);
                }
            },
        );
        let [x, weight, of_sums] = [(&*inputs[0], width), (&*inputs[1], units), (&*of_sums, units)]
            .map(|(values, cols)| Matrices::one(values, cols));
        let of_matrices = [
            wanted[0].then(|| product(of_sums, weight.t()).into_data([rows, width])),
            wanted[1].then(|| product(x.t(), of_sums).into_data([width, units])),
        ];
        let of_vectors = [of_bias].into_iter().chain(of_affine).zip(&wanted[2..]);
        of_matrices
            .into_iter()
            .chain(of_vectors.map(|(values, wanted)| wanted.then(|| TensorData::new(values, [units]))))
            .collect()
    }
}

/// Applies batch norm in place, and returns the values before `gamma` and `beta`.
#[inline(always)]
fn normalize(sums: &mut [f32], [mean, precision, gamma, beta]: [&[f32]; 4]) -> Buffer {
    let (mut standardized, units) = (Buffer::dirty(sums.len()), mean.len());
    let (precision, gamma, beta) = (&precision[..units], &gamma[..units], &beta[..units]);
    for (sums, kept) in sums.chunks_exact_mut(units).zip(standardized.chunks_exact_mut(units)) {
        for unit in 0..units {
            kept[unit] = (sums[unit] - mean[unit]) * precision[unit];
            sums[unit] = kept[unit] * gamma[unit] + beta[unit];
        }
    }
    standardized
}

/// Takes `gradient` back through batch norm in place, and returns those of `gamma` and `beta`.
#[inline(always)]
fn normalize_back(
    gradient: &mut [f32],
    standardized: &[f32],
    precision: &[f32],
    gamma: &[f32],
    training: bool,
) -> [Vec<f32>; 2] {
    let units = precision.len();
    let (mut of_gamma, mut of_beta, gamma) = (vec![0.0; units], vec![0.0; units], &gamma[..units]);
    for (gradient, kept) in gradient.chunks_exact(units).zip(standardized.chunks_exact(units)) {
        for unit in 0..units {
            of_gamma[unit] += gradient[unit] * kept[unit];
            of_beta[unit] += gradient[unit];
        }
    }
    // In training, every value also moves the mean and the variance.
    let share = if training { units as f32 / gradient.len() as f32 } else { 0.0 };
    for (gradient, kept) in gradient.chunks_exact_mut(units).zip(standardized.chunks_exact(units)) {
        for unit in 0..units {
            let indirect = share * (of_beta[unit] + kept[unit] * of_gamma[unit]);
            gradient[unit] = gamma[unit] * precision[unit] * (gradient[unit] - indirect);
        }
    }
    [of_gamma, of_beta]
}

/// Applies ReLU and dropout in place, and returns the factors. NaN passes, so that divergence shows.
#[inline(always)]
fn gate(values: &mut [f32], dropout: Option<(f64, [u32; 2])>) -> Buffer {
    let (share, seed) = dropout.unwrap_or_default();
    let (mut gates, threshold, scale) =
        (Buffer::dirty(values.len()), (share * 2f64.powi(32)) as u32, (1.0 - share).recip() as f32);
    for (index, (value, gate)) in values.iter_mut().zip(gates.iter_mut()).enumerate() {
        let dropped = threshold > 0 && random_bits(seed, index as u32) < threshold;
        *gate = if dropped | (*value <= 0.0) { 0.0 } else { scale };
        *value *= *gate;
    }
    gates
}
