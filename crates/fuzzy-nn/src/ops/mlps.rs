//! Groups of three-layer MLPs with ELU on the same rows. The kernel takes a block of rows through all
//! layers while it is in the cache.

use std::ops::Range;

use burn::tensor::activation::elu;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::gemm::{Matrices, MatricesMut, Product};
use temper_kernels::math::exp;
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, threads};

use super::{BLOCK_ROWS, add_parts, parts, repeat_into, tasks};

/// `inputs`: `[rows, inputs]`. Each layer is its weights, `[groups, in, out]`, and its biases,
/// `[groups, 1, out]`. Output: `[groups, rows, outputs]`.
pub(crate) fn mlps(inputs: Tensor<2>, layers: [[Tensor<3>; 2]; 3]) -> Tensor<3> {
    let ([rows, width], [groups, needed, _]) = (inputs.dims(), layers[0][0].dims());
    assert_eq!(width, needed, "the rows and the rules differ in their number of features");
    if on_host(&inputs) && on_host(&layers[0][0]) {
        let tensors = [Input::from(inputs)].into_iter().chain(layers.into_iter().flatten().map(Input::from));
        return apply(Mlps(Isa::current()), tensors);
    }
    let layer = |(values, first): (Tensor<3>, bool), [weights, biases]: [Tensor<3>; 2]| {
        (if first { values } else { elu(values, 1.0) }.matmul(weights) + biases, false)
    };
    layers.into_iter().fold((inputs.unsqueeze_dim::<3>(0).expand([groups, rows, width]), true), layer).0
}

struct Mlps(Isa);

/// The kernel's inputs: the rows, then each layer's weights and biases.
struct Layers<'a> {
    tensors: &'a [HostTensor],
    widths: [usize; 4],
    isa: Isa,
}

impl<'a> Layers<'a> {
    fn new(tensors: &'a [HostTensor], isa: Isa) -> Self {
        let width = |tensor: usize| tensors[tensor].shape().as_slice().last().copied().unwrap_or(0);
        Self { tensors, widths: [0, 1, 3, 5].map(width), isa }
    }

    /// `[groups, rows]`.
    fn counts(&self) -> [usize; 2] {
        [self.tensors[1].dims::<3>()[0], self.tensors[0].dims::<2>()[0]]
    }

    fn weights(&self, group: usize, layer: usize) -> Matrices<'a> {
        let len = self.widths[layer] * self.widths[layer + 1];
        Matrices::one(&self.tensors[1 + 2 * layer][group * len..][..len], self.widths[layer + 1])
    }

    fn multiply(&self, target: &mut [f32], a: Matrices<'_>, b: Matrices<'_>, accumulate: bool) {
        Product::new(MatricesMut::one(target, b.dims()[2]), a, b).accumulating(accumulate).compute(self.isa);
    }

    fn forward(&self, group: usize, layer: usize, from: &[f32], to: &mut [f32]) {
        let width = self.widths[layer + 1];
        repeat_into(to, &self.tensors[2 + 2 * layer][group * width..][..width]);
        self.multiply(to, Matrices::one(from, self.widths[layer]), self.weights(group, layer), true);
        if layer < 2 {
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for value in to {
                        *value = if *value > 0.0 { *value } else { exp(*value) - 1.0 };
                    }
                },
            );
        }
    }
}

fn blocks(rows: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    threads::even_ranges(rows.len(), rows.len().div_ceil(BLOCK_ROWS))
}

/// The place of `rows`, counted from `first`, in an array of this `width`.
fn span(first: usize, rows: &Range<usize>, width: usize) -> Range<usize> {
    (first + rows.start) * width..(first + rows.end) * width
}

