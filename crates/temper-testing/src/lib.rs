//! What the tests of Temper's crates share: devices, seeded values, fixtures, comparisons and a sandbox.

mod sandbox;

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::{DType, Device, Gradients, Tensor, TensorData};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::{Dtype, SafeTensors};
pub use sandbox::{Record, Sandbox, files, number, wait_until};

/// A device of each CPU backend that the calling crate has as a feature; with `all`, of wgpu too.
#[macro_export]
macro_rules! devices {
    (cpu) => {{
        #[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
        let devices: Vec<burn::tensor::Device> = vec![
            #[cfg(feature = "flex")]
            burn::tensor::Device::flex(),
            #[cfg(feature = "ndarray")]
            burn::tensor::Device::ndarray(),
        ];
        devices
    }};
    (all) => {{
        let gpus: Vec<burn::tensor::Device> = vec![
            #[cfg(feature = "wgpu")]
            burn::tensor::Device::wgpu(Default::default()),
        ];
        [$crate::devices!(cpu), gpus].concat()
    }};
}

/// The settings of a property test that tries the same `cases` in every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// `len` values uniform in ±1.
pub fn values(len: usize, seed: u64) -> Vec<f32> {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    (0..len).map(|_| generator.random_range(-1.0..1.0)).collect()
}

/// An `f32` tensor of [`values`], the same on every device.
pub fn random<const D: usize>(shape: [usize; D], seed: u64, device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values(shape.iter().product(), seed), shape), device)
}

/// The array `name` of a safetensors file.
pub fn fixture(file: &[u8], name: &str) -> TensorData {
    let file = SafeTensors::deserialize(file).expect("a valid fixture file");
    let view = file.tensor(name).unwrap_or_else(|_| panic!("no fixture `{name}`"));
    let dtype = if view.dtype() == Dtype::F64 { DType::F64 } else { DType::F32 };
    TensorData::from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype)
}

/// A tensor's values, row-major.
pub fn numbers<const D: usize>(tensor: &Tensor<D>) -> Vec<f64> {
    tensor.to_data().iter().collect()
}

/// Asserts that no value is off by more than `tolerance` times the largest expected one.
#[track_caller]
pub fn assert_close<const D: usize>(
    found: &Tensor<D>,
    expected: &Tensor<D>,
    tolerance: f64,
    what: impl std::fmt::Display,
) {
    assert_eq!(found.dims(), expected.dims(), "{what}");
    assert_near(&numbers(found), &numbers(expected), tolerance, what);
}

/// [`assert_close`] for plain numbers.
#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Display) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let allowed = tolerance * expected.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= allowed,
            "{what}: value {index} is {found}, not {expected} ± {allowed:e}"
        );
    }
}

/// The gradient of `function` at `point`, by central differences in `f64`.
pub fn finite_differences<const D: usize>(
    point: &Tensor<D>,
    function: impl Fn(Tensor<D>) -> Tensor<1>,
) -> Vec<f64> {
    const STEP: f64 = 1e-6;
    let (centre, device) = (numbers(point), point.device().without_autodiff());
    let at = |index: usize, offset: f64| {
        let mut moved = centre.clone();
        moved[index] += offset;
        function(Tensor::from_data(TensorData::new(moved, point.dims()), (&device, DType::F64)))
            .into_scalar::<f64>()
    };
    (0..centre.len()).map(|index| (at(index, STEP) - at(index, -STEP)) / (2.0 * STEP)).collect()
}

/// The gradient of `function` at `point`, by Burn's autodiff.
pub fn gradient<const D: usize>(
    point: &Tensor<D>,
    function: impl FnOnce(Tensor<D>) -> Tensor<1>,
) -> Tensor<D> {
    let point = point.clone().without_autodiff().autodiff().require_grad();
    point.grad(&function(point.clone()).backward()).expect("the function depends on the point")
}

/// The gradient of each of `module`'s weights that has one, flat and in the order of visits.
pub fn weight_gradients(module: &impl Module, gradients: &Gradients) -> Vec<Tensor<1>> {
    struct Collect<'a>(&'a Gradients, Vec<Tensor<1>>);
    impl ModuleVisitor for Collect<'_> {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            let weight = Some(param.val()).filter(Tensor::is_require_grad);
            self.1.extend(
                weight.and_then(|weight| weight.grad(self.0)).map(|gradient| gradient.flatten(0, D - 1)),
            );
        }
    }
    let mut collect = Collect(gradients, Vec::new());
    module.visit(&mut collect);
    collect.1
}
