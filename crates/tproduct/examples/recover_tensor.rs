//! Recovers a tensor of low tubal rank from corrupted cells and from missing ones, or restores a photo.
//!
//! `cargo run --release --example recover_tensor -- [PHOTO [RESTORED.png]]`

use std::error::Error;
use std::ffi::OsString;

use burn::tensor::{Device, Distribution, Tensor, TensorData};
use image::RgbImage;
use tproduct::{Recovered, Transform, complete, frobenius_norm, product, robust_pca};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let device = Device::default();
    device.seed(0);
    let mut paths = std::env::args_os().skip(1);
    match paths.next() {
        Some(photo) => restore(photo, paths.next(), &device),
        None => recover(&device),
    }
}

fn recover(device: &Device) -> Outcome {
    let dct = Transform::dct(100)?;
    let random = |shape, distribution| Tensor::<3>::random(shape, distribution, device);
    let of_rank = |rank| {
        let [left, right] =
            [[100, rank, 100], [rank, 100, 100]].map(|shape| random(shape, Distribution::Normal(0.0, 0.1)));
        product(left, right, &dct)
    };
    let share_of_cells = |share| random([100; 3], Distribution::Bernoulli(share));

    println!("Robust PCA of a 100³ tensor of tubal rank 5, with ±1 added to 10 % of its cells");
    let truth = of_rank(5)?;
    let errors = share_of_cells(0.1) * (share_of_cells(0.5) * 2.0 - 1.0);
    report(&robust_pca(truth.clone() + errors, &dct)?, &truth)?;

    println!("\nCompletion of a 100³ tensor of tubal rank 10 from 57 % of its cells");
    let truth = of_rank(10)?;
    let observed = share_of_cells(0.57);
    report(&complete(truth.clone() * observed.clone(), observed.bool(), &dct)?, &truth)
}

/// Gives 10 % of a photo's pixels a random colour, and removes that noise again.
fn restore(path: OsString, output: Option<OsString>, device: &Device) -> Outcome {
    let photo = image::open(path)?.into_rgb8();
    let [height, width] = [photo.height() as usize, photo.width() as usize];
    let truth = Tensor::<3>::from_data(TensorData::new(photo.to_vec(), [height, width, 3]), device);
    let hit = Tensor::<3>::random([height, width, 1], Distribution::Bernoulli(0.1), device);
    let noisy = truth.clone() + hit * (truth.random_like(Distribution::Uniform(0.0, 255.0)) - truth.clone());
    println!(
        "With 10 % of the pixels in random colours, the photo is off by {:.1e}",
        distance(&noisy, &truth)?
    );

    let found = robust_pca(noisy, &Transform::fourier(3)?)?;
    report(&found, &truth)?;
    if let Some(output) = output {
        let levels = found.low_rank.clamp(0.0, 255.0).round().into_data();
        let bytes = levels.iter::<f32>().map(|level| level as u8).collect();
        RgbImage::from_raw(photo.width(), photo.height(), bytes).ok_or("wrong size")?.save(output)?;
    }
    Ok(())
}

fn report(found: &Recovered, truth: &Tensor<3>) -> Outcome {
    println!("converged: {} after {} steps", found.converged, found.iterations);
    println!("rank: {}", found.rank);
    println!("relative error: {:.1e}", distance(&found.low_rank, truth)?);
    Ok(())
}

fn distance(found: &Tensor<3>, truth: &Tensor<3>) -> Outcome<f64> {
    Ok((frobenius_norm(found.clone() - truth.clone())? / frobenius_norm(truth.clone())?).into_scalar())
}
