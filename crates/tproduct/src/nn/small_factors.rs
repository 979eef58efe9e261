//! The transformed slices of a small weight, or of the product of two factors, as one operation on the CPU.
//!
//! At this size, starting operations and moving their results between cores take longer than the arithmetic. So a
//! thread makes some slices from start to end.

use std::ops::Range;

use burn::tensor::{Tensor, TensorData};
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Kernel, apply, on_host, threads};

use crate::Transform;
use crate::transform::Direction;

/// Every thread reads all of each factor, so those may have at most this many values.
const MAX_VALUES: usize = 32 * 1024;

/// The product of the transformed slices of one or two `factors` in the original domain, each `[c, inputs, outputs]`.
/// `None` if the kernel does not suit them.
pub(super) fn slices(factors: Vec<Tensor<3>>, transform: &Transform) -> Option<Tensor<3>> {
    let suits = |factor: &Tensor<3>| on_host(factor) && factor.shape().num_elements() <= MAX_VALUES;
    let dense = transform.short_and_real().filter(|_| factors.iter().all(suits))?;
    let matrix = HostTensor::new(dense.tensor(Direction::Forward, &factors[0]));
    let shapes = factors.iter().map(Tensor::dims).collect();
    Some(apply(SmallFactors { isa: Isa::current(), matrix, shapes }, factors))
}

struct SmallFactors {
    isa: Isa,
    /// `M`.
    matrix: HostTensor,
    shapes: Vec<[usize; 3]>,
}

impl SmallFactors {
    fn output_shape(&self) -> [usize; 3] {
        let [c, inputs, _] = self.shapes[0];
        [c, inputs, self.shapes[self.shapes.len() - 1][2]]
    }

    fn room_for_factors(&self) -> Vec<Buffer> {
        self.shapes.iter().map(|shape| Buffer::dirty(shape.iter().product())).collect()
    }

    /// Calls `task` for ranges of the slices, with that part of each of the `arrays`.
    fn by_slices(&self, arrays: &mut [Buffer], task: impl Fn(Range<usize>, &mut [&mut [f32]]) + Sync) {
        let [c, inputs, outputs] = self.shapes[0];
        let share = c.div_ceil(threads::worth(self.shapes.len() * c * c * inputs * outputs));
        let mut parts = Vec::from_iter(arrays.iter_mut().map(|array| {
            let per_slice = array.len() / c;
            array.chunks_mut(share * per_slice)
        }));
        let own = |first: usize| {
            (first..c.min(first + share), Vec::from_iter(parts.iter_mut().filter_map(Iterator::next)))
        };
        threads::for_each((0..c).step_by(share).map(own), |(slices, mut parts)| task(slices, &mut parts));
    }

    /// Sets `part` to some `slices` of `M`, or of `Mᵀ`, applied across all slices of `values`.
    fn mix(&self, part: &mut [f32], slices: Range<usize>, transposed: bool, values: &[f32]) {
        let c = self.shapes[0][0];
        let rows = Matrices::one(&self.matrix, c).t_if(transposed).part([0..1, slices, 0..c]);
        let per_slice = values.len() / c;
        Product::new(MatricesMut::one(part, per_slice), rows, Matrices::one(values, per_slice))
            .compute(self.isa);
    }
}

/// The layout of as many slices of `shape` as there are in `slices`.
fn layout([_, rows, cols]: [usize; 3], slices: &Range<usize>) -> Layout {
    Layout::contiguous([slices.len(), rows, cols])
}

impl Kernel for SmallFactors {
    /// The transformed factors, if there are two.
    type Saved = Vec<Buffer>;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let shape = self.output_shape();
        let mut arrays = self.room_for_factors();
        arrays.extend((inputs.len() == 2).then(|| Buffer::dirty(shape.iter().product())));
        self.by_slices(&mut arrays, |slices, parts| {
            for (part, factor) in parts.iter_mut().zip(&inputs) {
                self.mix(part, slices.clone(), false, factor);
            }
            if let [first, second, whole] = parts {
                let first = Matrices::new(first, layout(self.shapes[0], &slices));
                let second = Matrices::new(second, layout(self.shapes[1], &slices));
                Product::new(MatricesMut::new(whole, layout(shape, &slices)), first, second)
                    .compute(self.isa);
            }
        });
        let output = arrays.pop().expect("there is at least one factor");
        (output.into_data(shape), arrays)
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let mut of_transformed = Vec::new();
        if let [first, second] = &saved[..] {
            of_transformed = self.room_for_factors();
            self.by_slices(&mut of_transformed, |slices, parts| {
                let own = |values, shape @ [_, rows, cols]: [usize; 3]| {
                    Matrices::new(values, Layout::contiguous(shape)).part([slices.clone(), 0..rows, 0..cols])
                };
                let slopes = own(&gradient, self.output_shape());
                let operands =
                    [(slopes, own(second, self.shapes[1]).t()), (own(first, self.shapes[0]).t(), slopes)];
                for ((part, shape), (left, right)) in parts.iter_mut().zip(&self.shapes).zip(operands) {
                    Product::new(MatricesMut::new(part, layout(*shape, &slices)), left, right)
                        .compute(self.isa);
                }
            });
        }
        let mut of_factors = self.room_for_factors();
        self.by_slices(&mut of_factors, |slices, parts| {
            for (place, part) in parts.iter_mut().enumerate() {
                self.mix(part, slices.clone(), true, of_transformed.get(place).map_or(&gradient, |own| own));
            }
        });
        let shaped = of_factors.into_iter().zip(&self.shapes).zip(wanted);
        shaped.map(|((values, shape), wanted)| wanted.then(|| values.into_data(*shape))).collect()
    }
}
