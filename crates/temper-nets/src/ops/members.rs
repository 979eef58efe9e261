//! One layer of several networks at once, each on its own rows.

use burn::nn::Dropout;
use burn::tensor::activation::silu;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::gemm::{Matrices, MatricesMut, Product};
use temper_kernels::math::{add_rows, dot, exp, random_bits};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, threads};

use super::dense::seed;

/// A linear layer of each of several members.
#[derive(Clone, Debug)]
pub struct MemberLayer<'a> {
    /// `[members, inputs, outputs]`.
    pub weight: Tensor<3>,
    /// `[members, 1, outputs]`.
    pub bias: Tensor<3>,
    /// `[members, 1, inputs]`: what the inputs are multiplied by first.
    pub scale: Option<Tensor<3>>,
    /// For a hidden layer, the dropout that follows its SiLU.
    pub hidden: Option<&'a Dropout>,
}

impl MemberLayer<'_> {
    /// Each member's outputs for its own rows.
    ///
    /// # Shapes
    /// `inputs`: `[members, rows, inputs]`. Output: `[members, rows, outputs]`.
    ///
    /// # Panics
    /// If the shapes disagree.
    pub fn forward(self, inputs: Tensor<3>) -> Tensor<3> {
        let Self { weight, bias, scale, hidden } = self;
        let [members, rows, width] = inputs.dims();
        let units = weight.dims()[2];
        let fits = weight.dims() == [members, width, units]
            && bias.dims() == [members, 1, units]
            && scale.as_ref().is_none_or(|scale| scale.dims() == [members, 1, width]);
        assert!(fits, "the inputs and the members' layer differ in shape");
        if !on_host(&inputs) || !on_host(&weight) {
            let sums = scale.into_iter().fold(inputs, Tensor::mul).matmul(weight) + bias;
            return hidden.map_or(sums.clone(), |dropout| dropout.forward(silu(sums)));
        }
        let autodiff = inputs.is_autodiff() || weight.is_autodiff();
        let mask = |dropout: &Dropout| {
            let drops = autodiff && dropout.training.is_enabled() && dropout.prob > 0.0;
            if drops { Mask { share: dropout.prob, seed: seed(&inputs.device()) } } else { Mask::default() }
        };
        let kernel = Layer { isa: Isa::current(), members, rows, width, units, hidden: hidden.map(mask) };
        apply(kernel, [inputs, weight, bias].into_iter().chain(scale).map(Input::from))
    }
}

#[derive(Clone, Copy, Default)]
struct Mask {
    share: f64,
    seed: [u32; 2],
}

struct Layer {
    isa: Isa,
    members: usize,
    rows: usize,
    width: usize,
    units: usize,
    hidden: Option<Mask>,
}

struct Saved {
    /// The rows, the weights, the biases and perhaps the scales.
    inputs: Vec<HostTensor>,
    /// The slope of SiLU and dropout together at each sum.
    slopes: Buffer,
}

/// One member's gradients.
struct Gradients<'a> {
    of_rows: &'a mut [f32],
    of_weight: &'a mut [f32],
    of_bias: &'a mut [f32],
    of_scale: &'a mut [f32],
}

impl Layer {
    /// Number `member`'s part of `values`.
    fn part<'a>(&self, values: &'a [f32], member: usize) -> &'a [f32] {
        let len = values.len() / self.members;
        &values[member * len..][..len]
    }

    /// Each member's part of `values`. If it is empty, so are they.
    fn parts<'a>(&self, values: &'a mut [f32]) -> impl Iterator<Item = &'a mut [f32]> + use<'a> {
        let len = values.len() / self.members;
        threads::pieces(values, std::iter::repeat_n(len, self.members))
    }

    fn multiply(&self, target: &mut [f32], a: Matrices<'_>, b: Matrices<'_>) {
        Product::new(MatricesMut::one(target, b.dims()[2]), a, b).compute(self.isa);
    }

    #[inline(always)]
    fn forward_member(&self, inputs: &[HostTensor], member: usize, sums: &mut [f32], slopes: &mut [f32]) {
        let rows = self.part(&inputs[0], member);
        let scaled = inputs.get(3).map(|scale| {
            let mut scaled = Buffer::dirty(rows.len());
            scaled.copy_from_slice(rows);
            scale_rows(&mut scaled, self.part(scale, member));
            scaled
        });
        let weight = Matrices::one(self.part(&inputs[1], member), self.units);
        self.multiply(sums, Matrices::one(scaled.as_deref().unwrap_or(rows), self.width), weight);
        for row in sums.chunks_exact_mut(self.units) {
            add_rows(row, self.part(&inputs[2], member));
        }
        if let Some(mask) = self.hidden {
            activate(sums, slopes, mask, (member * sums.len()) as u32);
        }
    }

    #[inline(always)]
    fn backward_member(&self, saved: &Saved, gradient: &[f32], member: usize, gradients: Gradients<'_>) {
        let Gradients { of_rows, of_weight, of_bias, of_scale } = gradients;
        let mut of_sums = Buffer::dirty(self.rows * self.units);
        of_sums.copy_from_slice(self.part(gradient, member));
        for (value, slope) in of_sums.iter_mut().zip(self.part(&saved.slopes, member)) {
            *value *= slope;
        }
        add_rows(of_bias, &of_sums);
        let of_sums = Matrices::one(&of_sums, self.units);
        let weight = self.part(&saved.inputs[1], member);
        self.multiply(of_weight, Matrices::one(self.part(&saved.inputs[0], member), self.width).t(), of_sums);
        if !of_rows.is_empty() {
            self.multiply(of_rows, of_sums, Matrices::one(weight, self.units).t());
        }
        let Some(scale) = saved.inputs.get(3) else { return };
        // So far the gradient is that of `scale · weight`, which gives both without another product.
        let scale = self.part(scale, member);
        for (input, row) in of_weight.chunks_exact_mut(self.units).enumerate() {
            of_scale[input] = dot(row, &weight[input * self.units..][..self.units]);
            row.iter_mut().for_each(|value| *value *= scale[input]);
        }
        scale_rows(of_rows, scale);
    }
}

