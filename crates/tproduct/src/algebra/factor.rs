//! Factorising every transformed slice on the host, in parallel, with faer.

use burn::tensor::{DType, Element, Tensor, TensorData};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::solvers::DenseSolveCore;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::traits::ComplexField;
use faer::{Mat, MatRef, Par, c32, c64};
use temper_kernels::threads;

use crate::transform::SliceLayout;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Factorization {
    /// Gives the singular values and, if asked for, `U` and `V`.
    Svd(ComputeSvdVectors),
    /// Gives thin `Q` and `R`, with a real, non-negative diagonal in `R`.
    Qr,
    /// Gives the inverse, and the Frobenius norms of the slice and of its inverse.
    Inverse,
}

pub(super) struct Factored {
    /// Stacks of slices, stored like the input's and on its device, outside any graph.
    pub factors: Vec<Tensor<3>>,
    /// Numbers for each stored slice. The two parts of a complex slice have the same.
    pub values: Vec<Vec<f64>>,
}

impl Factorization {
    /// Factorises `[c, m, n]`. `f64` is worked on in `f64`, everything else in `f32`.
    pub fn of(self, slices: &Tensor<3>, layout: SliceLayout) -> Result<Factored> {
        if slices.dtype() == DType::F64 {
            self.of_all::<f64, c64>(slices, layout)
        } else {
            self.of_all::<f32, c32>(slices, layout)
        }
    }

    fn shapes(self, m: usize, n: usize) -> Vec<[usize; 2]> {
        let k = m.min(n);
        match self {
            Self::Svd(ComputeSvdVectors::No) => vec![],
            Self::Svd(ComputeSvdVectors::Thin) => vec![[m, k], [n, k]],
            Self::Svd(ComputeSvdVectors::Full) => vec![[m, m], [n, n]],
            Self::Qr => vec![[m, k], [k, n]],
            Self::Inverse => vec![[n, n]],
        }
    }

    fn of_all<R, C>(self, slices: &Tensor<3>, layout: SliceLayout) -> Result<Factored>
    where
        R: Scalar<Part = R> + Element + Default + Into<f64>,
        C: Scalar<Part = R>,
    {
        let [count, m, n] = slices.dims();
        let data = slices.to_data_as::<R>();
        let input = data.as_slice::<R>().expect("the data was just converted to this type");
        let shapes = self.shapes(m, n);
        let mut outputs: Vec<_> =
            shapes.iter().map(|[rows, cols]| vec![R::default(); count * rows * cols]).collect();

        let mut chunks: Vec<_> = outputs
            .iter_mut()
            .map(|all| {
                let len = all.len() / count;
                all.chunks_mut(len)
            })
            .collect();
        let mut places: Vec<Place<R>> = (input.chunks(m * n))
            .map(|input| Place { input, outputs: chunks.iter_mut().filter_map(Iterator::next).collect() })
            .collect();
        let imaginary = places.split_off(layout.real + layout.pairs);
        let partners =
            std::iter::repeat_with(|| None).take(layout.real).chain(imaginary.into_iter().map(Some));
        let values = threads::map(places.into_iter().zip(partners), |(re, im)| match im {
            None => self.of_one::<R>([m, n], re, None),
            Some(im) => self.of_one::<C>([m, n], re, Some(im)),
        });
        let mut values = values.into_iter().collect::<Result<Vec<_>>>()?;
        values.extend_from_within(layout.real..);

        let tensor = |(output, [rows, cols]): (Vec<R>, [usize; 2])| {
            Tensor::from_data(
                TensorData::new(output, [count, rows, cols]),
                (&slices.device(), slices.dtype()),
            )
        };
        Ok(Factored { factors: outputs.into_iter().zip(shapes).map(tensor).collect(), values })
    }

    fn of_one<'a, T: Scalar>(
        self,
        [m, n]: [usize; 2],
        mut re: Place<'a, T::Part>,
        mut im: Option<Place<'a, T::Part>>,
    ) -> Result<Vec<f64>> {
        // As integers, magnitudes keep their order, NaN comes last, and the loop is vectorised.
        let peak =
            |parts: &[T::Part]| parts.iter().map(|part| (*part).into().abs().to_bits()).fold(0, u64::max);
        let largest = f64::from_bits(peak(re.input).max(im.as_ref().map_or(0, |im| peak(im.input))));
        if !largest.is_finite() {
            return Err(Error::NonFinite { operand: "the tensor" });
        }
        // Entries near 1 keep faer's sums of squares from overflowing or vanishing.
        let scale = if largest > 0.0 { largest.log2().floor().max(-1000.0).exp2() } else { 1.0 };
        let shrink = scale.recip();
        let entry = |(re, im): (&T::Part, &T::Part)| T::narrow(c64::new((*re).into(), (*im).into()) * shrink);
        // A real `T` ignores the second part.
        let entries: Vec<T> =
            re.input.iter().zip(im.as_ref().map_or(re.input, |im| im.input)).map(entry).collect();
        let matrix = MatRef::from_row_major_slice(&entries, m, n);

        let (factors, values) = match self {
            Self::Svd(vectors) => singular_value_decomposition(matrix, scale, vectors, &self.shapes(m, n))?,
            Self::Qr => (unique_qr(matrix, scale), vec![]),
            Self::Inverse => {
                let inverse = matrix.partial_piv_lu().inverse();
                let norms = vec![frobenius(matrix) * scale, frobenius(inverse.as_ref()) / scale];
                (vec![(inverse, shrink)], norms)
            }
        };
        for (index, (factor, scale)) in factors.iter().enumerate() {
            let write = |place: &mut Place<'a, T::Part>, part: fn(c64) -> f64| {
                for (row, target) in factor.row_iter().zip(place.outputs[index].chunks_mut(factor.ncols())) {
                    row.iter()
                        .zip(target)
                        .for_each(|(value, target)| *target = T::part(part(value.widen()) * scale));
                }
            };
            write(&mut re, |value| value.re);
            im.iter_mut().for_each(|im| write(im, |value| value.im));
        }
        Ok(values)
    }
}

