//! Compresses a colour image by t-SVD, with each pixel's red, green and blue as a tube.
//!
//! `cargo run --release --example compress_image -- [IMAGE [OUTPUT.png]]`

use burn::tensor::{Device, Tensor, TensorData};
use image::{Rgb, RgbImage};
use tproduct::{Transform, Truncation, frobenius_norm, svd};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut paths = std::env::args_os().skip(1);
    let rings = |x: u32, y: u32| {
        Rgb([(x * x + y * y) / 400, x.abs_diff(y), (x + 2 * y) / 4].map(|level| level.min(255) as u8))
    };
    let photo = match paths.next() {
        Some(path) => image::open(path)?.into_rgb8(),
        None => RgbImage::from_fn(320, 240, rings),
    };
    let (width, height) = (photo.width() as usize, photo.height() as usize);
    let pixels = TensorData::new(photo.to_vec(), [height, width, 3]);
    let image = Tensor::<3>::from_data(pixels, &Device::default());

    // The fitted transform finds this image's own brightness and colour axes. Truncating by energy
    // then spends most of the rank on brightness.
    let transform = Transform::fit(image.clone())?;
    let mut smaller = image.clone();
    for share in [0.99, 0.999, 0.9999] {
        let parts = svd(image.clone(), &transform, Truncation::Energy(share))?;
        let ranks = parts.spectrum.multi_rank();
        let kept = ranks.iter().sum::<usize>() * (height + width);
        smaller = parts.reconstruct();
        let error = frobenius_norm(smaller.clone() - image.clone())? / frobenius_norm(image.clone())?;
        let (size, error) = (100.0 * kept as f64 / photo.len() as f64, 100.0 * error.into_scalar::<f64>());
        println!("energy {share:<6}: ranks {ranks:?}, {size:.1} % of the numbers, error {error:.1} %");
    }
    if let Some(path) = paths.next() {
        let bytes =
            smaller.clamp(0.0, 255.0).round().into_data().iter::<f32>().map(|level| level as u8).collect();
        RgbImage::from_raw(photo.width(), photo.height(), bytes).ok_or("wrong size")?.save(path)?;
    }
    Ok(())
}
