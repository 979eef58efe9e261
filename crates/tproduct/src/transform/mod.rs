//! The invertible map along tubes that defines a t-product.

mod apply;
mod dense;
mod fft;
mod fit;
mod haar;
mod harmonic;
mod metric;
mod slices;

use std::fmt;
use std::sync::Arc;

use burn::tensor::{Tensor, TensorData};

pub(crate) use dense::Dense;
use harmonic::Harmonic;
pub(crate) use slices::SliceLayout;

use crate::error::check_count;
use crate::{Error, Result};

/// Up to this tube length a matrix product beats the fast transforms.
const DENSE_UP_TO: usize = 256;

/// The matrix `M` that is applied to every tube before slices are multiplied. Clones share it.
///
/// | Constructor | `M` | Cost per tube of length `c` > 256 |
/// | --- | --- | --- |
/// | [`dct`](Self::dct) | orthonormal DCT-II | `c log c` |
/// | [`fourier`](Self::fourier) | unnormalised DFT | `c log c` |
/// | [`haar`](Self::haar) | orthonormal Haar wavelet | `c` |
/// | [`identity`](Self::identity) | `I` | `c` |
/// | [`from_matrix`](Self::from_matrix) | yours | `c²` |
/// | [`fit`](Self::fit) | your data's principal directions | `c²` |
#[derive(Clone)]
pub struct Transform(Arc<Inner>);

struct Inner {
    name: &'static str,
    method: Method,
    layout: SliceLayout,
    /// `‖M‖²_F / c`: the `ℓ` of `MᴴM = ℓ·I`, where that holds.
    energy_gain: f64,
    /// The smallest and the largest singular value of `M`.
    gains: [f64; 2],
}

enum Method {
    Dense(Dense),
    Harmonic(Harmonic),
    Haar,
    Identity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Inverse,
}

impl Transform {
    /// The longest tube of a built-in transform.
    pub const MAX_TUBE_LEN: usize = 1 << 24;
    /// The longest tube of a transform that is given by, or fitted as, a matrix.
    pub const MAX_MATRIX_SIZE: usize = 4096;

    /// The orthonormal DCT-II, as SciPy's `dct(x, norm="ortho")`. The usual choice.
    ///
    /// # Errors
    /// If `tube_len` is 0 or above [`MAX_TUBE_LEN`](Self::MAX_TUBE_LEN). So for the next three.
    pub fn dct(tube_len: usize) -> Result<Self> {
        check_count("the tube length", tube_len, Self::MAX_TUBE_LEN)?;
        Ok(Self::orthonormal("dct", tube_len, Harmonic::dct(tube_len).into_method()))
    }

    /// The unnormalised DFT, as NumPy's `fft`. It gives Kilmer and Martin's t-product, which
    /// multiplies tubes by circular convolution. Tensors stay real on the way in and out.
    pub fn fourier(tube_len: usize) -> Result<Self> {
        check_count("the tube length", tube_len, Self::MAX_TUBE_LEN)?;
        let layout = SliceLayout::fourier(tube_len);
        let method = Harmonic::fourier(layout).into_method();
        let energy_gain = tube_len as f64;
        Ok(Self(Arc::new(Inner {
            name: "fourier",
            method,
            layout,
            energy_gain,
            gains: [energy_gain.sqrt(); 2],
        })))
    }

    /// The orthonormal Haar wavelet at full depth: the average first, then details from coarse to
    /// fine. Any length works: at a level of odd length, the last value moves up unchanged.
    pub fn haar(tube_len: usize) -> Result<Self> {
        check_count("the tube length", tube_len, Self::MAX_TUBE_LEN)?;
        let short = || Method::Dense(Dense::orthonormal(tube_len, haar::matrix(tube_len)));
        Ok(Self::orthonormal("haar", tube_len, if tube_len <= DENSE_UP_TO { short() } else { Method::Haar }))
    }

    /// No transform: frontal slices are multiplied as they are.
    pub fn identity(tube_len: usize) -> Result<Self> {
        check_count("the tube length", tube_len, Self::MAX_TUBE_LEN)?;
        Ok(Self::orthonormal("identity", tube_len, Method::Identity))
    }

