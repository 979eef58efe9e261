//! The host linear algebra behind transforms that come from a user's matrix or data.

use burn::tensor::TensorData;
use faer::{Mat, MatRef};

use crate::{Error, Result};

/// The row-major inverse and the singular values of a row-major matrix.
pub(super) fn invert(size: usize, matrix: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    let svd = MatRef::from_row_major_slice(matrix, size, size).svd().map_err(|_| Error::NoConvergence)?;
    let values: Vec<f64> = svd.S().column_vector().iter().copied().collect();
    let condition = if values[size - 1] > 0.0 { values[0] / values[size - 1] } else { f64::INFINITY };
    if condition * f64::from(f32::EPSILON) >= 1.0 {
        return Err(Error::SingularTransform { condition });
    }
    let inverse = Mat::from_fn(size, size, |i, j| svd.V()[(i, j)] / values[j]) * svd.U().transpose();
    Ok(((0..size * size).map(|i| inverse[(i / size, i % size)]).collect(), values))
}

/// The row-major matrix whose rows are the tubes' singular directions, the strongest first.
pub(super) fn principal_directions(len: usize, tubes: &TensorData) -> Result<Vec<f64>> {
    const TUBES_PER_BLOCK: usize = 4096;
    let largest = tubes.iter::<f64>().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let mut values = tubes.iter::<f64>().map(|value| value / largest).peekable();
    let mut gram = Mat::<f64>::zeros(len, len);
    while values.peek().is_some() {
        let block: Vec<f64> = values.by_ref().take(len * TUBES_PER_BLOCK).collect();
        let block = MatRef::from_column_major_slice(&block, len, block.len() / len);
        gram += block * block.transpose();
    }
    let svd = gram.svd().map_err(|_| Error::NoConvergence)?;
    // A singular vector's sign is arbitrary. Making its largest entry positive fixes it.
    let oriented = svd.U().col_iter().flat_map(|direction| {
        let peak =
            direction.iter().fold(0.0f64, |peak, value| if value.abs() > peak.abs() { *value } else { peak });
        direction.iter().map(move |value| value * peak.signum())
    });
    Ok(oriented.collect())
}
