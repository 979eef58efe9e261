//! Every operation against SciPy, NumPy and mprod-package (`scripts/make_algebra_fixtures.py`), and
//! the layers against PyTorch (`scripts/make_torch_fixtures.py`).

use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Tensor};
use temper_kernels::portably;
use temper_testing::{assert_close, assert_near, devices, fixture, gradient};
use tproduct::*;

use crate::TRANSFORMS;

const ALGEBRA: &[u8] = include_bytes!("../fixtures/algebra.safetensors");
const NETWORK: &[u8] = include_bytes!("../fixtures/network.safetensors");

/// Each device in `f32`, and the CPU ones in `f64`, with the tolerance of each.
fn precisions() -> Vec<(Device, DType, f64)> {
    let single = devices!(all).into_iter().map(|device| (device, DType::F32, 3e-5));
    single.chain(devices!(cpu).into_iter().map(|device| (device, DType::F64, 1e-11))).collect()
}

#[test]
fn tcam_matches_mprod_package() -> Result<()> {
    for (device, dtype, tolerance) in precisions() {
        let cube = |key: &str| Tensor::<3>::from_data(fixture(ALGEBRA, key), (&device, dtype));
        let matrix = |key: &str| Tensor::<2>::from_data(fixture(ALGEBRA, key), (&device, dtype));
        let tolerance = 10.0 * tolerance;
        let tcam = Tcam::fit(cube("tcam/samples"), &Transform::dct(8)?, Components::Variance(0.6))?;
        let variance = Vec::from_iter(fixture(ALGEBRA, "tcam/variance").iter::<f64>());
        assert_near(&tcam.explained_variance(), &variance, tolerance, "the variance");
        let signs = (tcam.loadings() * matrix("tcam/loadings")).sum_dim(0).sign();
        assert_close(&(tcam.loadings() * signs.clone()), &matrix("tcam/loadings"), tolerance, "loadings");
        let scores = tcam.scores(cube("tcam/new"))?;
        assert_close(&(scores.clone() * signs), &matrix("tcam/scores"), tolerance, "scores");
        assert_close(&tcam.reconstruct(scores)?, &cube("tcam/reconstructed"), tolerance, "the way back");
    }
    Ok(())
}

#[test]
fn every_operation_matches_its_peer_under_every_transform() -> Result<()> {
    for (device, dtype, tolerance) in precisions() {
        let load = |key: &str| Tensor::<3>::from_data(fixture(ALGEBRA, key), (&device, dtype));
        for name in TRANSFORMS {
            let t = &match name {
                "matrix" => Transform::from_matrix(fixture(ALGEBRA, "matrix"))?,
                "fitted" => {
                    Transform::fit(Tensor::<2>::from_data(fixture(ALGEBRA, "data"), (&device, dtype)))?
                }
                _ => crate::transform(name, 8),
            };
            let check = |key: &str, found: Vec<f64>| {
                let expected: Vec<f64> = fixture(ALGEBRA, &format!("{name}/{key}")).iter().collect();
                assert_near(
                    &found,
                    &expected,
                    tolerance,
                    format_args!("{name}/{key} on {device:?} in {dtype:?}"),
                );
            };
            let a = || load("a");
            let (factors, thin, values) = (qr(a(), t)?, svd(a(), t, Truncation::Thin)?, spectrum(a(), t)?);
            let tensors = [
                ("product", product(a(), load("b"), t)?),
                ("transpose", transpose(a(), t)?),
                ("identity", identity(3, t, (&device, dtype))?),
                ("inverse", inverse(load("square"), t)?),
                ("q", factors.q),
                ("r", factors.r),
                ("singular_tubes", thin.s.unsqueeze()),
                ("by_rank", svd(a(), t, Truncation::Rank(2))?.reconstruct()),
                ("by_energy", svd(a(), t, Truncation::Energy(0.8))?.reconstruct()),
                ("thresholded", singular_value_threshold(a(), t, 1.5)?),
            ];
            for (key, found) in tensors {
                assert_eq!(found.dtype(), dtype, "{key}");
                check(key, found.into_data().iter().collect());
            }
            check("singular_values", values.singular_values().concat());
            for nuclear in [values.nuclear_norm(), nuclear_norm(a(), t)?.into_scalar()] {
                check(
                    "norms",
                    vec![
                        frobenius_norm(a())?.into_scalar(),
                        values.spectral_norm(),
                        nuclear,
                        values.stable_rank(),
                    ],
                );
            }
        }
    }
    Ok(())
}

#[test]
fn fast_transforms_of_long_tubes_match_scipy() {
    // 263 is prime, and 320 has small factors only.
    for (name, c) in [("dct", 263), ("dct", 320), ("fourier", 263), ("fourier", 320), ("haar", 512)] {
        for (device, dtype, tolerance) in precisions() {
            let load = |key| {
                Tensor::<3>::from_data(fixture(ALGEBRA, &format!("{name}-{c}/{key}")), (&device, dtype))
            };
            let run = || product(load("a"), load("b"), &crate::transform(name, c)).unwrap();
            for found in [run(), portably(run)] {
                assert_close(
                    &found,
                    &load("product"),
                    tolerance,
                    format_args!("{name} {c} on {device:?} in {dtype:?}"),
                );
            }
        }
    }
}

#[test]
fn layers_and_their_input_gradient_match_pytorch() -> Result<()> {
    for device in devices!(all) {
        for domain in [Domain::Original, Domain::Transformed] {
            let (load, dct) =
                (|key| Tensor::<3>::from_data(fixture(NETWORK, key), &device), Transform::dct(6)?);
            let layers = ["w0", "w1", "w2"].map(|key| TLinear::from_weight(load(key), &dct, domain).unwrap());
            let forward = |x| layers.iter().fold(x, |x, layer| relu(layer.forward(x)));
            assert_close(&forward(load("x")), &load("y"), 1e-5, "output");
            assert_close(
                &gradient(&load("x"), |x| forward(x).square().sum()),
                &load("dx"),
                1e-5,
                "input gradient",
            );
        }
    }
    Ok(())
}

#[test]
fn weight_gradients_match_pytorch() -> Result<()> {
    for device in devices!(all) {
        let (device, dct) = (device.autodiff(), Transform::dct(6)?);
        let load = |key| Tensor::<3>::from_data(fixture(NETWORK, key), &device);
        let layers =
            ["w0", "w1", "w2"].map(|key| TLinear::from_weight(load(key), &dct, Domain::Original).unwrap());
        let gradients =
            layers.iter().fold(load("x"), |x, layer| relu(layer.forward(x))).square().sum().backward();
        for (layer, key) in layers.iter().zip(["dw0", "dw1", "dw2"]) {
            let stored = crate::kernel::parameters(layer)[0].grad(&gradients).unwrap();
            assert_close(&stored.swap_dims(0, 2), &load(key), 1e-5, key);
        }
    }
    Ok(())
}
