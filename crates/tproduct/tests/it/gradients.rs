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
