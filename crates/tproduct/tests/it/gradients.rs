//! Gradients in `f32`, through the kernels, against finite differences in `f64`.

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{DType, Tensor};
use temper_testing::{assert_close, assert_near, devices, finite_differences, gradient, numbers, random};
use tproduct::*;

use crate::kernel::parameters;
use crate::{TRANSFORMS, cpu, transform};

/// A fixed linear function of `tensor`, so that every entry's gradient is tested.
fn probe<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    (random(tensor.dims(), 9, &tensor.device()).cast(tensor.dtype()) * tensor).sum()
}

#[track_caller]
fn check(shape: [usize; 3], what: &str, function: impl Fn(Tensor<3>) -> Tensor<1>) {
    let expected = finite_differences(&random(shape, 1, &cpu()), &function);
    for device in devices!(all) {
        assert_near(
            &numbers(&gradient(&random(shape, 1, &device), &function)),
            &expected,
            1e-4,
            format_args!("{what} on {device:?}"),
        );
    }
}

#[test]
fn the_algebra_is_differentiable() {
    for name in TRANSFORMS {
        let t = &transform(name, 4);
        check([3, 2, 4], name, |a| probe(product(a.clone(), transpose(a, t).unwrap(), t).unwrap()));
        check([3, 2, 4], name, |a| nuclear_norm(a.clone(), t).unwrap() + frobenius_norm(a).unwrap());
        check([2, 2, 4], name, |a| {
            probe(inverse(identity(2, t, (&a.device(), a.dtype())).unwrap() + a * 0.1, t).unwrap())
        });
    }
}

#[test]
fn fast_transforms_are_differentiable() {
    for name in ["dct", "fourier", "haar"] {
        let t = &transform(name, 258);
        // The function is quadratic, and a few of its inputs are enough to tell.
        check([1, 1, 6], name, |a| {
            let long = a.repeat_dim(2, 43);
            let long = random(long.dims(), 2, &long.device()).cast(long.dtype()) * long;
            probe(product(long.clone(), long, t).unwrap())
        });
    }
}

#[test]
fn the_nuclear_norms_gradient_is_finite_at_repeated_and_zero_values() -> Result<()> {
    for device in devices!(all) {
        let dct = Transform::dct(3)?;
        let of = |a: &Tensor<3>| gradient(a, |a| nuclear_norm(a, &dct).unwrap());
        // Every slice is diag(1, 1, 0, 0), which is also its own U Vᵀ over the values that are not zero.
        let projector =
            Tensor::zeros([4, 4, 3], &device).slice_assign([0..2, 0..2, 0..3], identity(2, &dct, &device)?);
        assert_close(&of(&projector), &projector, 1e-5, "repeated values");
        assert_eq!(numbers(&of(&projector.zeros_like())), [0.0; 48]);
    }
    Ok(())
}

#[test]
fn the_iteration_finds_the_polar_factors_that_the_svd_gives() -> Result<()> {
    let dct = Transform::dct(3)?;
    let cpu = crate::cpu();
    let of_rank = |[m, n]: [usize; 2], rank| {
        product(random([m, rank, 3], 1, &cpu), random([rank, n, 3], 2, &cpu), &dct)
    };
    let graded = Tensor::<1>::from_data([1.0, 1e-1, 1e-2, 1e-3], &cpu).reshape([1, 4, 1]);
    let cases = [
        ("tall", random([70, 45, 3], 1, &cpu), 1e-5),
        ("wide", random([28, 128, 3], 1, &cpu), 1e-5),
        ("square", random([65, 65, 3], 1, &cpu), 1e-3),
        ("one row", random([1, 5, 3], 1, &cpu), 1e-5),
        ("low rank", of_rank([40, 50], 3)?, 1e-3),
        ("graded", random([20, 4, 3], 1, &cpu) * graded, 1e-3),
        ("two slices of rounding errors", random([20, 20, 1], 1, &cpu).repeat_dim(2, 3), 1e-3),
        ("huge", random([9, 7, 3], 1, &cpu) * 1e30, 1e-5),
        ("tiny", random([9, 7, 3], 1, &cpu) * 1e-30, 1e-5),
    ];
    for (name, a, tolerance) in cases {
        let values = spectrum(a.clone(), &dct)?;
        let mut parts = svd(a.clone(), &dct, Truncation::Thin)?;
        let kept = dct.to_slices(parts.diagonal())?.greater_elem(1e-5 * values.spectral_norm()).float();
        parts.s = dct.from_slices(kept.sum_dim(1))?.squeeze_dim(0);
        let polar = parts.reconstruct();
        for device in devices!(all) {
            let a = Tensor::<3>::from_data(a.to_data(), &device);
            let check = || {
                assert_near(
                    &numbers(&nuclear_norm(a.clone(), &dct).unwrap()),
                    &[values.nuclear_norm()],
                    1e-5,
                    name,
                );
                assert_close(&gradient(&a, |a| nuclear_norm(a, &dct).unwrap()), &polar, tolerance, name);
            };
            temper_kernels::simd::Isa::available().into_iter().for_each(|isa| isa.scope(check));
            temper_kernels::portably(check);
        }
    }
    Ok(())
}

/// Makes a module `f64`, with another value for one of its parameters.
struct Substitute {
    place: usize,
    value: Tensor<3>,
}

impl ModuleMapper for Substitute {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let chosen = self.place == 0;
        self.place = self.place.wrapping_sub(1);
        param.map(|own| if chosen { self.value.clone().reshape(own.dims()) } else { own.cast(DType::F64) })
    }
}

#[test]
fn a_networks_gradients_match_finite_differences() -> Result<()> {
    for (name, rank, domain) in [
        ("dct", None, Domain::Transformed),
        ("dct", Some(2), Domain::Original),
        ("matrix", None, Domain::Original),
        ("fourier", Some(2), Domain::Transformed),
    ] {
        let device = cpu().autodiff();
        let net = TNetConfig::new(2, 3, &transform(name, 4))
            .with_outputs(2)
            .with_rank(rank)
            .with_domain(domain)
            .with_seed(1)
            .init(&device)?;
        let (input, bound) = (random([3, 2, 4], 2, &device).require_grad(), NormBound::new(0.6, 0.01)?);
        let loss = |net: &TNet, input| {
            probe(net.forward(input)) + bound.penalty(net) + net.layers()[1].nuclear_norm().unwrap() * 0.01
        };
        let gradients = loss(&net, input.clone()).backward();

        let precise = |place, value| net.valid().map(&mut Substitute { place, value });
        for (place, parameter) in parameters(&net).iter().enumerate() {
            let expected = finite_differences(parameter, |value| {
                loss(&precise(place, value), input.clone().inner().cast(DType::F64))
            });
            assert_near(
                &numbers(&parameter.grad(&gradients).unwrap()),
                &expected,
                1e-4,
                format_args!("{name} parameter {place}"),
            );
        }
        let expected = finite_differences(&input, |input| loss(&precise(usize::MAX, input.clone()), input));
        assert_near(
            &numbers(&input.grad(&gradients).unwrap()),
            &expected,
            1e-4,
            format_args!("{name} input"),
        );
    }
    Ok(())
}
