//! The iteration on the CPU. A thread takes one slice through all steps while it is in the cache.

use burn::tensor::TensorData;
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::math::dot;
use temper_kernels::simd::{self, Isa, MAX_WIDTH};
use temper_kernels::{Buffer, HostTensor, Kernel, scaled, sum_of_squares, threads};

use super::steps;

/// A symmetric product is computed in bands of this many rows, each up to the diagonal.
const BAND: usize = 32;

pub(super) struct NuclearNorm;

impl Kernel for NuclearNorm {
    /// The polar factors, and their shape.
    type Saved = (Buffer, [usize; 3]);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let shape @ [_, rows, cols] = inputs[0].dims();
        let isa = Isa::current();
        let slices = inputs[0].chunks(rows * cols);
        let bounds = threads::map(slices.clone(), |slice| Iteration::new(isa, [rows, cols]).bound(slice));
        let bound = bounds.into_iter().fold(f32::MIN_POSITIVE.into(), f64::max);
        let mut polar = Buffer::dirty(inputs[0].len());
        let norms = threads::map(slices.zip(polar.chunks_mut(rows * cols)), |(slice, polar)| {
            Iteration::new(isa, [rows, cols]).run(slice, bound, polar);
            slice
                .chunks(cols)
                .zip(polar.chunks(cols))
                .map(|(row, signs)| f64::from(dot(row, signs)))
                .sum::<f64>()
        });
        (TensorData::new(vec![norms.into_iter().sum::<f64>() as f32], [1]), (polar, shape))
    }

    fn backward(
        &self,
        (polar, shape): &Self::Saved,
        gradient: HostTensor,
        _: &[bool],
    ) -> Vec<Option<TensorData>> {
        vec![Some(scaled(polar, gradient[0]).into_data(*shape))]
    }
}

/// Room for one slice's matrices. A wide slice is worked on as its transpose, whose Gram matrix is smaller.
struct Iteration {
    isa: Isa,
    /// The slice's own rows and columns.
    shape: [usize; 2],
    x: Padded,
    next: Padded,
    gram: Padded,
    multiplier: Padded,
}

impl Iteration {
    fn new(isa: Isa, shape @ [rows, cols]: [usize; 2]) -> Self {
        let short = rows.min(cols);
        let [x, next, gram, multiplier] =
            [rows.max(cols), rows.max(cols), short, short].map(|height| Padded::new(height, short));
        Self { isa, shape, x, next, gram, multiplier }
    }

    /// `‖XᵀX‖_F^½`.
    fn bound(mut self, slice: &[f32]) -> f64 {
        // As integers, magnitudes keep their order and the loop is vectorised.
        let peak = self.isa.vectorize(
            #[inline(always)]
            || slice.iter().map(|value| value.abs().to_bits()).fold(0, u32::max),
        );
        // With entries of at most 1, no sum of squares overflows.
        let peak = f32::from_bits(peak).max(f32::MIN_POSITIVE);
        self.load(slice, peak.recip());
        self.gram.set_to_gram(self.isa, &self.x, 0.0);
        let squares: f64 = self.gram.rows_mut().map(|row| sum_of_squares(row)).sum();
        f64::from(peak) * squares.powf(0.25)
    }

    fn run(mut self, slice: &[f32], bound: f64, polar: &mut [f32]) {
        let (factor, steps) = steps();
        self.load(slice, (factor / bound) as f32);
        for step in steps {
            self.gram.set_to_gram(self.isa, &self.x, step.inner);
            self.multiplier.set_to_gram(self.isa, &self.gram, step.outer);
            Product::new(self.next.view_mut(), self.x.view(), self.multiplier.view()).compute(self.isa);
            std::mem::swap(&mut self.x, &mut self.next);
        }
        let [rows, cols] = self.shape;
        if rows < cols {
            simd::transpose_with(self.isa, [cols, rows], (&self.x.values, self.x.stride), (polar, cols));
        } else {
            polar.chunks_mut(cols).zip(self.x.rows_mut()).for_each(|(to, from)| to.copy_from_slice(from));
        }
    }

    /// Sets `x` to `slice` times `factor`.
    fn load(&mut self, slice: &[f32], factor: f32) {
        let [rows, cols] = self.shape;
        if rows < cols {
            simd::transpose_with(self.isa, self.shape, (slice, cols), (&mut self.x.values, self.x.stride));
        } else {
            self.x.rows_mut().zip(slice.chunks(cols)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        self.x.rows_mut().for_each(|row| row.iter_mut().for_each(|value| *value *= factor));
    }
}

/// A matrix whose rows lie an odd number of cache lines apart, so that a column does not crowd a few sets of the cache.
struct Padded {
    values: Buffer,
    rows: usize,
    cols: usize,
    stride: usize,
}

impl Padded {
    fn new(rows: usize, cols: usize) -> Self {
        let stride = (cols.div_ceil(MAX_WIDTH) | 1) * MAX_WIDTH;
        Self { values: Buffer::dirty(rows * stride), rows, cols, stride }
    }

    fn layout(&self, rows: usize, cols: usize) -> Layout {
        Layout { dims: [1, rows, cols], strides: [0, self.stride] }
    }

    fn view(&self) -> Matrices<'_> {
        Matrices::new(&self.values, self.layout(self.rows, self.cols))
    }

    fn view_mut(&mut self) -> MatricesMut<'_> {
        let layout = self.layout(self.rows, self.cols);
        MatricesMut::new(&mut self.values, layout)
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride).map(|row| &mut row[..self.cols])
    }

    /// Sets it to `xᵀx + shift · I`.
    fn set_to_gram(&mut self, isa: Isa, x: &Self, shift: f32) {
        for first in (0..self.rows).step_by(BAND) {
            let end = self.rows.min(first + BAND);
            let layout = self.layout(end - first, end);
            let (above, band) = self.values.split_at_mut(first * self.stride);
            let [left, right] = [first..end, 0..end].map(|cols| x.view().part([0..1, 0..x.rows, cols]));
            Product::new(MatricesMut::new(band, layout), left.t(), right).compute(isa);
            if first > 0 {
                // The zeros that may follow each mirrored row fall into its padding.
                let mirror = (&mut above[first..], self.stride);
                simd::transpose_with(isa, [end - first, first], (band, self.stride), mirror);
            }
        }
        self.rows_mut().enumerate().for_each(|(place, row)| row[place] += shift);
    }
}
