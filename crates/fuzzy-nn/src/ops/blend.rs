//! `Σ_g softmax_g(scores) · values_g`.

use std::ops::Range;

use burn::tensor::activation::softmax;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::gemm::{Layout, MatricesMut};
use temper_kernels::math::{add_rows, exp};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, threads};

/// `scores`: `[groups, rows]`. `values`: `[groups, rows, width]`. Output: `[rows, width]`.
pub(crate) fn blend(scores: Tensor<2>, values: Tensor<3>) -> Tensor<2> {
    if on_host(&scores) && on_host(&values) {
        return apply(Blend, [Input::from(scores), values.into()]);
    }
    (softmax(scores, 0).unsqueeze_dim(2) * values).sum_dim(0).squeeze_dim(0)
}

struct Blend;

/// Rows for each thread. No row depends on another.
fn rows_per_task([groups, rows, width]: [usize; 3]) -> usize {
    let row_len = groups * width;
    threads::row_chunk(rows * row_len, row_len) / row_len
}

/// Cuts a `[groups, rows, width]` array into parts of `share` rows, each with its range of rows.
fn by_rows(
    values: &mut [f32],
    shape: [usize; 3],
    share: usize,
) -> impl Iterator<Item = (Range<usize>, MatricesMut<'_>)> {
    let [groups, rows, width] = shape;
    let all = MatricesMut::new(values, Layout::contiguous([1, groups, rows * width]));
    let parts = all.into_parts([1, groups, share * width]).into_iter();
    parts.map(move |([_, _, places], part)| (places.start / width..places.end / width, part))
}

/// Sets each group's row of `shares` to the softmax over the groups, for the rows `own` of `scores`.
#[inline(always)]
fn softmax_into(shares: &mut MatricesMut<'_>, scores: &HostTensor, own: Range<usize>) {
    let [groups, rows] = scores.dims();
    let mut largest = vec![f32::MIN; own.len()];
    let mut totals = vec![0.0; own.len()];
    for scores in scores.chunks_exact(rows) {
        for (largest, score) in largest.iter_mut().zip(&scores[own.clone()]) {
            *largest = largest.max(*score);
        }
    }
    for (group, scores) in scores.chunks_exact(rows).enumerate() {
        let shares = shares.row(0, group);
        for ((share, score), largest) in shares.iter_mut().zip(&scores[own.clone()]).zip(&largest) {
            *share = if score - largest < super::gaussians::NEGLIGIBLE { 0.0 } else { exp(score - largest) };
        }
        add_rows(&mut totals, shares);
    }
    for group in 0..groups {
        for (share, total) in shares.row(0, group).iter_mut().zip(&totals) {
            *share /= total;
        }
    }
}

impl Kernel for Blend {
    /// The shares, the values and the output.
    type Saved = (Buffer, HostTensor, Buffer);

    fn forward(&self, mut inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let values = inputs.remove(1);
        let shape @ [groups, rows, width] = values.dims();
        let isa = Isa::current();
        let share = rows_per_task(shape);
        let mut shares = Buffer::dirty(groups * rows);
        let mut output = Buffer::zeroed(rows * width);
        let tasks = by_rows(&mut shares, [groups, rows, 1], share).zip(output.chunks_mut(share * width));
        threads::for_each(tasks, |((own, mut shares), output)| {
            isa.vectorize(
                #[inline(always)]
                || softmax_into(&mut shares, &inputs[0], own.clone()),
            );
            for (group, values) in values.chunks_exact(rows * width).enumerate() {
                let terms = shares.row(0, group).iter().zip(values[own.start * width..].chunks_exact(width));
                for (output, (share, values)) in output.chunks_exact_mut(width).zip(terms) {
                    output.iter_mut().zip(values).for_each(|(output, value)| *output += share * value);
                }
            }
        });
        (output.clone().into_data([rows, width]), (shares, values, output))
    }

    fn backward(
        &self,
        (shares, values, output): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let shape @ [groups, rows, width] = values.dims();
        let mut of_scores = shares.clone();
        let mut of_values = Buffer::dirty(values.len());
        let share = rows_per_task(shape);
        let tasks =
            by_rows(&mut of_scores, [groups, rows, 1], share).zip(by_rows(&mut of_values, shape, share));
        threads::for_each(tasks, |((own, mut of_scores), (_, mut of_values))| {
            let [gradient, output] =
                [&*gradient, output].map(|all| all[own.start * width..].chunks_exact(width));
            for (group, values) in values.chunks_exact(rows * width).enumerate() {
                let targets =
                    of_scores.row(0, group).iter_mut().zip(of_values.row(0, group).chunks_exact_mut(width));
                let sources =
                    values[own.start * width..].chunks_exact(width).zip(gradient.clone().zip(output.clone()));
                for ((share, of_values), (values, (gradient, output))) in targets.zip(sources) {
                    let mut slope = 0.0;
                    for place in 0..width {
                        of_values[place] = *share * gradient[place];
                        slope += gradient[place] * (values[place] - output[place]);
                    }
                    *share *= slope;
                }
            }
        });
        vec![
            wanted[0].then(|| of_scores.into_data([groups, rows])),
            wanted[1].then(|| of_values.into_data(shape)),
        ]
    }
}
