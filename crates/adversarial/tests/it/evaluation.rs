//! Worst cases, curves, randomised models and masked gradients.

use std::cell::Cell;

use temper_testing::numbers;

use crate::*;

/// The logit is the first value less a half, which is `margins` in the inputs.
fn threshold(margins: &[f32]) -> (Tensor<2>, Tensor<1, Int>) {
    let first = Tensor::<1>::from_data(margins, &cpu()).unsqueeze_dim::<2>(1) + 0.5;
    (Tensor::cat(vec![first.clone(), first.full_like(0.5)], 1), labels(&vec![1; margins.len()], &cpu()))
}

fn logit(x: Tensor<2>) -> Tensor<2> {
    x.narrow(1, 0, 1) - 0.5
}

#[test]
fn the_worst_case_is_taken_sample_by_sample() -> Result<()> {
    let (inputs, forward) = (pixels([60, 12], 1, &cpu()), network(12, 4, &cpu()));
    let (classifier, truth, threat) =
        (Classifier::from_fn(&forward), predicted(forward(inputs.clone())), Threat::linf(0.08)?);
    let weak = |seed| {
        Square::new(threat)
            .with_queries(2)
            .map(|attack| Box::new(attack.with_seed(seed)) as Box<dyn Attack<2>>)
    };
    let robust = |attack: &dyn Attack<2>| {
        evaluate(&classifier, attack, inputs.clone(), truth.clone(), 25).map(|score| score.robust)
    };
    let (first, second, both) =
        (robust(&weak(1)?)?, robust(&weak(2)?)?, robust(&WorstOf::new(vec![weak(1)?, weak(2)?])?)?);
    assert!(both != first && both != second && first.iter().zip(second).map(|(a, b)| *a && b).eq(both));
    Ok(())
}

#[test]
fn accuracy_falls_with_epsilon_as_the_margins_say() -> Result<()> {
    let ((inputs, truth), fgsm) =
        (threshold(&[-0.1, 0.05, 0.15, 0.25]), |epsilon| Ok(GradientAttack::fgsm(Threat::linf(epsilon)?)));
    let curve = |epsilons: &[f64]| {
        evaluate_epsilons(&Classifier::from_fn(logit), (epsilons, fgsm), inputs.clone(), truth.clone(), 3)
    };
    assert_eq!(curve(&[0.0, 0.1, 0.2, 0.3, 0.4])?, [0.75, 0.5, 0.25, 0.0, 0.0]);
    assert!(curve(&[0.2, 0.1]).is_err());
    Ok(())
}

/// Values uniform in ±1, new in every call.
fn fresh(calls: &Cell<u64>, like: &Tensor<2>) -> Tensor<2> {
    random([like.dims()[0], 1], calls.replace(calls.get() + 1), &cpu())
}

#[test]
fn a_randomised_model_is_scored_on_fresh_draws() -> Result<()> {
    // Even after the best attack it is right on three draws in four, but an attack that waits is lucky for sure.
    let (calls, (inputs, truth)) = (Cell::new(0), threshold(&[0.3; 400]));
    let forward = |x: Tensor<2>| fresh(&calls, &x) * 0.4 + logit(x);
    for (kind, draws) in [(2, 1), (2, 4), (9, 4)] {
        let classifier = Classifier::from_fn(forward).with_draws(draws)?;
        let score = evaluate(
            &classifier,
            &attack(kind, Threat::linf(0.1)?, 10)?,
            inputs.clone(),
            truth.clone(),
            400,
        )?;
        assert!(
            (0.62..0.82).contains(&score.robust_accuracy()),
            "attack {kind} with {draws} draws: {}",
            score.robust_accuracy()
        );
    }
    Ok(())
}

#[test]
fn averaging_over_draws_sees_through_random_gradients() -> Result<()> {
    // The slope in the first value is 1 on average, but has either sign.
    let (calls, (inputs, truth)) = (Cell::new(0), threshold(&[0.1; 100]));
    let forward = |x: Tensor<2>| (fresh(&calls, &x) * 5.0 + 1.0) * logit(x);
    let mean_change = |kind, draws| {
        let classifier = Classifier::from_fn(forward).with_draws(draws)?;
        let found = attack(kind, Threat::linf(0.05)?, 2)?.perturb(
            &classifier,
            inputs.clone(),
            &Goal::Untargeted(truth.clone()),
        )?;
        Result::Ok(numbers(&(found - inputs.clone()).narrow(1, 0, 1).mean())[0])
    };
    assert!(mean_change(0, 1)? > -0.025);
    for kind in [0, 1, 2, 4, 5] {
        assert!(mean_change(kind, 80)? < -0.04, "attack {kind}");
    }
    Ok(())
}

#[test]
fn masked_gradients_are_flagged_and_honest_ones_are_not() -> Result<()> {
    let (calls, (inputs, truth)) = (Cell::new(0), threshold(&[0.05; 20]));
    let signs = |forward: &dyn Fn(Tensor<2>) -> Tensor<2>| {
        check_gradients(
            &Classifier::from_fn(forward),
            Threat::linf(0.06)?,
            inputs.clone() + random([20, 2], 1, &cpu()) * 1e-3,
            truth.clone(),
        )
    };
    assert_eq!(signs(&logit)?, []);
    assert_eq!(signs(&|x| fresh(&calls, &x) + logit(x))?, [Masking::Randomized]);
    let rounded = signs(&|x| logit((x * 255.0).round() / 255.0))?;
    assert!(
        matches!(
            rounded[..],
            [Masking::ZeroGradients(20), Masking::BlackBoxIsStronger(_), Masking::UnlimitedAttackFails(_)]
        ),
        "{rounded:?}"
    );
    // The slope is right only near the clean inputs, and elsewhere leads back to them.
    let misleading = |x: Tensor<2>| {
        let sign = (logit(x.clone()).detach() - 0.05).abs().lower_elem(0.002).float() * 2.0 - 1.0;
        (logit(x.clone()) - logit(x.clone()).detach()) * sign + logit(x).detach()
    };
    assert!(signs(&misleading)?.iter().any(|sign| matches!(sign, Masking::OneStepIsStronger(_))));
    Ok(())
}
