//! Bad input gives an error that names the cause.

use burn::tensor::{DType, Tensor};
use temper_testing::{devices, random};
use tproduct::*;

use crate::cpu;

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}

#[test]
fn shapes_that_do_not_fit() -> Result<()> {
    let (t, of) = (&Transform::dct(4)?, |shape: [usize; 3]| random(shape, 1, &cpu()));
    assert_says(
        product(of([2, 3, 4]), of([2, 3, 4]), t),
        "right factor has shape [2, 3, 4], but needs 3 rows",
    );
    assert_says(
        product(of([2, 3, 5]), of([3, 3, 4]), t),
        "left factor has shape [2, 3, 5], but the transform needs tube length 4",
    );
    assert_says(
        product(of([2, 3, 4]), of([3, 3, 4]).cast(DType::F64), t),
        "same element type, but have F32 and F64",
    );
    assert_says(t.multiply_slices(of([4, 2, 3]), of([4, 2, 3])), "need 3 rows");
    assert_says(t.from_slices(of([2, 3, 4])), "tube length 4 in axis 0");
    assert_says(svd(of([0, 3, 4]), t, Truncation::Thin), "must not be empty");
    assert_says(inverse(of([2, 3, 4]), t), "as many rows as columns");
    assert_says(
        TLinearConfig::new(3, 2, t).init(&cpu())?.try_forward(of([1, 2, 4])),
        "the layer takes [batch, 3, 4]",
    );
    assert_says(TNetConfig::new(3, 2, t).init(&cpu())?.try_forward(of([1, 3, 2])), "tube length 4");
    Ok(())
}

#[test]
fn transforms_that_cannot_be() {
    assert_says(Transform::from_matrix([[1.0, 2.0], [2.0, 4.0]]), "matrix is singular");
    assert_says(Transform::from_matrix([[0.0]]), "matrix is singular");
    assert_says(Transform::from_matrix([[1.0, 2.0]]), "must be square");
    assert_says(Transform::from_matrix([[f64::NAN]]), "NaN");
    assert_says(Transform::dct(0), "tube length is 0");
    assert_says(Transform::fourier(usize::MAX), "must be from 1 to 16777216");
    assert_says(Transform::fit(Tensor::<2>::ones([1, 5000], &cpu())), "must be from 1 to 4096");
}

#[test]
fn values_that_are_not_numbers() -> Result<()> {
    for device in devices!(all) {
        for (t, bad) in [(&Transform::dct(4)?, f32::NAN), (&Transform::fourier(4)?, f32::INFINITY)] {
            let good = || random([3, 3, 4], 1, &device);
            let a = || good().slice_fill([1..2, 2..3, 3..4], bad);
            assert_says(product(a(), good(), t), "the left factor holds NaN or infinite values");
            assert_says(product(good(), a(), t), "the right factor holds NaN");
            assert_says(product(good() * 1e30, good() * 1e30, t), "overflows");
            assert_says(svd(a(), t, Truncation::Thin), "NaN");
            assert_says(qr(a(), t), "NaN");
            assert_says(inverse(a(), t), "NaN");
            assert_says(spectrum(a(), t), "NaN");
            assert_says(nuclear_norm(a(), t), "NaN");
            assert_says(frobenius_norm(a()), "NaN");
            assert_says(singular_value_threshold(a(), t, 1.0), "NaN");
            assert_says(Transform::fit(a()), "NaN");
            assert_says(TLinear::from_weight(a(), t, Domain::Original), "NaN");
        }
    }
    Ok(())
}

#[test]
fn settings_out_of_range() -> Result<()> {
    let (t, a) = (&Transform::dct(4)?, || random([3, 5, 4], 1, &cpu()));
    assert_says(svd(a(), t, Truncation::Rank(0)), "tubal rank is 0, but must be from 1 to 3");
    assert_says(svd(a(), t, Truncation::Rank(4)), "tubal rank is 4");
    assert_says(svd(a(), t, Truncation::Energy(95.0)), "share of energy is 95");
    assert_says(singular_value_threshold(a(), t, -1.0), "threshold is -1");
    assert_says(TLinearConfig::new(3, 2, t).with_rank(0).init(&cpu()), "tubal rank is 0");
    assert_says(TLinearConfig::new(1 << 20, 1 << 20, t).init(&cpu()), "output width is 1048576");
    assert_says(TNetConfig::new(3, 2, t).with_depth(0).init(&cpu()), "depth is 0");
    assert_says(NormBound::new(f64::NAN, 1.0), "norm bound is NaN");
    // A constant tube has nothing in the DCT's slices from 1 on.
    assert_says(inverse(Tensor::ones([1, 1, 4], &cpu()), t), "transformed slice 1 has no inverse");
    Ok(())
}
