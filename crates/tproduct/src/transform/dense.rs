//! A transform held as a matrix and its inverse.

use std::sync::{Mutex, OnceLock, PoisonError};

use burn::tensor::{Tensor, TensorData};

use super::Direction;
use crate::nn::Mixers;

pub(crate) struct Dense {
    size: usize,
    forward: Vec<f64>,
    inverse: Vec<f64>,
    /// Copies on the devices seen so far, so that a step uploads nothing.
    uploaded: Mutex<Vec<(Direction, Tensor<3>)>>,
    mixers: OnceLock<Box<Mixers>>,
}

impl Dense {
    /// Both matrices are row-major.
    pub(super) fn new(size: usize, forward: Vec<f64>, inverse: Vec<f64>) -> Self {
        Self { size, forward, inverse, uploaded: Mutex::default(), mixers: OnceLock::new() }
    }

    pub(super) fn orthonormal(size: usize, forward: Vec<f64>) -> Self {
        let inverse = (0..size * size).map(|i| forward[i % size * size + i / size]).collect();
        Self::new(size, forward, inverse)
    }

    pub(super) fn data(&self, direction: Direction) -> TensorData {
        let values = if direction == Direction::Forward { &self.forward } else { &self.inverse };
        TensorData::new(values.clone(), [self.size, self.size])
    }

    /// The matrix as `[1, c, c]`, with the device and element type of `like`.
    pub(crate) fn tensor(&self, direction: Direction, like: &Tensor<3>) -> Tensor<3> {
        let (device, dtype) = (like.device().without_autodiff(), like.dtype());
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |(way, matrix): &&(Direction, Tensor<3>)| {
            *way == direction && matrix.dtype() == dtype && matrix.device() == device
        };
        if let Some((_, matrix)) = uploaded.iter().find(fits) {
            return matrix.clone();
        }
        let matrix = Tensor::<2>::from_data(self.data(direction), (&device, dtype)).unsqueeze();
        uploaded.push((direction, matrix.clone()));
        matrix
    }

    /// The matrices as the fused layer kernel reads them.
    pub(crate) fn mixers(&self) -> &Mixers {
        self.mixers.get_or_init(|| Box::new(Mixers::new(self.size, &self.forward, &self.inverse)))
    }
}
