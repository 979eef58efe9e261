//! Refusing at once a training that the machine's memory cannot hold.

use burn::tensor::Device;
use temper_lab::{Invalid, available_memory};

use crate::{Config, NetworkName};

const GIGABYTE: f64 = 1e9;

/// About how many bytes a training step holds for each image of `pixels` in a batch that mixes `k` into one.
fn bytes_per_image(network: NetworkName, pixels: usize, k: usize) -> u64 {
    // Floats for each pixel: what the backward pass keeps, and its largest buffers, as measured on flex.
    let floats = match network {
        NetworkName::WideResNet(depth, widen) => 60 + widen * (130 + 85 * (depth / 6)),
        NetworkName::LeNet | NetworkName::SmallCnn | NetworkName::TNet | NetworkName::Mlp => 32,
    };
    4 * pixels as u64 * (floats + 6 * k) as u64
}

/// Checks `batch_size` for images of `shape`, of which `images` are trained on. A GPU's memory is not known.
pub(crate) fn check(
    config: &Config,
    [_, height, width]: [usize; 3],
    images: usize,
    device: &Device,
) -> Result<(), Invalid> {
    let Some(available) = available_memory().filter(|_| temper_kernels::is_cpu(device)) else {
        return Ok(());
    };
    let k = config.start_k.iter().copied().fold(1, usize::max);
    let each =
        config.network.iter().map(|network| bytes_per_image(*network, height * width, k)).fold(1, u64::max);
    let needed = each * config.batch_size.min(images) as u64;
    let advice = match available / each {
        0 | 1 => "lower `image_size`".to_owned(),
        fitting => format!("lower it to {fitting}, or lower `image_size`"),
    };
    let problem = format_args!(
        "is {}, and a batch of {height} × {width} images needs about {:.1} GB of memory, where {:.1} GB are free; {advice}",
        config.batch_size,
        needed as f64 / GIGABYTE,
        available as f64 / GIGABYTE
    );
    Invalid::unless(needed <= available, "batch_size", problem)
}
