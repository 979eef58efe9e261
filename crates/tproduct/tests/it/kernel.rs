//! The fused CPU kernel against the portable form, with every instruction set.

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::{Device, Tensor};
use proptest::prelude::*;
use temper_kernels::portably;
use temper_kernels::simd::Isa;
use temper_testing::{assert_close, devices, numbers, random, seeded};
use tproduct::*;

use crate::{cpu, transform};

/// A module's parameters in order. This crate's are all of rank 3.
pub fn parameters(module: &impl Module) -> Vec<Tensor<3>> {
    struct Collect(Vec<Tensor<3>>);
    impl ModuleVisitor for Collect {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.0.push(Tensor::from_dispatch(param.val().into_dispatch()));
        }
    }
    let mut collected = Collect(Vec::new());
    module.visit(&mut collected);
    collected.0
}

/// Which tensors are tracked: the input as in an attack, the weights as in training, or both.
#[derive(Clone, Copy, Debug)]
struct Tracked {
    input: bool,
    weights: bool,
}

fn tracked() -> impl Strategy<Value = Tracked> {
    (1..4u8).prop_map(|bits| Tracked { input: bits & 1 != 0, weights: bits & 2 != 0 })
}

/// The output and every gradient that exists.
fn pass<M: Module>(
    module: &M,
    forward: fn(&M, Tensor<3>) -> Tensor<3>,
    shape: [usize; 3],
    tracked: Tracked,
    device: &Device,
) -> Vec<Tensor<3>> {
    let module = if tracked.weights { module.clone().train() } else { module.valid() };
    let input = random(shape, 1, device).autodiff().set_require_grad(tracked.input);
    let output = forward(&module, input.clone());
    let gradients = (output.clone() * random(output.dims(), 2, device)).sum().backward();
    let leaves = parameters(&module).into_iter().chain([input]).filter(Tensor::is_require_grad);
    [output].into_iter().chain(leaves.map(|leaf| leaf.grad(&gradients).unwrap())).collect()
}

fn assert_kernel_matches(run: impl Fn(&Device) -> Vec<Tensor<3>>) {
    let expected = portably(|| run(&cpu()));
    for device in devices!(cpu) {
        for isa in Isa::available() {
            let found = isa.scope(|| run(&device));
            assert_eq!(found.len(), expected.len());
            for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
                assert_close(
                    found,
                    expected,
                    5e-5,
                    format_args!("tensor {index} with {} on {device:?}", isa.name()),
                );
            }
        }
    }
}

fn logits(net: &TNet, input: Tensor<3>) -> Tensor<3> {
    net.forward(input).unsqueeze()
}

/// Whether some ReLU's input is so near zero that rounding decides its derivative.
fn near_a_kink(net: &TNet, mut input: Tensor<3>) -> bool {
    net.layers().iter().any(|layer| {
        let output = portably(|| layer.forward(input.clone()));
        let (sizes, typical) = (numbers(&output.clone().abs()), numbers(&output.clone().abs().mean())[0]);
        input = burn::tensor::activation::relu(output);
        sizes.iter().any(|size| *size < 2e-6 * typical)
    })
}

fn tube_len() -> impl Strategy<Value = usize> {
    prop_oneof![1..12usize, 13..18usize, 27..31usize]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_layer_matches_the_portable_form(
        name in prop::sample::select(&crate::TRANSFORMS[..]), c in tube_len(), batch in 1..60usize,
        inputs in 1..40usize, outputs in 1..70usize, rank in prop::option::of(1..6usize), tracked in tracked(),
    ) {
        let config = TLinearConfig::new(inputs, outputs, &transform(name, c)).with_rank(rank).with_seed(3);
        assert_kernel_matches(|device| pass(&config.init(device).unwrap(), TLinear::forward, [batch, inputs, c], tracked, device));
    }

    #[test]
    fn a_network_matches_the_portable_form(
        name in prop::sample::select(&["dct", "dct", "haar", "matrix"][..]), c in tube_len(), batch in 1..14usize, inputs in 1..20usize,
        width in 2..40usize, depth in 1..6usize, outputs in 1..4usize, rank in prop::option::of(1..4usize), tracked in tracked(),
    ) {
        let config = TNetConfig::new(inputs, width, &transform(name, c)).with_depth(depth).with_outputs(outputs).with_rank(rank).with_seed(3);
        prop_assume!(!near_a_kink(&config.init(&cpu()).unwrap(), random([batch, inputs, c], 1, &cpu())));
        assert_kernel_matches(|device| pass(&config.init(device).unwrap(), logits, [batch, inputs, c], tracked, device));
    }
}

#[test]
fn wide_networks_and_large_batches_match_the_portable_form() {
    for (batch, width, c) in [(3, 128, 4), (2, 300, 2), (301, 5, 6), (2, 3, 256)] {
        let config =
            TNetConfig::new(7, width, &transform("dct", c)).with_domain(Domain::Transformed).with_seed(3);
        assert_kernel_matches(|device| {
            pass(
                &config.init(device).unwrap(),
                logits,
                [batch, 7, c],
                Tracked { input: true, weights: true },
                device,
            )
        });
    }
}

#[test]
fn frozen_layers_get_no_gradient_and_change_no_others() {
    let config = TNetConfig::new(5, 6, &transform("dct", 8)).with_domain(Domain::Transformed).with_seed(3);
    assert_kernel_matches(|device| {
        let net = config.init(device).unwrap().train();
        let frozen = burn::module::ParamGroup::ids_from_module(net.layers()[..2].to_vec());
        let tensors = pass(
            &net.freeze_group(frozen),
            logits,
            [9, 5, 8],
            Tracked { input: false, weights: true },
            device,
        );
        assert_eq!(tensors.len(), 3, "the output, the last layer and the head");
        tensors
    });
}

#[test]
fn a_samples_logit_does_not_depend_on_its_batch() -> Result<()> {
    let net = TNetConfig::new(28, 28, &Transform::dct(28)?).with_seed(1).init(&cpu())?;
    let images = random([101, 28, 28], 1, &cpu());
    let alone: Vec<f64> = images.clone().iter_dim(0).flat_map(|image| numbers(&net.forward(image))).collect();
    assert_eq!(numbers(&net.forward(images)), alone);
    Ok(())
}

#[test]
fn nan_reaches_the_logit_of_its_own_sample_only() -> Result<()> {
    let net = TNetConfig::new(5, 7, &Transform::dct(6)?).with_seed(1).init(&cpu())?;
    let poisoned = random([3, 5, 6], 1, &cpu()).slice_fill([1..2, 0..1, 0..1], f32::NAN);
    for isa in Isa::available() {
        let logits = isa.scope(|| numbers(&net.forward(poisoned.clone())));
        assert_eq!(logits.iter().map(|logit| logit.is_nan()).collect::<Vec<_>>(), [false, true, false]);
    }
    Ok(())
}
