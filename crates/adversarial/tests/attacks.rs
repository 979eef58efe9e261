//! The attacks against torchattacks (`scripts/make_torch_fixtures.py`), closed forms and their promises.

use std::cell::RefCell;

use adversarial::*;
use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use burn::tensor::{DType, Device, Int, Tensor};
use proptest::prelude::*;
use temper_kernels::portably;
use temper_testing::{assert_close, assert_near, devices, fixture, numbers, random, seeded};

const FIXTURES: &[u8] = include_bytes!("fixtures/attacks.safetensors");

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn labels(classes: &[i32], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(classes, device)
}

/// A small network on samples of `size` values, of any rank.
fn network<const D: usize>(
    size: usize,
    classes: usize,
    device: &Device,
) -> impl Fn(Tensor<D>) -> Tensor<2> + use<D> {
    let (first, second) = (random([size, 9], 1, device), random([9, classes], 2, device));
    move |x| (x.reshape([-1, size as i32]) - 0.5).matmul(first.clone()).tanh().matmul(second.clone())
}

fn pixels<const D: usize>(shape: [usize; D], seed: u64, device: &Device) -> Tensor<D> {
    (random(shape, seed, device) * 0.6 + 0.5).clamp(0.0, 1.0)
}

#[test]
fn deterministic_attacks_match_torchattacks() -> Result<()> {
    for device in devices!(all) {
        let image = |key| Tensor::<4>::from_data(fixture(FIXTURES, key), &device);
        let vector = |key| Tensor::<1>::from_data(fixture(FIXTURES, key), &device);
        let layer = |x: Tensor<2>, weight, bias| {
            x.matmul(Tensor::from_data(fixture(FIXTURES, weight), &device)) + vector(bias).unsqueeze()
        };
        let classifier =
            Classifier::from_fn(|x: Tensor<4>| layer(layer(x.flatten(1, 3), "w0", "b0").tanh(), "w1", "b1"));
        let (linf, classes) = (Threat::linf(0.1)?, vector("labels").int());
        let runs = [
            ("fgsm", GradientAttack::fgsm(linf), Goal::Untargeted(classes.clone())),
            ("bim", GradientAttack::bim(linf, 5, 0.03)?, Goal::Untargeted(classes.clone())),
            ("bim-l2", GradientAttack::bim(Threat::l2(0.5)?, 5, 0.2)?, Goal::Untargeted(classes.clone())),
            ("bim-targeted", GradientAttack::bim(linf, 5, 0.03)?, Goal::Targeted(classes.clone())),
        ];
        for (key, attack, goal) in &runs {
            let run = || attack.perturb(&classifier, image("x"), goal);
            for found in [run()?, portably(run)?] {
                assert_close(&found, &image(key), 1e-5, format_args!("{key} on {device:?}"));
            }
        }
        let score = evaluate(&classifier, &runs[0].1, image("x"), classes, 4)?;
        assert_near(&[score.adversarial_risk], &numbers(&vector("fgsm-risk")), 1e-5, "risk");
    }
    Ok(())
}

#[test]
fn a_linear_model_is_broken_exactly_where_its_margin_is_too_small() -> Result<()> {
    for device in devices!(all) {
        let (weights, inputs) = (random([6, 1], 1, &device), random([40, 6], 2, &device));
        let classifier = Classifier::from_fn(|x: Tensor<2>| x.matmul(weights.clone()));
        let logits = classifier.logits(inputs.clone())?;
        let truth = logits.clone().greater_elem(0.0).int().squeeze_dim::<1>(1);
        // The worst loss of margin is ε times the weights' dual norm.
        for (norm, dual) in
            [(Norm::Linf, weights.clone().abs().sum()), (Norm::L2, weights.clone().square().sum().sqrt())]
        {
            let threat = Threat::new(norm, 0.25)?.with_bounds(f64::NEG_INFINITY, f64::INFINITY)?;
            let expected =
                numbers(&logits).iter().filter(|logit| logit.abs() > 0.25 * numbers(&dual)[0]).count();
            assert!((5..35).contains(&expected));
            for attack in [GradientAttack::fgsm(threat), GradientAttack::pgd(threat, 12, 0.2)?] {
                let score = evaluate(&classifier, &attack, inputs.clone(), truth.clone(), 40)?;
                assert_eq!(
                    (score.clean_correct, score.robust_correct),
                    (40, expected),
                    "{attack:?} on {device:?}"
                );
            }
        }
    }
    Ok(())
}

