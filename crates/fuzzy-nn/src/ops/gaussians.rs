//! `exp(−p_gj · (x_ij − c_gj)²)` for every group g, row i and feature j, or its sum over j.

use burn::tensor::{Tensor, TensorData};
use temper_kernels::math::{add_rows, exp};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Kernel, apply, on_host, threads};

use super::{add_parts, parts, repeat_into, tasks};

/// Below this exponent a value is 0. Its products would be subnormal, which some processors are very slow on.
pub(super) const NEGLIGIBLE: f32 = -30.0;
/// A row may be shorter than a vector, so this many are taken as one.
const JOINED_ROWS: usize = 32;

/// `inputs`: `[rows, features]`. `centres` and `precisions`: `[groups, features]`. Output: `[groups, rows, features]`.
pub(crate) fn gaussians(inputs: Tensor<2>, centres: Tensor<2>, precisions: Tensor<2>) -> Tensor<3> {
    assert_eq!(
        inputs.dims()[1],
        centres.dims()[1],
        "the rows and the rules differ in their number of features"
    );
    if on_host(&inputs) && on_host(&centres) {
        return apply(Gaussians { isa: Isa::current(), summed: false }, [inputs, centres, precisions]);
    }
    let offsets = (inputs.unsqueeze_dim::<3>(0) - centres.unsqueeze_dim(1)).clamp(-FARTHEST, FARTHEST);
    (-offsets.square() * precisions.unsqueeze_dim(1)).exp()
}

/// The same, summed over the features: `[groups, rows]`.
pub(crate) fn gaussian_sums(inputs: Tensor<2>, centres: Tensor<2>, precisions: Tensor<2>) -> Tensor<2> {
    if on_host(&inputs) && on_host(&centres) {
        return apply(Gaussians { isa: Isa::current(), summed: true }, [inputs, centres, precisions]);
    }
    gaussians(inputs, centres, precisions).sum_dim(2).squeeze_dim(2)
}

/// Larger offsets would overflow when squared, and their gradient would be NaN.
const FARTHEST: f32 = 1e12;

struct Gaussians {
    isa: Isa,
    summed: bool,
}

#[inline(always)]
fn gaussian(offset: f32, precision: f32) -> f32 {
    let exponent = -precision * offset * offset;
    if exponent < NEGLIGIBLE { 0.0 } else { exp(exponent) }
}

/// A group's centres and precisions, repeated for the joined rows.
fn repeated(inputs: &[HostTensor], group: usize) -> [Vec<f32>; 2] {
    let [_, features] = inputs[0].dims();
    [1, 2].map(|input| {
        let mut values = vec![0.0; JOINED_ROWS * features];
        repeat_into(&mut values, &inputs[input][group * features..][..features]);
        values
    })
}

impl Kernel for Gaussians {
    type Saved = Vec<HostTensor>;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let ([rows, features], [groups, _]) = (inputs[0].dims(), inputs[1].dims());
        let (tasks, width) = (tasks(groups, rows), if self.summed { 1 } else { features });
        let mut output = Buffer::dirty(groups * rows * width);
        threads::for_each(tasks.iter().zip(parts(&mut output, &tasks)), |((group, rows), output)| {
            let ([centres, precisions], mut scratch) =
                (repeated(&inputs, *group), vec![0.0; JOINED_ROWS * features]);
            let blocks = inputs[0][rows.start * features..rows.end * features].chunks(centres.len());
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for (block, output) in blocks.zip(output.chunks_mut(JOINED_ROWS * width)) {
                        let values = if self.summed { &mut scratch[..] } else { &mut *output };
                        for (((value, x), centre), precision) in
                            values.iter_mut().zip(block).zip(&centres).zip(&precisions)
                        {
                            *value = gaussian(x - centre, *precision);
                        }
                        if self.summed {
                            for (sum, row) in output.iter_mut().zip(scratch.chunks_exact(features)) {
                                *sum = temper_kernels::math::sum(row);
                            }
                        }
                    }
                },
            );
        });
        let shape = if self.summed { vec![groups, rows] } else { vec![groups, rows, features] };
        (output.into_data(shape), inputs)
    }

    fn backward(
        &self,
        inputs: &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let ([rows, features], [groups, _]) = (inputs[0].dims(), inputs[1].dims());
        let (tasks, width) = (tasks(groups, rows), if self.summed { 1 } else { features });
        let mut of_inputs = Buffer::dirty(if wanted[0] { groups * rows * features } else { 0 });
        let [mut of_centres, mut of_precisions] = [(); 2].map(|()| Buffer::zeroed(tasks.len() * features));
        let own = of_centres.chunks_mut(features).zip(of_precisions.chunks_mut(features));
        threads::for_each(
            tasks.iter().zip(parts(&mut of_inputs, &tasks)).zip(own),
            |(((group, own_rows), of_inputs), own)| {
                let [centres, precisions] = repeated(inputs, *group);
                let [mut slopes, mut by_centre, mut by_precision] =
                    [(); 3].map(|()| vec![0.0; centres.len()]);
                let blocks =
                    inputs[0][own_rows.start * features..own_rows.end * features].chunks(centres.len());
                let gradients = gradient
                    [(group * rows + own_rows.start) * width..(group * rows + own_rows.end) * width]
                    .chunks(JOINED_ROWS * width);
                let mut of_inputs = of_inputs.chunks_mut(centres.len());
                for (block, gradient) in blocks.zip(gradients) {
                    if self.summed {
                        slopes
                            .chunks_exact_mut(features)
                            .zip(gradient)
                            .for_each(|(slopes, gradient)| slopes.fill(*gradient));
                    } else {
                        slopes[..block.len()].copy_from_slice(gradient);
                    }
                    self.isa.vectorize(
                        #[inline(always)]
                        || {
                            back(
                                block,
                                [&centres, &precisions],
                                &mut slopes,
                                &mut by_centre,
                                &mut by_precision,
                            )
                        },
                    );
                    of_inputs
                        .next()
                        .into_iter()
                        .for_each(|of_inputs| of_inputs.copy_from_slice(&slopes[..block.len()]));
                }
                add_rows(own.0, &by_centre);
                add_rows(own.1, &by_precision);
            },
        );
        let of_sets = |index: usize, partial| {
            wanted[index].then(|| add_parts(partial, groups, features).into_data([groups, features]))
        };
        vec![
            wanted[0].then(|| add_parts(of_inputs, 1, rows * features).into_data([rows, features])),
            of_sets(1, of_centres),
            of_sets(2, of_precisions),
        ]
    }
}

/// `slopes` hold the output's gradient before, and the input's after. The sets' are added to.
#[inline(always)]
fn back(
    block: &[f32],
    [centres, precisions]: [&[f32]; 2],
    slopes: &mut [f32],
    by_centre: &mut [f32],
    by_precision: &mut [f32],
) {
    let sums = slopes.iter_mut().zip(by_centre).zip(by_precision);
    for (((x, centre), precision), ((slope, by_centre), by_precision)) in
        block.iter().zip(centres).zip(precisions).zip(sums)
    {
        let offset = x - centre;
        let common = *slope * gaussian(offset, *precision) * offset;
        *slope = -2.0 * precision * common;
        *by_centre -= *slope;
        *by_precision -= common * offset;
    }
}
