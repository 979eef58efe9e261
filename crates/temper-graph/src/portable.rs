//! A program in Burn's own operations, for any backend. Every value is flat, with the samples one after the other.

use std::f32::consts::FRAC_1_SQRT_2;

use burn::tensor::activation::{elu, leaky_relu, log_softmax, relu, sigmoid, silu, softmax};
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use temper_nets::ops::{ConvShape, channels_first, channels_last};

use crate::program::{Binary, Op, Program, Taps, Unary};

/// A program's constants on one device.
pub(crate) struct Uploaded(Vec<Constants>);

/// One node's.
struct Constants {
    floats: Vec<Tensor<1>>,
    sources: Option<Tensor<1, Int>>,
}

/// The sources and weights of `taps`, with as many for every place. What is added has the weight 0.
fn padded(taps: &Taps) -> (Vec<i32>, Vec<f32>) {
    let width = (0..taps.places()).map(|place| taps.of(place).len()).fold(1, usize::max);
    let places = (0..taps.places()).flat_map(|place| {
        let filler = (taps.of(place).first().map_or(0, |(source, _)| *source), 0.0);
        taps.of(place).iter().copied().chain(std::iter::repeat(filler)).take(width)
    });
    places.map(|(source, weight)| (source as i32, weight)).unzip()
}

impl Uploaded {
    pub fn new(program: &Program, device: &Device) -> Self {
        let floats = |all: &[&[f32]]| {
            let upload = |values: &&[f32]| Tensor::from_data(*values, (device, DType::F32));
            Constants { floats: all.iter().map(upload).collect(), sources: None }
        };
        let constants = |op: &Op| match op {
            Op::Constant(values) => floats(&[values]),
            Op::Conv { weight, bias, .. }
            | Op::Depthwise { weight, bias, .. }
            | Op::Linear { weight, bias } => floats(&[weight, bias]),
            Op::ScaleShift { scale, shift } => floats(&[scale, shift]),
            Op::Along { taps, .. } | Op::MaxAlong { taps, .. } => {
                let (sources, weights) = padded(taps);
                let sources = Tensor::from_data(TensorData::new(sources, [weights.len()]), device);
                Constants { sources: Some(sources), ..floats(&[&weights]) }
            }
            _ => floats(&[]),
        };
        Self(program.nodes.iter().map(|node| constants(&node.op)).collect())
    }

    /// `[samples, inputs]` to `[samples, outputs]`.
    pub fn forward(&self, program: &Program, inputs: Tensor<2>) -> Tensor<2> {
        let [samples, _] = inputs.dims();
        let mut values = vec![Some(inputs.flatten::<1>(0, 1))];
        for (index, (node, constants)) in program.nodes.iter().zip(&self.0).enumerate().skip(1) {
            let inputs = Vec::from_iter(node.inputs.iter().filter_map(|input| values[*input].clone()));
            for input in node.inputs.iter().filter(|input| program.last_readers[**input] == index) {
                values[*input] = None;
            }
            values.push(Some(constants.run(&node.op, inputs, samples)));
        }
        let output = values.pop().flatten().expect("nothing reads the output");
        let len = output.dims()[0] / samples;
        output.reshape([samples, len])
    }
}

/// `values` with these innermost sizes, and one axis for all that lies outside them.
fn viewed<const D: usize>(values: &Tensor<1>, inner: &[usize]) -> Tensor<D> {
    let outer = values.dims()[0] / inner.iter().product::<usize>();
    values
        .clone()
        .reshape(std::array::from_fn::<_, D, _>(|axis| if axis == 0 { outer } else { inner[axis - 1] }))
}

fn flat<const D: usize>(values: Tensor<D>) -> Tensor<1> {
    values.flatten(0, D - 1)
}

impl Constants {
    fn run(&self, op: &Op, inputs: Vec<Tensor<1>>, samples: usize) -> Tensor<1> {
        let row = |index: usize| self.floats[index].clone().unsqueeze::<2>();
        let Some(input) = inputs.first() else { return flat(row(0).repeat_dim(0, samples)) };
        match op {
            Op::Conv { shape, .. } => self.convolve(input, *shape, 1),
            Op::Depthwise { shape, .. } => self.convolve(input, *shape, shape.outputs),
            Op::Linear { weight, bias } => {
                let weight_matrix = viewed::<2>(&self.floats[0], &[bias.len()]);
                flat(viewed::<2>(input, &[weight.len() / bias.len()]).matmul(weight_matrix) + row(1))
            }
            &Op::MatMul { rows, depth, cols, is_right_transposed } => {
                let right = if is_right_transposed {
                    viewed::<3>(&inputs[1], &[cols, depth]).transpose()
                } else {
                    viewed(&inputs[1], &[depth, cols])
                };
                flat(viewed::<3>(input, &[rows, depth]).matmul(right))
            }
            Op::ScaleShift { scale, .. } => flat(viewed::<2>(input, &[scale.len()]) * row(0) + row(1)),
            Op::Unary(op) => unary(*op, input.clone()),
            Op::Binary(op) => binary(*op, input.clone(), inputs[1].clone()),
            &Op::Standardise { len, epsilon } => {
                let rows = viewed::<2>(input, &[len]);
                let centred = rows.clone() - rows.mean_dim(1);
                flat(centred.clone() / (centred.square().mean_dim(1) + epsilon).sqrt())
            }
            &Op::Softmax { len, is_log: false } => flat(softmax(viewed::<2>(input, &[len]), 1)),
            &Op::Softmax { len, is_log: true } => flat(log_softmax(viewed::<2>(input, &[len]), 1)),
            Op::Along { taps, inner } => self.along(input, taps, *inner),
            Op::MaxAlong { taps, inner } => flat(self.windows(input, taps, *inner).max_dim(2)),
            &Op::Swap { first, second, inner } => {
                flat(viewed::<4>(input, &[first, second, inner]).swap_dims(1, 2))
            }
            Op::Concat(runs) => flat(Tensor::cat(
                inputs.iter().zip(runs).map(|(input, run)| viewed::<2>(input, &[*run])).collect(),
                1,
            )),
            Op::Input | Op::Constant(_) => unreachable!("they have no inputs"),
        }
    }

