//! What holds for every attack.

use std::cell::RefCell;

use burn::tensor::DType;
use proptest::prelude::*;
use temper_testing::{assert_close, assert_near, numbers, seeded};

use crate::*;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn results_are_allowed_and_independent_of_their_neighbours(
        kind in 0..KINDS, norm in prop_oneof![Just(Norm::Linf), Just(Norm::L2), Just(Norm::L1)], epsilon in prop_oneof![1 => Just(0.0), 8 => 0.0..1.5],
        (low, width) in (-2..2, 1..4), steps in 1..4usize, classes in 1..6usize, targeted: bool, seed in 0..100u64,
    ) {
        let (low, high) = (f64::from(low), f64::from(low + width));
        let attack = attack(kind, Threat::new(norm, epsilon).unwrap().with_bounds(low, high).unwrap(), steps).unwrap();
        for device in devices!(cpu) {
            let (inputs, classifier) = (pixels([5, 3, 4], seed, &device) * (high - low) + low, Classifier::from_fn(network(12, classes, &device)));
            let all: Vec<i32> = (0..5).map(|sample| sample % classes.max(2) as i32).collect();
            let goal = |classes| if targeted { Goal::Targeted(labels(classes, &device)) } else { Goal::Untargeted(labels(classes, &device)) };
            let found = attack.perturb(&classifier, inputs.clone(), &goal(&all)).unwrap();

            prop_assert!(numbers(&found).iter().all(|value| (low..=high).contains(value)));
            let slack = if epsilon == 0.0 { 0.0 } else { 1e-6 };
            prop_assert!(numbers(&norm.of(found.clone() - inputs.clone())).iter().all(|size| *size <= epsilon + slack));
            let alone = attack.perturb(&classifier, inputs.narrow(0, 3, 1), &goal(&all[3..4])).unwrap();
            assert_close(&alone, &found.narrow(0, 3, 1), 1e-3, "a sample alone");
        }
    }

    #[test]
    fn on_a_grid_results_are_its_points_and_within_epsilon(
        kind in 0..KINDS, norm in prop_oneof![Just(Norm::Linf), Just(Norm::L2), Just(Norm::L1)], epsilon in 0.0..0.6, seed in 0..100u64,
    ) {
        let threat = Threat::new(norm, epsilon).unwrap().with_grid(15).unwrap();
        let classifier = Classifier::from_fn(network(12, 3, &cpu()));
        let inputs = (pixels([5, 3, 4], seed, &cpu()) * 15).round() / 15;
        let goal = Goal::Untargeted(predicted(classifier.logits(inputs.clone()).unwrap()));
        let attack = attack(kind, threat, 3).unwrap();
        let found = attack.perturb(&classifier, inputs.clone(), &goal).unwrap();
        prop_assert!(numbers(&found).iter().all(|value| (15.0 * value - (15.0 * value).round()).abs() < 1e-5));
        let sizes = numbers(&norm.of(found - inputs.clone()));
        prop_assert!(sizes.iter().all(|size| *size <= epsilon + 1e-6));
        // FGSM leaves less than a step of the grid unused in L∞ and in L1.
        prop_assert!(kind != 0 || norm == Norm::L2 || sizes.iter().all(|size| *size > epsilon - 1.0 / 15.0 - 1e-6), "{sizes:?}");
        prop_assert!(attack.perturb(&classifier, inputs * 0.99, &goal).is_err());
    }
}

#[test]
fn no_attack_makes_nan_of_a_zero_gradient_or_takes_an_input_out_of_bounds() -> Result<()> {
    let (classifier, goal) =
        (Classifier::from_fn(|x: Tensor<2>| x * 0.0), Goal::Untargeted(labels(&[0], &cpu())));
    for (kind, norm) in (0..KINDS).flat_map(|kind| [Norm::Linf, Norm::L2, Norm::L1].map(|norm| (kind, norm)))
    {
        let run = |value: f64| {
            attack(kind, Threat::new(norm, 0.1)?, 3)?.perturb(
                &classifier,
                Tensor::full([1, 5], value, &cpu()),
                &goal,
            )
        };
        assert!(numbers(&run(0.5)?).iter().all(|value| (0.39..0.61).contains(value)), "attack {kind}");
        assert!(matches!(run(1.5), Err(Error::OutOfBounds { value: 1.5, .. })), "attack {kind}");
    }
    Ok(())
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
    for kind in [2, 3, 5, 6, 7, 8, 10, 12] {
        attack(kind, Threat::linf(0.1)?, 4)?.perturb(
            &classifier,
            inputs.clone(),
            &Goal::Untargeted(truth.clone()),
        )?;
        let sizes = batches.take();
        assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes[sizes.len() - 1] < 50, "attack {kind}: {sizes:?}");
    }

    let robust = |attack: GradientAttack| {
        evaluate(&classifier, &attack, inputs.clone(), truth.clone(), 25).unwrap().robust_correct
    };
    assert!(robust(once.with_restarts(8)?) < robust(once));
    Ok(())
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
        (CarliniWagner::new(Threat::linf(0.1)?).unwrap_err().to_string(), "must be L2"),
        (
            WorstOf::<2>::new(vec![Box::new(attack), Box::new(Fab::new(Threat::l2(0.1)?))])
                .unwrap_err()
                .to_string(),
            "the same in all",
        ),
        (
            Square::new(Threat::unlimited(Norm::L2))
                .perturb(&Classifier::from_fn(plain), good(), &Goal::Untargeted(labels(&[0, 1], &device)))
                .unwrap_err()
                .to_string(),
            "epsilon is inf",
        ),
    ];
    for (message, words) in cases {
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
    Ok(())
}
