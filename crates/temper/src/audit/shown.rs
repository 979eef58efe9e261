//! The images that a report shows.

use serde::{Deserialize, Serialize};

/// An image that an attack broke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// Its place among the attacked images.
    pub index: usize,
    /// The model's wrong answer.
    pub answer: usize,
    /// The attacked image, `[channels, height, width]`.
    pub pixels: Vec<u8>,
    /// What the attack added, about a middle grey, and times [`magnification`](Self::magnification).
    pub change: Vec<u8>,
    /// The factor that makes the largest change reach black or white.
    pub magnification: f64,
}

impl Shown {
    /// From the values of an image, `clean` and `attacked`, from 0 to 1.
    pub fn new(index: usize, answer: usize, clean: &[f32], attacked: &[f32]) -> Self {
        let changes = || attacked.iter().zip(clean).map(|(attacked, clean)| attacked - clean);
        let magnification = 0.5 / changes().fold(1e-9_f32, |largest, change| largest.max(change.abs()));
        let byte = |value: f32| (255.0 * value).round() as u8;
        Self {
            index,
            answer,
            pixels: attacked.iter().copied().map(byte).collect(),
            change: changes().map(|change| byte(0.5 + magnification * change)).collect(),
            magnification: magnification.into(),
        }
    }
}
