//! Refusing at once a training that the machine's memory cannot hold.

use super::CascadeParams;
use crate::memory::available_memory;
use crate::settings::Invalid;
use crate::{Device, NetworkName};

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

/// A training whose memory is to be checked.
#[derive(Clone, Copy, Debug)]
pub struct MemoryNeed<'a> {
    /// Its network, batch size and largest K.
    pub params: &'a CascadeParams,
    /// `[channels, height, width]` of its images.
    pub shape: [usize; 3],
    /// Their number.
    pub images: usize,
}

impl MemoryNeed<'_> {
    /// Checks `batch_size` against the memory that is free. That of a GPU is not known.
    ///
    /// # Errors
    /// If a batch does not fit. The error names the largest that does.
    pub fn check(self, device: &Device) -> Result<(), Invalid> {
        let CascadeParams { network, start_k, batch_size, .. } = *self.params;
        let [_, height, width] = self.shape;
        check_batch(
            batch_size,
            self.images,
            self.shape,
            bytes_per_image(network, height * width, start_k),
            device,
        )
    }
}

/// Checks that a batch of so many of all `images` of `shape` fits, if `each` takes so many bytes.
pub(super) fn check_batch(
    batch_size: usize,
    images: usize,
    [_, height, width]: [usize; 3],
    each: u64,
    device: &Device,
) -> Result<(), Invalid> {
    let Some(available) = available_memory().filter(|_| temper_kernels::is_cpu(device)) else {
        return Ok(());
    };
    let needed = each * batch_size.min(images) as u64;
    let advice = match available / each {
        0 | 1 => "lower `image_size`".to_owned(),
        fitting => format!("lower it to {fitting}, or lower `image_size`"),
    };
    let problem = format_args!(
        "is {batch_size}, and a batch of {height} × {width} images needs about {:.1} GB of memory, where {:.1} GB are free; {advice}",
        needed as f64 / GIGABYTE,
        available as f64 / GIGABYTE
    );
    Invalid::unless(needed <= available, "batch_size", problem)
}