    fn convolve(&self, input: &Tensor<1>, shape: ConvShape, groups: usize) -> Tensor<1> {
        let images = channels_first(viewed(input, &[shape.image[0], shape.image[1], shape.inputs]));
        let weight = viewed(&self.floats[0], &[shape.inputs / groups, shape.taps[0], shape.taps[1]]);
        let options = ConvOptions::new([shape.window.stride; 2], [shape.window.padding; 2], [1; 2], groups);
        flat(channels_last(conv2d(images, weight, Some(self.floats[1].clone()), options)))
    }

    fn along(&self, input: &Tensor<1>, taps: &Taps, inner: usize) -> Tensor<1> {
        let blocks = viewed::<3>(input, &[taps.sources, inner]);
        let weights = || viewed::<2>(&self.floats[0], &[self.floats[0].dims()[0] / taps.places()]);
        if let Some(run) = taps.run() {
            flat(blocks.narrow(1, run.start, run.len()))
        } else if let Some(weight) = taps.common_weight() {
            flat(blocks.sum_dim(1) * weight)
        } else if taps.sources == 1 {
            flat(blocks * weights().sum_dim(1).unsqueeze_dim(0))
        } else {
            flat((self.windows(input, taps, inner) * weights().unsqueeze_dims::<4>(&[0, 3])).sum_dim(2))
        }
    }

    /// Each place's sources: `[outer, places, taps, inner]`.
    fn windows(&self, input: &Tensor<1>, taps: &Taps, inner: usize) -> Tensor<4> {
        let sources = self.sources.clone().expect("`Uploaded::new` gives taps their sources");
        let width = sources.dims()[0] / taps.places();
        viewed(
            &flat(viewed::<3>(input, &[taps.sources, inner]).select(1, sources)),
            &[taps.places(), width, inner],
        )
    }
}

fn unary(op: Unary, x: Tensor<1>) -> Tensor<1> {
    match op {
        Unary::RELU => relu(x),
        // A shader cannot spell infinity.
        Unary::Clip { low, high } => x.clamp_min(low.max(f32::MIN)).clamp_max(high.min(f32::MAX)),
        Unary::LeakyRelu(leak) => leaky_relu(x, f64::from(leak)),
        Unary::Elu(alpha) => elu(x, f64::from(alpha)),
        Unary::Sigmoid => sigmoid(x),
        Unary::Silu => silu(x),
        Unary::HardSwish => (x.clone() / 6.0 + 0.5).clamp(0.0, 1.0) * x,
        Unary::Tanh => sigmoid(x * 2.0) * 2.0 - 1.0,
        Unary::Erf => x.erf(),
        // Burn's own has the slope of the approximation by tanh on some backends.
        Unary::Gelu => ((x.clone() * FRAC_1_SQRT_2).erf() + 1.0) * x * 0.5,
        Unary::Softplus => (x.clone() + x.clone().abs()) / 2.0 + (-x.abs()).exp().log1p(),
        Unary::Exp => x.exp(),
        Unary::Log => x.log(),
        Unary::Sin => x.sin(),
        Unary::Power(0.5) => x.sqrt(),
        Unary::Power(power) if power.fract() == 0.0 => x.powi_scalar(power as i32),
        Unary::Power(power) => x.powf_scalar(power),
        Unary::Floor => x.floor(),
        Unary::Round => x.round(),
    }
}

fn binary(op: Binary, first: Tensor<1>, second: Tensor<1>) -> Tensor<1> {
    match op {
        Binary::Add => first + second,
        Binary::Sub => first - second,
        Binary::Mul => first * second,
        Binary::Div => first / second,
        Binary::Max => first.clone().mask_where(first.lower(second.clone()), second),
        Binary::Less => first.lower(second).float().cast(DType::F32),
        Binary::Equal => first.equal(second).float().cast(DType::F32),
        Binary::Keep => first.mask_fill(second.equal_elem(0.0), 0.0),
    }
}
