//! Robust PCA, completion and the randomised t-SVD, on tensors whose truth is known.

use burn::tensor::{DType, Device, Tensor};
use temper_testing::{assert_close, assert_near, devices, numbers, random};
use tproduct::*;

use crate::{TRANSFORMS, cpu, transform};

const SHAPE: [usize; 3] = [44, 40, 6];

fn of_rank_2(t: &Transform, device: &Device) -> Tensor<3> {
    product(random([44, 2, 6], 1, device), random([2, 40, 6], 2, device), t).unwrap()
}

/// ±1 in 4 % of the cells.
fn errors(device: &Device) -> Tensor<3> {
    let draws = random(SHAPE, 3, device);
    draws.clone().abs().greater_elem(0.96).float() * draws.sign()
}

#[test]
fn robust_pca_and_completion_are_exact_under_every_transform() -> Result<()> {
    let observed = random(SHAPE, 4, &cpu()).greater_elem(-0.4);
    for name in TRANSFORMS {
        let t = &transform(name, 6);
        let truth = of_rank_2(t, &cpu());
        let cleaned = robust_pca(truth.clone() + errors(&cpu()) * 5.0, t)?;
        assert_close(&cleaned.sparse, &(errors(&cpu()) * 5.0), 1e-4, name);
        let completed =
            complete(truth.clone().mask_fill(observed.clone().bool_not(), f32::NAN), observed.clone(), t)?;
        for found in [cleaned, completed] {
            assert!(
                found.converged && found.rank == 2,
                "{name}: rank {} after {}",
                found.rank,
                found.iterations
            );
            assert_close(&found.low_rank, &truth, 1e-4, name);
        }
    }
    Ok(())
}

#[test]
fn neither_the_scale_nor_the_size_of_the_errors_matters() -> Result<()> {
    let dct = Transform::dct(6)?;
    for (scale, size) in [(1e-25, 1.0), (1e25, 1.0), (1.0, 1e6)] {
        let truth = of_rank_2(&dct, &cpu()) * scale;
        let found = robust_pca(truth.clone() + errors(&cpu()) * (scale * size), &dct)?;
        assert!(found.converged && found.rank == 2);
        assert_close(&found.low_rank, &truth, 1e-4, format_args!("{scale} and {size}"));
    }
    for only_errors in [errors(&cpu()), errors(&cpu()) * 0.0] {
        let found = robust_pca(only_errors.clone(), &dct)?;
        assert!(found.converged && found.rank == 0);
        assert_close(&found.sparse, &only_errors, 1e-5, "nothing but errors");
    }
    Ok(())
}

#[test]
fn recovery_runs_on_every_backend_and_in_f64() -> Result<()> {
    let dct = Transform::dct(6)?;
    for device in devices!(all) {
        let truth = of_rank_2(&dct, &device);
        assert_close(&robust_pca(truth.clone() + errors(&device), &dct)?.low_rank, &truth, 1e-4, "f32");
    }
    let [left, right] = [[44, 2, 6], [2, 40, 6]].map(|shape| random(shape, 1, &cpu()).cast(DType::F64));
    let truth = product(left, right, &dct)?;
    assert_close(
        &robust_pca(truth.clone() + errors(&cpu()).cast(DType::F64), &dct)?.low_rank,
        &truth,
        1e-6,
        "f64",
    );
    Ok(())
}

#[test]
fn too_few_steps_are_reported_and_bad_input_is_refused() -> Result<()> {
    let dct = Transform::dct(6)?;
    let data = of_rank_2(&dct, &cpu());
    let config = RecoveryConfig::default();
    let cut_short = config.with_iterations(3).robust_pca(data.clone(), &dct)?;
    assert!(!cut_short.converged && cut_short.iterations == 3 && cut_short.residual > 1e-3);

    let all = data.ones_like().bool();
    let refusals = [
        (config.with_lambda(0.0).robust_pca(data.clone(), &dct), "λ is 0"),
        (config.with_iterations(0).robust_pca(data.clone(), &dct), "iterations is 0"),
        (robust_pca(data.clone() * f32::NAN, &dct), "the data holds NaN"),
        (complete(data.clone() * f32::NAN, all.clone(), &dct), "an observed cell"),
        (complete(data.clone(), all.clone().bool_not(), &dct), "observed cells is 0"),
        (complete(data.clone(), all.narrow(0, 0, 3), &dct), "the mask has shape [3, 40, 6]"),
    ];
    for (outcome, words) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let constant = Tcam::fit(data.ones_like() * 0.1, &dct, Components::Count(1));
    assert!(constant.unwrap_err().to_string().contains("variance is 0"));
    let complex = Tcam::fit(data, &Transform::fourier(6)?, Components::Count(1));
    assert!(complex.unwrap_err().to_string().contains("a real one"));
    Ok(())
}

#[test]
fn the_randomised_svd_comes_close_to_the_exact_one() -> Result<()> {
    for device in devices!(all) {
        for name in TRANSFORMS {
            let t = &transform(name, 6);
            let noisy = of_rank_2(t, &device) + random(SHAPE, 5, &device) * 0.1;
            let exact = svd(noisy.clone(), t, Truncation::Rank(2))?;
            let found = randomized_svd(noisy, t, Sketch::new(2))?;
            assert_near(&numbers(&found.s), &numbers(&exact.s), 1e-4, name);
            assert_close(&found.reconstruct(), &exact.reconstruct(), 1e-4, name);
        }
    }
    Ok(())
}
