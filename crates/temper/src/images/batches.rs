//! Cropped and mirrored batches of training images, from wherever they are fastest to fetch.

use burn::tensor::{Device, Int, Tensor, TensorData};
use temper_data::{Augmentation, ImageSet};

use crate::images;

/// The most of a GPU's memory that the images take, so that the network has the rest. It holds all of CIFAR.
const MOST_BYTES_ON_DEVICE: u64 = 1 << 30;

pub(crate) struct Batches<'a> {
    images: &'a ImageSet,
    augmentation: Augmentation,
    device: &'a Device,
    /// On a GPU: `[images, channels, height · width + 1]`. The last pixel is black, and stands for the padding.
    planes: Option<Tensor<3>>,
}

impl<'a> Batches<'a> {
    pub fn new(images: &'a ImageSet, augmentation: Augmentation, device: &'a Device) -> Self {
        let [channels, height, width] = images.shape();
        let bytes = (images.len() * channels * (height * width + 1) * size_of::<f32>()) as u64;
        let fits = |largest: u64| bytes <= largest.min(MOST_BYTES_ON_DEVICE);
        let planes = temper_kernels::largest_buffer(device).is_some_and(fits).then(|| planes(images, device));
        Self { images, augmentation, device, planes }
    }

    /// The images with these `indices`: `[indices, channels, height, width]`.
    pub fn get(&self, indices: &[usize], seed: u64) -> Tensor<4> {
        let Some(planes) = &self.planes else {
            return images::tensor(self.images, indices, self.augmentation, seed, self.device);
        };
        let (count, [channels, height, width]) = (indices.len(), self.images.shape());
        let (black, mut rows, mut columns) = (height * width, Vec::new(), Vec::new());
        for crop in self.augmentation.crops(seed).take(count) {
            rows.extend((0..height).map(|y| crop.source_row(y, height).map_or(black, |y| y * width)));
            columns.extend((0..width).map(|x| crop.source_column(x, width).unwrap_or(black)));
        }
        let sources =
            self.send(&rows).reshape([count, height, 1]) + self.send(&columns).reshape([count, 1, width]);
        let sources = sources.clamp_max(black as i32).reshape([count, 1, black]).repeat_dim(1, channels);
        planes
            .clone()
            .select(0, self.send(indices))
            .gather(2, sources)
            .reshape([count, channels, height, width])
    }

    fn send(&self, numbers: &[usize]) -> Tensor<1, Int> {
        Tensor::from_data(&Vec::from_iter(numbers.iter().map(|number| *number as i64))[..], self.device)
    }
}

fn planes(images: &ImageSet, device: &Device) -> Tensor<3> {
    let [channels, height, width] = images.shape();
    let shape = [images.len(), channels, height * width + 1];
    let mut values = Vec::with_capacity(shape.iter().product());
    for index in 0..images.len() {
        let image = images.batch(&[index], Augmentation::default(), 0);
        values.extend(image.chunks(height * width).flat_map(|plane| plane.iter().copied().chain([0.0])));
    }
    Tensor::from_data(TensorData::new(values, shape), device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_crops_and_mirrors_as_the_host_does() {
        let (images, device) = (temper_data::mnist::sample().test.first(5), Device::default());
        for (flip, crop_padding) in [(false, 0), (true, 0), (false, 9), (true, 9), (true, 40)] {
            let augmentation = Augmentation { flip, crop_padding };
            let planes = Some(planes(&images, &device));
            let batches = Batches { images: &images, augmentation, device: &device, planes };
            let indices = [4, 0, 2, 2, 1, 3].repeat(4);
            let found = Vec::from_iter(batches.get(&indices, 7).into_data().iter::<f32>());
            assert!(found == images.batch(&indices, augmentation, 7), "{augmentation:?}");
        }
    }
}