    /// Any invertible real matrix. A transformed tube is `matrix · tube`.
    ///
    /// # Shapes
    /// `matrix`: `[c, c]`, as nested arrays or a tensor's `into_data()`.
    ///
    /// # Errors
    /// If the matrix is not square, not finite, larger than
    /// [`MAX_MATRIX_SIZE`](Self::MAX_MATRIX_SIZE), or singular in `f32` precision.
    pub fn from_matrix(matrix: impl Into<TensorData>) -> Result<Self> {
        let matrix: TensorData = matrix.into();
        let size = match *matrix.shape().as_slice() {
            [rows, cols] if rows == cols => rows,
            ref shape => return Err(Error::shape("the transform's matrix", shape, "must be square")),
        };
        check_count("the size of the transform's matrix", size, Self::MAX_MATRIX_SIZE)?;
        let forward: Vec<f64> = matrix.iter().collect();
        if !forward.iter().all(|value| value.is_finite()) {
            return Err(Error::NonFinite { operand: "the transform's matrix" });
        }
        let (inverse, singular_values) = fit::invert(size, &forward)?;
        let gains =
            [f64::min, f64::max].map(|pick| singular_values.iter().copied().fold(singular_values[0], pick));
        let energy_gain = singular_values.iter().map(|value| value * value).sum::<f64>() / size as f64;
        let method = Method::Dense(Dense::new(size, forward, inverse));
        Ok(Self(Arc::new(Inner {
            name: "matrix",
            method,
            layout: SliceLayout::real(size),
            energy_gain,
            gains,
        })))
    }

    /// The orthonormal transform that packs most of the energy of `data` into the first slices: its
    /// rows are the left singular vectors of the `c`-row matrix of all tubes. Fit it on training
    /// data, and keep its [`matrix`](Self::matrix) with anything that you save.
    ///
    /// # Shapes
    /// `data`: `[..., c]`.
    ///
    /// # Errors
    /// If `data` is empty or not finite, or `c` is above [`MAX_MATRIX_SIZE`](Self::MAX_MATRIX_SIZE).
    pub fn fit<const D: usize>(data: Tensor<D>) -> Result<Self> {
        let dims = data.dims();
        if dims.contains(&0) {
            return Err(Error::shape("the data", &dims, "must not be empty"));
        }
        let tube_len = dims[D - 1];
        check_count("the tube length of a fitted transform", tube_len, Self::MAX_MATRIX_SIZE)?;
        crate::error::check_finite("the data", &data)?;
        let matrix = fit::principal_directions(tube_len, &data.into_data())?;
        Ok(Self::orthonormal("fitted", tube_len, Method::Dense(Dense::orthonormal(tube_len, matrix))))
    }

    fn orthonormal(name: &'static str, tube_len: usize, method: Method) -> Self {
        Self(Arc::new(Inner {
            name,
            method,
            layout: SliceLayout::real(tube_len),
            energy_gain: 1.0,
            gains: [1.0; 2],
        }))
    }

    /// The constructor that made it: `dct`, `fourier`, `haar`, `identity`, `matrix` or `fitted`.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// The tube length `c`.
    pub fn tube_len(&self) -> usize {
        self.0.layout.len()
    }

    /// Whether `MᵀM = I`, so that transforming keeps norms and inner products.
    pub fn is_orthonormal(&self) -> bool {
        self.0.gains.iter().all(|gain| (gain - 1.0).abs() < 1e-5)
    }

    /// The `[c, c]` matrix, in `f64`, of a transform made by [`from_matrix`](Self::from_matrix) or
    /// [`fit`](Self::fit), from which `from_matrix` restores it. `None` for the built-in ones.
    pub fn matrix(&self) -> Option<TensorData> {
        match (&self.0.method, self.0.name) {
            (Method::Dense(dense), "matrix" | "fitted") => Some(dense.data(Direction::Forward)),
            _ => None,
        }
    }

    pub(crate) fn energy_gain(&self) -> f64 {
        self.0.energy_gain
    }

    pub(crate) fn layout(&self) -> SliceLayout {
        self.0.layout
    }

    /// The matrices, if the tubes are short and the slices real: the case of the fused layer kernel.
    pub(crate) fn short_and_real(&self) -> Option<&Dense> {
        match &self.0.method {
            Method::Dense(dense) if self.tube_len() <= DENSE_UP_TO && self.layout().pairs == 0 => Some(dense),
            _ => None,
        }
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Transform({}, {})", self.0.name, self.tube_len())
    }
}
