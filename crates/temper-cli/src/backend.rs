//! Choosing a Burn device by name.

use std::fmt;
use std::str::FromStr;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The flags that say where a program runs.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Machine {
    /// flex, ndarray, wgpu, or wgpu:N for adapter N
    #[arg(long, value_name = "B", default_value_t)]
    pub backend: Backend,
    /// Threads for each job [default: the cores, shared among the jobs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

impl Machine {
    /// Sets the number of threads, if one was given.
    pub fn use_threads(&self) -> crate::error::Result<()> {
        self.threads.map_or(Ok(()), |threads| use_threads(threads.into()))
    }
}

/// A value of `--backend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// Burn's CPU backend.
    Flex,
    /// The CPU through burn-ndarray.
    NdArray,
    /// A GPU through wgpu: the adapter of this number, or the best one.
    Wgpu(Option<usize>),
}

impl Default for Backend {
    /// Flex, or else the backend that the build has.
    fn default() -> Self {
        match (cfg!(feature = "flex"), cfg!(feature = "ndarray"), cfg!(feature = "wgpu")) {
            (false, true, _) => Self::NdArray,
            (false, false, true) => Self::Wgpu(None),
            _ => Self::Flex,
        }
    }
}

impl Backend {
    /// The device, without autodiff, and its description.
    ///
    /// # Errors
    /// If the backend was not compiled in, or wgpu finds no such adapter.
    pub fn open(self) -> Result<(Device, String), Error> {
        #[cfg(any(feature = "flex", feature = "ndarray"))]
        let cpu = || format!("CPU ({})", temper_kernels::simd::Isa::current().name());
        match self {
            #[cfg(feature = "flex")]
            Self::Flex => Ok((Device::flex(), cpu())),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
            Self::NdArray => Ok((Device::ndarray(), cpu())),
            #[cfg(feature = "wgpu")]
            Self::Wgpu(adapter) => open_wgpu(adapter),
            #[allow(unreachable_patterns, reason = "a build may have every backend")]
            _ => Err(Error::Backend(format!(
                "this build has no {0} backend; build again with `--features {0}`",
                self.feature()
            ))),
        }
    }

    fn feature(self) -> &'static str {
        match self {
            Self::Flex => "flex",
            Self::NdArray => "ndarray",
            Self::Wgpu(_) => "wgpu",
        }
    }
}

#[cfg(feature = "wgpu")]
fn open_wgpu(adapter: Option<usize>) -> Result<(Device, String), Error> {
    let adapters = Device::enumerate(burn::tensor::DeviceType::Wgpu).into_vec();
    let advice = "install a Vulkan, Metal or DirectX 12 driver, or use `--backend flex`";
    let name = |device: &Device| {
        device.identity().map_or_else(|| "an unnamed adapter".to_owned(), |identity| identity.name)
    };
    let device = match adapter {
        _ if adapters.is_empty() => return Err(Error::Backend(format!("wgpu finds no adapter; {advice}"))),
        None => Device::wgpu_options()
            .init()
            .map_err(|cause| Error::Backend(format!("wgpu cannot start ({cause}); {advice}")))?,
        Some(number) => adapters.get(number).cloned().ok_or_else(|| {
            let known: Vec<_> = adapters
                .iter()
                .enumerate()
                .map(|(number, device)| format!("wgpu:{number} ({})", name(device)))
                .collect();
            Error::Backend(format!("wgpu has no adapter {number}; use {}", known.join(" or ")))
        })?,
    };
    Ok((device.clone(), name(&device)))
}

/// Sets the number of threads of Burn's CPU backends and of the kernels.
pub fn use_threads(threads: usize) -> Result<(), Error> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .map_err(|cause| Error::Workers(cause.into()))
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wgpu(Some(adapter)) => write!(formatter, "wgpu:{adapter}"),
            _ => formatter.write_str(self.feature()),
        }
    }
}

impl FromStr for Backend {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "flex" => Ok(Self::Flex),
            "ndarray" => Ok(Self::NdArray),
            "wgpu" => Ok(Self::Wgpu(None)),
            other => {
                let adapter = other.strip_prefix("wgpu:").and_then(|number| number.parse().ok());
                adapter
                    .map(|adapter| Self::Wgpu(Some(adapter)))
                    .ok_or("the backends are flex, ndarray, wgpu and wgpu:N")
            }
        }
    }
}
