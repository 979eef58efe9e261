//! An FFT of any length in plain Burn calls, for the backends and types without a kernel.

use std::f64::consts::TAU;

use burn::tensor::{Tensor, TensorData};
use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

/// Transforms up to this length are one matrix product.
const MAX_RADIX: usize = 64;

/// `exp(−2πi · power / order)`.
pub(super) fn root_of_unity(power: usize, order: usize) -> Complex64 {
    Complex64::cis(-TAU * (power % order) as f64 / order as f64)
}

pub(super) struct ComplexTensor<const D: usize> {
    pub re: Tensor<D>,
    pub im: Tensor<D>,
}

impl<const D: usize> ComplexTensor<D> {
    /// `values` on the device, and with the element type, of `like`.
    pub fn constant(values: &[Complex64], shape: [usize; D], like: &Tensor<2>) -> Self {
        let part = |pick: fn(&Complex64) -> f64| {
            let data = TensorData::new(values.iter().map(pick).collect(), shape);
            Tensor::from_data(data, (&like.device(), like.dtype()))
        };
        Self { re: part(|value| value.re), im: part(|value| value.im) }
    }

    pub fn map<const OUT: usize>(self, change: impl Fn(Tensor<D>) -> Tensor<OUT>) -> ComplexTensor<OUT> {
        ComplexTensor { re: change(self.re), im: change(self.im) }
    }

    /// The elementwise product.
    pub fn times(self, other: Self) -> Self {
        self.combine(other, Tensor::mul)
    }

    fn combine(self, other: Self, multiply: fn(Tensor<D>, Tensor<D>) -> Tensor<D>) -> Self {
        let re = multiply(self.re.clone(), other.re.clone()) - multiply(self.im.clone(), other.im.clone());
        Self { re, im: multiply(self.re, other.im) + multiply(self.im, other.re) }
    }

    fn swap_parts(self) -> Self {
        Self { re: self.im, im: self.re }
    }
}

impl ComplexTensor<2> {
    /// The unnormalised DFT of each row.
    pub fn fft(self) -> Self {
        let len = self.re.dims()[1];
        if len <= MAX_RADIX {
            let matrix = Self::constant(&twiddles(len, len, len), [len, len], &self.re);
            return self.combine(matrix, Tensor::matmul);
        }
        match (2..=MAX_RADIX).rfind(|radix| len.is_multiple_of(*radix)) {
            Some(radix) => self.cooley_tukey(radix, len / radix),
            None => self.bluestein(),
        }
    }

    /// Reads each row as a `p × q` matrix and transforms its columns, then its rows.
    fn cooley_tukey(self, p: usize, q: usize) -> Self {
        let rows = self.re.dims()[0];
        let twiddles = ComplexTensor::constant(&twiddles(q, p, p * q), [1, q, p], &self.re);
        let columns = self.map(|part| part.reshape([rows, p, q]).transpose().reshape([rows * q, p])).fft();
        let turned = columns.map(|part| part.reshape([rows, q, p])).times(twiddles);
        let done = turned.map(|part| part.transpose().reshape([rows * p, q])).fft();
        done.map(|part| part.reshape([rows, p, q]).transpose().reshape([rows, p * q]))
    }

    /// A length without small factors becomes a convolution, whose length is a power of two.
    fn bluestein(self) -> Self {
        let [rows, len] = self.re.dims();
        let padded = (2 * len - 1).next_power_of_two();
        let chirp: Vec<_> = (0..len).map(|j| root_of_unity(j * j, 2 * len)).collect();
        let mut filter = vec![Complex64::ZERO; padded];
        for (j, value) in chirp.iter().enumerate() {
            filter[j] = value.conj() / padded as f64;
            filter[(padded - j) % padded] = filter[j];
        }
        FftPlanner::new().plan_fft_forward(padded).process(&mut filter);

        let like = self.re.clone();
        let chirp = || Self::constant(&chirp, [1, len], &like);
        let zeros = Tensor::zeros([rows, padded - len], (&like.device(), like.dtype()));
        let spectrum = self.times(chirp()).map(|part| Tensor::cat(vec![part, zeros.clone()], 1)).fft();
        // Swapping the parts before and after turns the DFT into its unnormalised inverse.
        let convolved =
            spectrum.times(Self::constant(&filter, [1, padded], &like)).swap_parts().fft().swap_parts();
        convolved.map(|part| part.narrow(1, 0, len)).times(chirp())
    }
}

fn twiddles(rows: usize, cols: usize, order: usize) -> Vec<Complex64> {
    (0..rows * cols).map(|i| root_of_unity(i / cols * (i % cols), order)).collect()
}
