//! Smoothing against SciPy and a closed form.

use burn::tensor::Tensor;
use certify::{Error, Result, Smoothing, lower_confidence_bound};

use crate::cpu;

/// `scipy.stats.beta.ppf(alpha, successes, trials - successes + 1)`.
#[test]
fn the_confidence_bound_is_scipys() {
    for (successes, trials, alpha, expected) in [
        (0, 10, 0.001, 0.0),
        (1, 100, 0.001, 1.0004953285956376e-05),
        (7, 10, 0.05, 0.39337578389458766),
        (560, 1000, 0.001, 0.5107157926706305),
        (990, 1000, 0.001, 0.9760361871553114),
        (1000, 1000, 0.001, 0.9931160484209338),
        (99_000, 100_000, 0.001, 0.9889893403774748),
        (505_000, 1_000_000, 0.001, 0.5034544316688674),
    ] {
        let found = lower_confidence_bound(successes, trials, alpha);
        assert!((found - expected).abs() < 1e-10, "{successes} of {trials}: {found}");
    }
}

/// Smoothing leaves a linear classifier as it is, and its true radius is the distance to the boundary.
#[test]
fn a_linear_classifiers_radius_is_just_under_its_distance_to_the_boundary() -> Result<()> {
    let logit = |points: Tensor<2>| points.matmul(Tensor::from_data([[3.0], [-4.0]], &cpu()));
    let points = Tensor::<2>::from_data([[0.5, 0.0], [0.0, 0.125], [0.4, 0.3], [9.0, 0.0]], &cpu());
    let smoothing = Smoothing::new(0.25)?.with_draws(20_000)?.with_batch_size(5000);
    let found = smoothing.certify_fn(logit, points.clone())?;
    for (found, (class, distance)) in found.iter().zip([(1, 0.3), (0, 0.1)]) {
        let found = found.unwrap();
        assert!(found.class == class && (distance - 0.02..distance).contains(&found.radius), "{found:?}");
    }
    assert_eq!(found[2], None);
    assert_eq!(found[3].unwrap().radius, smoothing.largest_radius());

    let few = smoothing.with_draws(200)?;
    assert_eq!(
        few.certify_fn(logit, points.clone())?,
        few.with_batch_size(77).certify_fn(logit, points.clone())?
    );
    assert_eq!(few.certify_fn(|points| points * f32::NAN, points), Err(Error::NonFinite));
    Ok(())
}
