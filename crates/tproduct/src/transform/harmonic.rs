//! The DCT and the real Fourier transform, each as one FFT between a shuffle and a scaling.
//!
//! With `V = FFT(x[order])`, output `r` is `Re(weight[r] · V[frequency[r]])`. For the DCT this is
//! Makhoul's algorithm. The rows of both transforms are orthogonal, so the inverse is the
//! transposed map with each weight divided by its row's squared norm.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use burn::tensor::{IndexingUpdateOp, Int, Tensor, TensorData};
use rustfft::num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};
use temper_kernels::{Buffer, HostTensor, Kernel, on_host, threads};

use super::fft::{ComplexTensor, root_of_unity};
use super::{DENSE_UP_TO, Dense, Direction, Method, SliceLayout};

#[derive(Clone)]
pub(super) struct Harmonic(Arc<Plan>);

struct Plan {
    order: Vec<usize>,
    frequencies: Vec<usize>,
    forward_weights: Vec<Complex64>,
    inverse_weights: Vec<Complex64>,
    fft: OnceLock<Arc<dyn Fft<f32>>>,
}

impl Plan {
    fn weights(&self, direction: Direction) -> &[Complex64] {
        if direction == Direction::Forward { &self.forward_weights } else { &self.inverse_weights }
    }
}

impl Harmonic {
    pub fn dct(len: usize) -> Self {
        let weight = |k: usize| {
            let scale = (if k == 0 { 1.0 } else { 2.0 } / len as f64).sqrt();
            Complex64::from_polar(scale, -PI * k as f64 / (2 * len) as f64)
        };
        Self(Arc::new(Plan {
            order: (0..len).step_by(2).chain((1..len).step_by(2).rev()).collect(),
            frequencies: (0..len).collect(),
            forward_weights: (0..len).map(weight).collect(),
            inverse_weights: (0..len).map(weight).collect(),
            fft: OnceLock::new(),
        }))
    }

    pub fn fourier(layout: SliceLayout) -> Self {
        let len = layout.len();
        let weight = |place| if layout.is_imaginary(place) { -Complex64::I } else { Complex64::ONE };
        let squared_norm = |place| if place < layout.real { len as f64 } else { len as f64 / 2.0 };
        Self(Arc::new(Plan {
            order: (0..len).collect(),
            frequencies: (0..len).map(|place| layout.row_at(place)).map(|row| row.min(len - row)).collect(),
            forward_weights: (0..len).map(weight).collect(),
            inverse_weights: (0..len).map(|place| weight(place) / squared_norm(place)).collect(),
            fft: OnceLock::new(),
        }))
    }

    /// Itself for long tubes, and its matrices for short ones.
    pub fn into_method(self) -> Method {
        let (plan, len) = (&self.0, self.0.order.len());
        if len > DENSE_UP_TO {
            return Method::Harmonic(self);
        }
        let (mut forward, mut inverse) = (vec![0.0; len * len], vec![0.0; len * len]);
        for (row, frequency) in plan.frequencies.iter().enumerate() {
            for (j, position) in plan.order.iter().enumerate() {
                let phase = root_of_unity(frequency * j, len);
                forward[row * len + position] = (plan.forward_weights[row] * phase).re;
                inverse[position * len + row] = (plan.inverse_weights[row] * phase).re;
            }
        }
        Method::Dense(Dense::new(len, forward, inverse))
    }

    /// Transforms the rows of `[tubes, c]`.
    pub fn apply(&self, tubes: Tensor<2>, direction: Direction) -> Tensor<2> {
        if on_host(&tubes) {
            return temper_kernels::apply(HostFft { harmonic: self.clone(), direction }, [tubes]);
        }
        let plan = &self.0;
        let indices = |list: &[usize]| {
            let list: Vec<i64> = list.iter().map(|index| *index as i64).collect();
            Tensor::<1, Int>::from_data(list.as_slice(), &tubes.device())
        };
        let (order, frequencies) = (indices(&plan.order), indices(&plan.frequencies));
        let weights = ComplexTensor::constant(plan.weights(direction), [1, plan.order.len()], &tubes);
        let zeros = tubes.zeros_like();
        if direction == Direction::Forward {
            let spectrum = ComplexTensor { re: tubes.select(1, order), im: zeros }.fft();
            spectrum.map(|part| part.select(1, frequencies.clone())).times(weights).re
        } else {
            let place =
                |indices, values| zeros.clone().select_assign(1, indices, values, IndexingUpdateOp::Add);
            let spectrum = weights.map(|part| place(frequencies.clone(), tubes.clone() * part));
            place(order, spectrum.fft().re)
        }
    }
}

struct HostFft {
    harmonic: Harmonic,
    direction: Direction,
}

impl HostFft {
    /// Applies the map of the module's doc, or its transpose, with this direction's weights.
    fn run(&self, input: &[f32], transposed: bool) -> TensorData {
        let plan = &self.harmonic.0;
        let len = plan.order.len();
        let fft = plan.fft.get_or_init(|| FftPlanner::new().plan_fft_forward(len));
        let weights: Vec<_> =
            plan.weights(self.direction).iter().map(|w| Complex32::new(w.re as f32, w.im as f32)).collect();
        let mut output = Buffer::dirty(input.len());
        let chunk = (input.len() / len).div_ceil(threads::worth(100 * input.len())) * len;
        threads::for_each(input.chunks(chunk).zip(output.chunks_mut(chunk)), |(input, output)| {
            let mut line = vec![Complex32::ZERO; len];
            let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
            for (input, output) in input.chunks(len).zip(output.chunks_mut(len)) {
                let rows = plan.frequencies.iter().zip(&weights);
                if transposed {
                    line.fill(Complex32::ZERO);
                    rows.zip(input)
                        .for_each(|((frequency, weight), value)| line[*frequency] += weight * value);
                    fft.process_with_scratch(&mut line, &mut scratch);
                    plan.order.iter().zip(&line).for_each(|(position, value)| output[*position] = value.re);
                } else {
                    plan.order
                        .iter()
                        .zip(&mut line)
                        .for_each(|(position, value)| *value = input[*position].into());
                    fft.process_with_scratch(&mut line, &mut scratch);
                    rows.zip(output)
                        .for_each(|((frequency, weight), value)| *value = (weight * line[*frequency]).re);
                }
            }
        });
        output.into_data([input.len() / len, len])
    }
}

impl Kernel for HostFft {
    type Saved = ();

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, ()) {
        (self.run(&inputs[0], self.direction == Direction::Inverse), ())
    }

    fn backward(&self, _: &(), gradient: HostTensor, _: &[bool]) -> Vec<Option<TensorData>> {
        vec![Some(self.run(&gradient, self.direction == Direction::Forward))]
    }
}
