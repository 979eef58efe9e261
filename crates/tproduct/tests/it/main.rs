//! The tests of `tproduct`, in one binary because each links Burn.

mod errors;
mod fixtures;
mod gradients;
mod kernel;
mod layers;
mod properties;
mod recovery;

use burn::tensor::{Device, TensorData};
use temper_testing::{devices, random, values};
use tproduct::Transform;

/// The first CPU backend.
fn cpu() -> Device {
    devices!(cpu).remove(0)
}

const TRANSFORMS: [&str; 6] = ["dct", "fourier", "haar", "identity", "fitted", "matrix"];

/// One of [`TRANSFORMS`]. The last is well conditioned, but not orthogonal.
fn transform(name: &str, c: usize) -> Transform {
    let near_identity =
        |(at, noise): (usize, f32)| f32::from(at.is_multiple_of(c + 1)) + 0.5 * noise / (c as f32).sqrt();
    let made = match name {
        "dct" => Transform::dct(c),
        "fourier" => Transform::fourier(c),
        "haar" => Transform::haar(c),
        "identity" => Transform::identity(c),
        "fitted" => Transform::fit(random([3, c], 5, &cpu())),
        _ => Transform::from_matrix(TensorData::new(
            values(c * c, 6).into_iter().enumerate().map(near_identity).collect(),
            [c, c],
        )),
    };
    made.unwrap()
}