fn attacks() -> impl Strategy<Value = GradientAttack> {
    let epsilon = prop_oneof![1 => Just(0.0), 5 => 0.0..1.5];
    (prop_oneof![Just(Norm::Linf), Just(Norm::L2)], epsilon, 0..4u8, 1..5usize, 0.0..0.8).prop_map(
        |(norm, epsilon, kind, steps, size)| {
            let threat = Threat::new(norm, epsilon).unwrap();
            match kind {
                0 => GradientAttack::fgsm(threat),
                1 => GradientAttack::bim(threat, steps, size).unwrap(),
                2 => GradientAttack::pgd(threat, steps, size).unwrap(),
                _ => GradientAttack::pgd(threat, steps, size).unwrap().with_restarts(3).unwrap(),
            }
        },
    )
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn results_are_allowed_and_independent_of_their_neighbours(attack in attacks(), classes in 1..5usize, targeted: bool, seed in 0..100u64) {
        for device in devices!(cpu) {
            let (inputs, classifier) = (pixels([5, 3, 4], seed, &device), Classifier::from_fn(network(12, classes, &device)));
            let all: Vec<i32> = (0..5).map(|sample| sample % classes.max(2) as i32).collect();
            let goal = |classes| if targeted { Goal::Targeted(labels(classes, &device)) } else { Goal::Untargeted(labels(classes, &device)) };
            let found = attack.perturb(&classifier, inputs.clone(), &goal(&all)).unwrap();

            let threat = attack.threat();
            prop_assert!(numbers(&found).iter().all(|value| (0.0..=1.0).contains(value)));
            let slack = if threat.epsilon() == 0.0 { 0.0 } else { 1e-6 };
            prop_assert!(numbers(&threat.norm().of(found.clone() - inputs.clone())).iter().all(|size| *size <= threat.epsilon() + slack));
            let alone = attack.perturb(&classifier, inputs.narrow(0, 3, 1), &goal(&all[3..4])).unwrap();
            assert_close(&alone, &found.narrow(0, 3, 1), 1e-4, "a sample alone");
        }
    }
}