/// One stored slice of the input and of each output, all row-major.
struct Place<'a, R> {
    input: &'a [R],
    outputs: Vec<&'a mut [R]>,
}

/// A factor, and the number that it must still be multiplied by.
type Scaled<T> = (Mat<T>, f64);

fn singular_value_decomposition<T: Scalar>(
    matrix: MatRef<'_, T>,
    scale: f64,
    vectors: ComputeSvdVectors,
    shapes: &[[usize; 2]],
) -> Result<(Vec<Scaled<T>>, Vec<f64>)> {
    let (m, n) = matrix.shape();
    let mut factors: Vec<Scaled<T>> =
        shapes.iter().map(|[rows, cols]| (Mat::zeros(*rows, *cols), 1.0)).collect();
    let mut targets = factors.iter_mut().map(|(factor, _)| factor.as_mut());
    let mut values = faer::diag::Diag::<T>::zeros(m.min(n));
    let mut memory =
        MemBuffer::new(svd::svd_scratch::<T>(m, n, vectors, vectors, Par::Seq, Default::default()));
    let (u, v) = (targets.next(), targets.next());
    svd::svd(matrix, values.as_mut(), u, v, Par::Seq, MemStack::new(&mut memory), Default::default())
        .map_err(|_| Error::NoConvergence)?;
    Ok((factors, values.column_vector().iter().map(|value| value.widen().re * scale).collect()))
}

/// Moves the phase of each diagonal entry of `R` into `Q`, which makes a full-rank QR unique.
fn unique_qr<T: Scalar>(matrix: MatRef<'_, T>, scale: f64) -> Vec<Scaled<T>> {
    let qr = matrix.qr();
    let (mut q, mut r) = (qr.compute_thin_Q(), qr.thin_R().to_owned());
    for k in 0..r.nrows() {
        let pivot = r[(k, k)].widen();
        let phase = if pivot.norm() > 0.0 { pivot / pivot.norm() } else { c64::ONE };
        q.col_mut(k).iter_mut().for_each(|value| *value = T::narrow(value.widen() * phase));
        r.row_mut(k).iter_mut().for_each(|value| *value = T::narrow(value.widen() * phase.conj()));
    }
    vec![(q, 1.0), (r, scale)]
}

fn frobenius<T: Scalar>(matrix: MatRef<'_, T>) -> f64 {
    matrix
        .col_iter()
        .flat_map(|column| column.iter())
        .map(|value| value.widen().norm_sqr())
        .sum::<f64>()
        .sqrt()
}

/// The four kinds of number that a slice can hold.
trait Scalar: ComplexField + Copy {
    type Part: Copy + Into<f64> + Send + Sync;
    fn part(value: f64) -> Self::Part;
    fn narrow(value: c64) -> Self;
    fn widen(self) -> c64;
}

macro_rules! scalars {
    ($($real:ty, $complex:ty;)*) => {$(
        impl Scalar for $real {
            type Part = $real;
            fn part(value: f64) -> $real { value as $real }
            fn narrow(value: c64) -> Self { value.re as $real }
            fn widen(self) -> c64 { c64::new(self.into(), 0.0) }
        }
        impl Scalar for $complex {
            type Part = $real;
            fn part(value: f64) -> $real { value as $real }
            fn narrow(value: c64) -> Self { Self::new(value.re as $real, value.im as $real) }
            fn widen(self) -> c64 { c64::new(self.re.into(), self.im.into()) }
        }
    )*};
}
scalars!(f32, c32; f64, c64;);

/// The rounding unit of the precision that `dtype` is stored in.
pub(super) fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => f64::EPSILON,
        DType::F16 => burn::tensor::f16::EPSILON.to_f64(),
        DType::BF16 => burn::tensor::bf16::EPSILON.to_f64(),
        _ => f32::EPSILON.into(),
    }
}