impl Kernel for Layer {
    type Saved = Saved;

    fn forward(&self, inputs: Vec<HostTensor>, wanted: &[bool]) -> (TensorData, Saved) {
        let mut sums = Buffer::dirty(self.members * self.rows * self.units);
        let keeps_slopes = self.hidden.is_some() && wanted.contains(&true);
        let mut slopes = Buffer::dirty(if keeps_slopes { sums.len() } else { 0 });
        let parts = self.parts(&mut sums).zip(self.parts(&mut slopes));
        threads::for_each(parts.enumerate(), |(member, (sums, slopes))| {
            self.isa.vectorize(
                #[inline(always)]
                || self.forward_member(&inputs, member, sums, slopes),
            );
        });
        (sums.into_data([self.members, self.rows, self.units]), Saved { inputs, slopes })
    }

    fn backward(&self, saved: &Saved, gradient: HostTensor, wanted: &[bool]) -> Vec<Option<TensorData>> {
        let Self { members, rows, width, units, .. } = *self;
        let mut of_rows = Buffer::dirty(if wanted[0] { members * rows * width } else { 0 });
        let mut of_weight = Buffer::dirty(members * width * units);
        let mut of_bias = Buffer::zeroed(members * units);
        let mut of_scale = Buffer::dirty(members * width);
        let of_matrices = self.parts(&mut of_rows).zip(self.parts(&mut of_weight));
        let of_vectors = self.parts(&mut of_bias).zip(self.parts(&mut of_scale));
        let parts = of_matrices.zip(of_vectors).map(|((of_rows, of_weight), (of_bias, of_scale))| {
            Gradients { of_rows, of_weight, of_bias, of_scale }
        });
        threads::for_each(parts.enumerate(), |(member, gradients)| {
            self.isa.vectorize(
                #[inline(always)]
                || self.backward_member(saved, &gradient, member, gradients),
            );
        });
        let all = [of_rows, of_weight, of_bias, of_scale].into_iter().zip(&saved.inputs).zip(wanted);
        all.map(|((values, input), wanted)| wanted.then(|| values.into_data(input.dims::<3>()))).collect()
    }
}

#[inline(always)]
fn scale_rows(rows: &mut [f32], scale: &[f32]) {
    for row in rows.chunks_exact_mut(scale.len()) {
        for (value, factor) in row.iter_mut().zip(scale) {
            *value *= factor;
        }
    }
}

/// Applies SiLU and dropout in place, and fills `slopes` unless it is empty. `first` numbers the first value.
#[inline(always)]
fn activate(values: &mut [f32], slopes: &mut [f32], mask: Mask, first: u32) {
    /// Beyond this the gate is closed anyway, and would only breed subnormal numbers.
    const CLOSED: f32 = 30.0;
    #[inline(always)]
    fn gate(value: f32) -> f32 {
        1.0 / (1.0 + exp(if -value > CLOSED { CLOSED } else { -value }))
    }
    if slopes.is_empty() && mask.share == 0.0 {
        return values.iter_mut().for_each(|value| *value *= gate(*value));
    }
    let mut unwanted = Buffer::dirty(values.len() - slopes.len());
    let slopes = if slopes.is_empty() { &mut unwanted } else { slopes };
    let threshold = (mask.share * 2f64.powi(32)) as u32;
    let boost = (1.0 - mask.share).recip() as f32;
    for (index, (value, slope)) in values.iter_mut().zip(slopes).enumerate() {
        let is_dropped = random_bits(mask.seed, first.wrapping_add(index as u32)) < threshold;
        let open = gate(*value);
        let factor = if is_dropped { 0.0 } else { boost * open };
        *slope = factor * (1.0 + *value * (1.0 - open));
        *value *= factor;
    }
}
