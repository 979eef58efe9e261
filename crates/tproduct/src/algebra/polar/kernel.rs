//! The iteration on the CPU. A thread takes one slice through all steps while it is in the cache.
//!
//! Small inverses are cheap here, so three rational steps stand in for the first eight polynomials, with less than
//! half of their arithmetic.

use burn::tensor::TensorData;
use temper_kernels::gemm::Product;
use temper_kernels::math::dot;
use temper_kernels::simd::{self, Isa};
use temper_kernels::{Buffer, HostTensor, Kernel, scaled, sum_of_squares, threads};

use super::padded::{Filled, Padded};
use super::{POLYNOMIALS, steps};

/// The slopes `a` at 0 of three weighted Halley steps, `x (a + b x²) / (1 + c x²)` with `b = (a − 1)² / 4` and
/// `c = a + b − 1` (Nakatsukasa, Bai and Gygi 2010). Together they take 2e-5 to 0.92, and keep 1. A steeper one would
/// need an inverse that is too ill conditioned for `f32`.
const HALLEY_SLOPES: [f64; 3] = [90.0, 90.0, 8.72];
/// What moves the middle of the range that they leave to 1, where the last two polynomials take over.
const CENTRING: f64 = 1.04;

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
        self.gram.set_to_gram(self.isa, &self.x, Filled::All, 0.0);
        let squares: f64 = self.gram.rows_mut().map(|row| sum_of_squares(row)).sum();
        f64::from(peak) * squares.powf(0.25)
    }

    fn run(mut self, slice: &[f32], bound: f64, polar: &mut [f32]) {
        let isa = self.isa;
        self.load(slice, bound.recip() as f32);
        for a in HALLEY_SLOPES {
            let b = (a - 1.0) * (a - 1.0) / 4.0;
            let c = a + b - 1.0;
            // The step is `weight · X ((XᵀX + I / c)⁻¹ + I · b / (c · weight))`.
            let weight = (a - b / c) / c;
            self.gram.set_to_gram(isa, &self.x, Filled::All, c.recip() as f32);
            self.multiplier.set_to_inverse_factor(isa, &self.gram);
            self.gram.set_to_gram(isa, &self.multiplier, Filled::LowerTriangle, (b / c / weight) as f32);
            std::mem::swap(&mut self.gram, &mut self.multiplier);
            self.multiplier.scale(isa, weight as f32);
            self.multiply();
        }
        let (factor, steps) = steps(&POLYNOMIALS[POLYNOMIALS.len() - 2..]);
        self.x.scale(isa, (CENTRING * factor) as f32);
        for step in steps {
            self.gram.set_to_gram(isa, &self.x, Filled::All, step.inner);
            self.multiplier.set_to_gram(isa, &self.gram, Filled::All, step.outer);
            self.multiply();
        }
        let [rows, cols] = self.shape;
        if rows < cols {
            simd::transpose_with(self.isa, [cols, rows], (&self.x.values, self.x.stride), (polar, cols));
        } else {
            polar.chunks_mut(cols).zip(self.x.rows_mut()).for_each(|(to, from)| to.copy_from_slice(from));
        }
    }

    fn multiply(&mut self) {
        Product::new(self.next.view_mut(), self.x.view(), self.multiplier.view()).compute(self.isa);
        std::mem::swap(&mut self.x, &mut self.next);
    }

    /// Sets `x` to `slice` times `factor`.
    fn load(&mut self, slice: &[f32], factor: f32) {
        let [rows, cols] = self.shape;
        if rows < cols {
            simd::transpose_with(self.isa, self.shape, (slice, cols), (&mut self.x.values, self.x.stride));
        } else {
            self.x.rows_mut().zip(slice.chunks(cols)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        self.x.scale(self.isa, factor);
    }
}