impl Kernel for Mlps {
    /// The inputs, and both hidden layers' values as `[groups, rows, width]`.
    type Saved = (Vec<HostTensor>, [Buffer; 2]);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let layers = Layers::new(&inputs, self.0);
        let ([groups, rows], widths) = (layers.counts(), layers.widths);
        let (tasks, [mut first, mut second, mut output]) =
            (tasks(groups, rows), [1, 2, 3].map(|layer| Buffer::dirty(groups * rows * widths[layer])));
        let own = parts(&mut first, &tasks).zip(parts(&mut second, &tasks)).zip(parts(&mut output, &tasks));
        threads::for_each(tasks.iter().zip(own), |((group, rows), ((first, second), output))| {
            for block in blocks(rows) {
                let (first, second) =
                    (&mut first[span(0, &block, widths[1])], &mut second[span(0, &block, widths[2])]);
                layers.forward(*group, 0, &inputs[0][span(rows.start, &block, widths[0])], first);
                layers.forward(*group, 1, first, second);
                layers.forward(*group, 2, second, &mut output[span(0, &block, widths[3])]);
            }
        });
        (output.into_data([groups, rows, widths[3]]), (inputs, [first, second]))
    }

    fn backward(
        &self,
        (inputs, hidden): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let layers = Layers::new(inputs, self.0);
        let ([groups, rows], widths, trains) = (layers.counts(), layers.widths, wanted[1..].contains(&true));
        let (tasks, len_of) = (tasks(groups, rows), |tensor: usize| inputs[tensor].len() / groups);
        let mut of_inputs = Buffer::dirty(if wanted[0] { groups * rows * widths[0] } else { 0 });
        let mut partial = [1, 2, 3, 4, 5, 6].map(|tensor| Buffer::dirty(tasks.len() * len_of(tensor)));
        let mut pieces =
            Vec::from_iter((1..).zip(&mut partial).map(|(tensor, values)| values.chunks_mut(len_of(tensor))));
        let own = tasks.iter().map(|_| Vec::from_iter(pieces.iter_mut().filter_map(Iterator::next)));
        threads::for_each(
            tasks.iter().zip(parts(&mut of_inputs, &tasks)).zip(own),
            |(((group, own_rows), of_inputs), mut own)| {
                let [mut later, mut earlier] =
                    [(); 2].map(|()| Buffer::dirty(BLOCK_ROWS * widths[1].max(widths[2])));
                for block in blocks(own_rows) {
                    let (first, ones) = (group * rows + own_rows.start, &[1.0; BLOCK_ROWS][..block.len()]);
                    for layer in (0..3).rev() {
                        let slopes = if layer == 2 {
                            &gradient[span(first, &block, widths[3])]
                        } else {
                            &later[..block.len() * widths[layer + 1]]
                        };
                        let from = if layer == 0 {
                            &inputs[0][span(own_rows.start, &block, widths[0])]
                        } else {
                            &hidden[layer - 1][span(first, &block, widths[layer])]
                        };
                        let (slopes, weights) =
                            (Matrices::one(slopes, widths[layer + 1]), layers.weights(*group, layer));
                        if trains {
                            layers.multiply(
                                own[2 * layer],
                                Matrices::one(from, widths[layer]).t(),
                                slopes,
                                block.start > 0,
                            );
                            layers.multiply(
                                own[2 * layer + 1],
                                Matrices::one(ones, ones.len()),
                                slopes,
                                block.start > 0,
                            );
                        }
                        if layer > 0 {
                            layers.multiply(&mut earlier[..from.len()], slopes, weights.t(), false);
                            self.0.vectorize(
                                #[inline(always)]
                                || through_elu(&mut earlier, from),
                            );
                            std::mem::swap(&mut later, &mut earlier);
                        } else if wanted[0] {
                            layers.multiply(
                                &mut of_inputs[span(0, &block, widths[0])],
                                slopes,
                                weights.t(),
                                false,
                            );
                        }
                    }
                }
            },
        );
        let of_tensor = |(tensor, partial): (usize, Buffer)| {
            let (groups, len) = if tensor == 0 { (1, inputs[0].len()) } else { (groups, len_of(tensor)) };
            wanted[tensor].then(|| add_parts(partial, groups, len).into_data(inputs[tensor].shape().clone()))
        };
        [of_inputs].into_iter().chain(partial).enumerate().map(of_tensor).collect()
    }
}

/// Below 0, ELU's slope is its value plus 1.
#[inline(always)]
fn through_elu(slopes: &mut [f32], values: &[f32]) {
    for (slope, value) in slopes.iter_mut().zip(values) {
        *slope *= if *value > 0.0 { 1.0 } else { value + 1.0 };
    }
}
