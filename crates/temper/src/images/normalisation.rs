//! The normalisations that training scripts use.

use temper_models::ImageInput;

pub(super) struct Usual {
    pub name: &'static str,
    pub mean: &'static [f32],
    pub deviation: &'static [f32],
}

pub(super) const USUAL: [Usual; 6] = [
    Usual { name: "ImageNet's", mean: &[0.485, 0.456, 0.406], deviation: &[0.229, 0.224, 0.225] },
    Usual { name: "CIFAR's", mean: &[0.4914, 0.4822, 0.4465], deviation: &[0.247, 0.2435, 0.2616] },
    Usual { name: "MNIST's", mean: &[0.1307], deviation: &[0.3081] },
    Usual { name: "that to ±1", mean: &[0.5], deviation: &[0.5] },
    Usual { name: "that to 0 to 255", mean: &[0.0], deviation: &[0.003_921_569] },
    Usual { name: "none", mean: &[0.0], deviation: &[1.0] },
];

impl Usual {
    /// For images of `shape`, unless it is for more channels than they have.
    pub fn input(&self, shape: [usize; 3]) -> Option<ImageInput> {
        let [mean, deviation] =
            [self.mean, self.deviation].map(|values| values.repeat(shape[0] / values.len()));
        (!mean.is_empty()).then_some(ImageInput { shape, mean, deviation })
    }
}
