//! Linear layers, alone or with all that follows them in one operation. A small network's step is
//! mostly the cost of starting operations.

use burn::nn::{BatchNorm, Dropout, Linear};
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Distribution, Tensor, TensorData};
use temper_kernels::gemm::Matrices;
use temper_kernels::math::add_rows;
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, product, threads};

use super::batch_norm_relu;
use super::epilogue::{Scaling, column_sums, gate, gated};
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
        let mut saved = Saved { inputs, gates: None, standardized: None };
        let bias = &*saved.inputs[2];
        threads::for_each(sums.chunks_mut(threads::row_chunk(rows * units, units)), |sums| {
            self.isa.vectorize(
                #[inline(always)]
                || sums.chunks_exact_mut(units).for_each(|row| add_rows(row, bias)),
            );
        });
        if let Some(Finish { norm, dropout }) = &self.finish {
            if let Some((norm, training)) = norm {
                let [mean, precision] =
                    standardization(norm, training.then(|| statistics(self.isa, &sums, units)));
                let scaling = Scaling { precision: &precision, gamma: &saved.inputs[3] };
                let kept = scaling.normalize(self.isa, &mut sums, &mean, &saved.inputs[4]);
                saved.standardized = Some((kept, precision));
            }
            saved.gates = Some(gate(self.isa, &mut sums, *dropout));
        }
        (sums.into_data([rows, units]), saved)
    }

    fn backward(&self, saved: &Saved, gradient: HostTensor, wanted: &[bool]) -> Vec<Option<TensorData>> {
        let Saved { inputs, gates, standardized } = saved;
        let ([rows, width], units) = (inputs[0].dims(), inputs[2].len());
        let training = matches!(self.finish, Some(Finish { norm: Some((_, true)), .. }));
        let mut of_sums = gated(self.isa, &gradient, gates.as_deref());
        let of_affine = standardized.iter().flat_map(|(standardized, precision)| {
            Scaling { precision, gamma: &inputs[3] }.normalize_back(
                self.isa,
                &mut of_sums,
                standardized,
                training,
            )
        });
        let of_affine = Vec::from_iter(of_affine);
        // The batch's mean cancels a bias. Summing would leave rounding errors, which Adam magnifies.
        let of_bias = if training { vec![0.0; units] } else { column_sums(self.isa, &of_sums, units) };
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
