//! `Σ_g softmax_g(scores) · values_g`.

use burn::tensor::activation::softmax;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::math::{add_rows, exp};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host};

/// `scores`: `[groups, rows]`. `values`: `[groups, rows, width]`. Output: `[rows, width]`.
pub(crate) fn blend(scores: Tensor<2>, values: Tensor<3>) -> Tensor<2> {
    if on_host(&scores) && on_host(&values) {
        return apply(Blend, [Input::from(scores), values.into()]);
    }
    (softmax(scores, 0).unsqueeze_dim(2) * values).sum_dim(0).squeeze_dim(0)
}

struct Blend;

#[inline(always)]
fn shares(scores: &[f32], rows: usize) -> Buffer {
    let (mut largest, mut totals, mut shares) =
        (vec![f32::MIN; rows], vec![0.0; rows], Buffer::dirty(scores.len()));
    for scores in scores.chunks_exact(rows) {
        for (largest, score) in largest.iter_mut().zip(scores) {
            *largest = largest.max(*score);
        }
    }
    for (shares, scores) in shares.chunks_exact_mut(rows).zip(scores.chunks_exact(rows)) {
        for ((share, score), largest) in shares.iter_mut().zip(scores).zip(&largest) {
            *share = if score - largest < super::gaussians::NEGLIGIBLE { 0.0 } else { exp(score - largest) };
        }
    }
    add_rows(&mut totals, &shares);
    for shares in shares.chunks_exact_mut(rows) {
        for (share, total) in shares.iter_mut().zip(&totals) {
            *share /= total;
        }
    }
    shares
}

impl Kernel for Blend {
    /// The shares, the values and the output.
    type Saved = (Buffer, HostTensor, Buffer);

    fn forward(&self, mut inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let values = inputs.remove(1);
        let [_, rows, width] = values.dims();
        let shares = Isa::current().vectorize(
            #[inline(always)]
            || shares(&inputs[0], rows),
        );
        let mut output = Buffer::zeroed(rows * width);
        for (shares, values) in shares.chunks_exact(rows).zip(values.chunks_exact(rows * width)) {
            for ((output, share), values) in
                output.chunks_exact_mut(width).zip(shares).zip(values.chunks_exact(width))
            {
                output.iter_mut().zip(values).for_each(|(output, value)| *output += share * value);
            }
        }
        (output.clone().into_data([rows, width]), (shares, values, output))
    }

    fn backward(
        &self,
        (shares, values, output): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let shape @ [groups, rows, width] = values.dims();
        let (mut of_scores, mut of_values) = (shares.clone(), Buffer::dirty(values.len()));
        let by_row = gradient.chunks_exact(width).zip(output.chunks_exact(width)).cycle();
        let by_entry =
            of_scores.iter_mut().zip(of_values.chunks_exact_mut(width)).zip(values.chunks_exact(width));
        for (((share, of_values), values), (gradient, output)) in by_entry.zip(by_row) {
            let mut slope = 0.0;
            for place in 0..width {
                of_values[place] = *share * gradient[place];
                slope += gradient[place] * (values[place] - output[place]);
            }
            *share *= slope;
        }
        vec![
            wanted[0].then(|| of_scores.into_data([groups, rows])),
            wanted[1].then(|| of_values.into_data(shape)),
        ]
    }
}