#[test]
fn tiny_and_saturated_gradients_take_full_steps_and_zero_ones_none() -> Result<()> {
    for device in devices!(all) {
        for (norm, classes) in [(Norm::Linf, 1), (Norm::L2, 1), (Norm::Linf, 3), (Norm::L2, 3)] {
            let (inputs, weights) =
                (Tensor::<2>::full([1, 4], 0.5, &device), random([4, classes], 1, &device));
            let logits = inputs.clone().matmul(weights.clone());
            let predicted = if classes == 1 { logits.greater_elem(0.0).int() } else { logits.argmax(1) };
            for (scale, distance) in [(1e-20, 0.1), (1e6, 0.1), (0.0, 0.0)] {
                let classifier = Classifier::from_fn(|x: Tensor<2>| x.matmul(weights.clone()) * scale);
                let goal = Goal::Untargeted(predicted.clone().squeeze_dim(1));
                let found = GradientAttack::fgsm(Threat::new(norm, 0.1)?).perturb(
                    &classifier,
                    inputs.clone(),
                    &goal,
                )?;
                assert_near(
                    &numbers(&norm.of(found - inputs.clone())),
                    &[distance],
                    1e-5,
                    format_args!("{norm:?} at {scale} on {device:?}"),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn broken_samples_leave_the_batch_and_restarts_only_help() -> Result<()> {
    let (device, batches) = (cpu(), RefCell::new(Vec::new()));
    let (inputs, forward) = (pixels([60, 12], 1, &device), network(12, 3, &device));
    let truth = forward(inputs.clone()).argmax(1).squeeze_dim::<1>(1);
    let classifier = Classifier::from_fn(|x: Tensor<2>| {
        batches.borrow_mut().push(x.dims()[0]);
        forward(x)
    });
    let once = GradientAttack::pgd(Threat::linf(0.1)?, 4, 0.015)?;
    once.perturb(&classifier, inputs.clone(), &Goal::Untargeted(truth.clone()))?;
    let sizes = batches.take();
    assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes[3] < sizes[0], "{sizes:?}");

    let robust = |attack: GradientAttack| {
        evaluate(&classifier, &attack, inputs.clone(), truth.clone(), 25).unwrap().robust_correct
    };
    assert!(robust(once.with_restarts(8)?) < robust(once));
    Ok(())
}

#[derive(Module, Debug)]
struct Stateful {
    norm: BatchNorm,
    dropout: Dropout,
    linear: Linear,
}

impl Stateful {
    fn new(device: &Device) -> Self {
        let linear = LinearConfig::new(4, 3).init(device);
        Self { norm: BatchNormConfig::new(4).init(device), dropout: DropoutConfig::new(0.5).init(), linear }
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.linear.forward(self.dropout.forward(self.norm.forward(x)))
    }

    fn running_mean(&self) -> Vec<f64> {
        numbers(&self.valid().norm.running_mean.value())
    }
}

#[test]
fn an_attack_leaves_the_model_alone_and_training_does_not() -> Result<()> {
    let device = cpu().autodiff();
    let (model, inputs, classes) =
        (Stateful::new(&device), pixels([6, 4], 1, &device), labels(&[0, 1, 2, 0, 1, 2], &device));
    let attack = GradientAttack::bim(Threat::l2(0.3)?, 3, 0.1)?;
    let run = || {
        attack
            .perturb(
                &Classifier::new(&model, Stateful::forward),
                inputs.clone(),
                &Goal::Untargeted(classes.clone()),
            )
            .unwrap()
    };
    let examples = run();
    assert_eq!(numbers(&examples), numbers(&run()), "dropout was on");
    assert_eq!(model.running_mean(), [0.0; 4]);

    // One update of the statistics, by the examples alone.
    AdversarialTraining::new(attack).loss(&model, Stateful::forward, inputs.clone(), classes.clone())?;
    assert_near(&model.running_mean(), &numbers(&(examples.mean_dim(0) * 0.1)), 1e-5, "running mean");
    Ok(())
}

#[test]
fn the_training_gradient_is_that_of_the_examples_loss_alone() -> Result<()> {
    for device in devices!(all) {
        for (classes, device) in
            [(1, device.clone().autodiff()), (3, device.autodiff().gradient_checkpointing())]
        {
            let model = LinearConfig::new(4, classes).init(&device);
            let (inputs, truth) = (pixels([5, 4], 1, &device), labels(&[0, 1, 1, 0, 1], &device));
            let attack = GradientAttack::fgsm(Threat::linf(0.1)?);
            let examples = attack.perturb(
                &Classifier::new(&model, Linear::forward),
                inputs.clone(),
                &Goal::Untargeted(truth.clone()),
            )?;
            let expected = cross_entropy(model.forward(examples), truth.clone()).mean().backward();
            for training in
                [AdversarialTraining::new(attack), AdversarialTraining::new(attack).on_checked_data()]
            {
                let found = training.loss(&model, Linear::forward, inputs.clone(), truth.clone())?.backward();
                assert_close(
                    &model.weight.grad(&found).unwrap(),
                    &model.weight.grad(&expected).unwrap(),
                    1e-6,
                    "gradient",
                );
            }
        }
    }
    Ok(())
}

#[test]
fn the_logistic_loss_has_its_closed_form_at_any_size() {
    let logits = Tensor::<2>::from_data([[0.0], [2.0], [2.0], [-500.0]], &cpu());
    let expected = [2f64.ln(), (-2f64).exp().ln_1p(), 2f64.exp().ln_1p(), 500.0];
    assert_near(&numbers(&cross_entropy(logits, labels(&[0, 1, 0, 1], &cpu()))), &expected, 1e-8, "loss");
}

#[test]
fn vectors_of_f64_can_be_attacked() -> Result<()> {
    let inputs = Tensor::<1>::from_data([0.25, 0.75], (&cpu(), DType::F64));
    let classifier = Classifier::from_fn(|x: Tensor<1>| (x - 0.5).unsqueeze_dim(1));
    let found = GradientAttack::fgsm(Threat::linf(0.125)?).perturb(
        &classifier,
        inputs,
        &Goal::Untargeted(labels(&[0, 1], &cpu())),
    )?;
    assert_eq!((found.dtype(), numbers(&found)), (DType::F64, vec![0.375, 0.625]));
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let (device, attack) = (cpu(), GradientAttack::fgsm(Threat::linf(0.1)?));
    let good = || pixels([2, 4], 1, &device);
    let message = |forward: &dyn Fn(Tensor<2>) -> Tensor<2>, inputs, classes: &[i32]| {
        let goal = Goal::Untargeted(labels(classes, &device));
        attack.perturb(&Classifier::from_fn(forward), inputs, &goal).unwrap_err().to_string()
    };
    let plain = &network(4, 3, &device);
    let cases = [
        (
            message(plain, good().slice_fill([1..2, 2..3], 255.0), &[0, 1]),
            "sample 1 holds 255, outside the bounds 0 to 1",
        ),
        (message(plain, good().slice_fill([0..1, 0..1], f32::NAN), &[0, 1]), "sample 0 holds NaN"),
        (message(plain, good(), &[0]), "2 samples, but 1 labels"),
        (message(plain, good(), &[0, 3]), "sample 1 has label 3, but the model's classes are 0 to 2"),
        (message(plain, Tensor::zeros([0, 4], &device), &[]), "empty"),
        (message(&|x| plain(x).mean_dim(0), good(), &[0, 1]), "1 rows of logits"),
        (message(&|x| plain(x.detach().set_require_grad(false)), good(), &[0, 1]), "no gradient"),
        (message(&|x| plain(x) * f32::NAN, good(), &[0, 1]), "logits are NaN"),
        (Threat::linf(-0.1).unwrap_err().to_string(), "epsilon is -0.1"),
        (Threat::l2(1.0)?.with_bounds(1.0, 0.0).unwrap_err().to_string(), "lower bound is 1"),
        (GradientAttack::pgd(Threat::l2(1.0)?, 0, 0.1).unwrap_err().to_string(), "steps is 0"),
    ];
    for (message, words) in cases {
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
    Ok(())
}
