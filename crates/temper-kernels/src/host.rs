//! Reading the tensors of the CPU backends in place.

use std::cell::Cell;
use std::ops::Deref;

#[cfg(any(feature = "flex", feature = "ndarray"))]
use burn::backend::BackendTensor;
use burn::backend::DispatchTensorKind;
use burn::tensor::{DType, Device, Shape, Tensor, TensorData};

thread_local!(static PORTABLE: Cell<bool> = const { Cell::new(false) });

/// Runs `work` with the kernels turned off on this thread, so that every operation takes its
/// portable form. Tests and benchmarks compare the two forms this way.
pub fn portably<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            PORTABLE.set(self.0);
        }
    }
    let _restore = Restore(PORTABLE.replace(true));
    work()
}

/// Whether the kernels can take `tensor`: it is `f32`, not empty, and on flex or ndarray.
pub fn on_host<const D: usize>(tensor: &Tensor<D>) -> bool {
    !PORTABLE.get()
        && tensor.dtype() == DType::F32
        && tensor.shape().num_elements() > 0
        && is_cpu(&tensor.device())
}

/// Whether `device` is of the flex or the ndarray backend.
#[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
pub fn is_cpu(device: &Device) -> bool {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "flex")]
        burn::backend::DispatchDevice::Flex(_) => true,
        #[cfg(feature = "ndarray")]
        burn::backend::DispatchDevice::NdArray(_) => true,
        #[allow(unreachable_patterns, reason = "the variants depend on Burn's features")]
        _ => false,
    }
}

/// The bytes of the largest tensor that the adapter of a GPU `device` allows. A CPU has no such limit.
pub fn largest_buffer(device: &Device) -> Option<u64> {
    match device.clone().without_autodiff().as_dispatch() {
        #[cfg(feature = "wgpu")]
        burn::backend::DispatchDevice::Cube(device) => {
            Some(device.client().properties().memory.max_page_size)
        }
        #[allow(unreachable_patterns, reason = "the variants depend on Burn's features")]
        _ => None,
    }
}

/// The values of an `f32` tensor as one row-major slice. A contiguous CPU tensor is not copied.
#[derive(Clone, Debug)]
pub struct HostTensor {
    shape: Shape,
    storage: Storage,
}

#[derive(Clone, Debug)]
#[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
enum Storage {
    #[cfg(feature = "flex")]
    Flex(burn::backend::flex::FlexTensor),
    #[cfg(feature = "ndarray")]
    NdArray(std::sync::Arc<burn::backend::ndarray::NdArrayTensor>),
    Copied(TensorData),
}

impl HostTensor {
    /// Views `tensor`, of any shape, without its autodiff graph. A tensor for which [`on_host`]
    /// does not hold is read back and converted.
    pub fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        let shape = tensor.shape();
        let tensor = tensor.without_autodiff();
        let in_place = on_host(&tensor).then(|| Storage::share(tensor.clone().into_dispatch().kind));
        let storage = in_place.flatten().unwrap_or_else(|| Storage::Copied(tensor.into_data_as::<f32>()));
        Self { shape, storage }
    }

    /// The tensor's dimensions.
    ///
    /// # Panics
    /// If its rank is not `D`.
    pub fn dims<const D: usize>(&self) -> [usize; D] {
        assert_eq!(self.shape.num_dims(), D, "wrong rank");
        self.shape.dims()
    }

    /// The tensor's shape.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }
}

#[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
impl Storage {
    fn share(kind: DispatchTensorKind) -> Option<Self> {
        match kind {
            #[cfg(feature = "flex")]
            DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => {
                Some(Self::Flex(if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() }))
            }
            #[cfg(feature = "ndarray")]
            DispatchTensorKind::NdArray(BackendTensor::Float(tensor)) => {
                Some(Self::NdArray(tensor.into())).filter(|storage| storage.values().is_some())
            }
            _ => None,
        }
    }

    fn values(&self) -> Option<&[f32]> {
        match self {
            #[cfg(feature = "flex")]
            Self::Flex(tensor) => tensor.as_slice(),
            #[cfg(feature = "ndarray")]
            Self::NdArray(tensor) => match &**tensor {
                burn::backend::ndarray::NdArrayTensor::F32(storage) => storage.view().to_slice(),
                _ => None,
            },
            Self::Copied(data) => data.as_slice().ok(),
        }
    }
}

impl Deref for HostTensor {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.storage.values().expect("`new` keeps only contiguous f32 storage")
    }
}
