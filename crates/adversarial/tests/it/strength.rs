//! Against peers (`scripts/make_torch_fixtures.py`) and closed forms.

use temper_kernels::portably;
use temper_testing::{assert_close, assert_near, fixture, numbers};

use crate::*;

const FIXTURES: &[u8] = include_bytes!("../fixtures/attacks.safetensors");

#[test]
fn deterministic_attacks_match_torchattacks_and_foolbox() -> Result<()> {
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
            ("mi-fgsm", GradientAttack::mi_fgsm(linf, 5, 0.03, 0.9)?, Goal::Untargeted(classes.clone())),
        ];
        for (key, attack, goal) in &runs {
            let run = || attack.perturb(&classifier, image("x"), goal);
            for found in [run()?, portably(run)?] {
                assert_close(&found, &image(key), 1e-5, format_args!("{key} on {device:?}"));
            }
        }
        let score = evaluate(&classifier, &runs[0].1, image("x"), classes, 4)?;
        assert_near(&[score.adversarial_risk], &numbers(&vector("fgsm-risk")), 1e-5, "risk");

        let (goal, [l2, linf]) = (
            Goal::Untargeted(predicted(classifier.logits(image("x"))?)),
            [Norm::L2, Norm::Linf].map(Threat::unlimited),
        );
        let smallest: [(_, Box<dyn Attack<4>>, _); 5] = [
            ("deepfool-l2", Box::new(DeepFool::new(l2)), 5e-3),
            ("deepfool-linf", Box::new(DeepFool::new(linf)), 5e-3),
            ("fab-l2", Box::new(Fab::new(l2).with_steps(20)?), 5e-3),
            ("fab-linf", Box::new(Fab::new(linf).with_steps(20)?), 5e-3),
            ("cw", Box::new(CarliniWagner::new(l2)?.with_budget(7, 300)?), 2e-2),
        ];
        // Carlini and Wagner's many steps take too long on a software GPU.
        for (key, attack, tolerance) in
            smallest.iter().filter(|(key, ..)| *key != "cw" || temper_kernels::is_cpu(&device))
        {
            let distances = |found: Tensor<4>| attack.threat().norm().of(found - image("x"));
            assert_close(
                &distances(attack.perturb(&classifier, image("x"), &goal)?),
                &distances(image(key)),
                *tolerance,
                key,
            );
        }
    }
    Ok(())
}

/// How far each input is from the nearest boundary of the linear model `weights`, in `norm`.
fn linear_distances(inputs: &Tensor<2>, weights: &Tensor<2>, norm: Norm) -> Vec<f64> {
    let weights = if weights.dims()[1] == 1 {
        Tensor::cat(vec![weights.zeros_like(), weights.clone()], 1)
    } else {
        weights.clone()
    };
    let (columns, logits) =
        (numbers(&weights.clone().transpose()), numbers(&inputs.clone().matmul(weights.clone())));
    let columns = Vec::from_iter(columns.chunks(weights.dims()[0]));
    let distance = |logits: &[f64]| {
        let own = (0..logits.len()).max_by(|a, b| logits[*a].total_cmp(&logits[*b])).unwrap();
        let dual = |other: usize| {
            let sizes = columns[own].iter().zip(columns[other]).map(|(a, b)| (a - b).abs());
            match norm {
                Norm::Linf => sizes.sum(),
                Norm::L2 => sizes.map(|size| size * size).sum::<f64>().sqrt(),
                _ => sizes.fold(0.0, f64::max),
            }
        };
        (0..logits.len())
            .filter(|other| *other != own)
            .map(|other| (logits[own] - logits[other]) / dual(other))
            .fold(f64::MAX, f64::min)
    };
    logits.chunks(columns.len()).map(distance).collect()
}

#[test]
fn with_any_number_of_classes_a_linear_model_is_broken_just_where_it_can_be() -> Result<()> {
    let device = cpu();
    for (logits, norm) in
        (1..=5).flat_map(|logits| [Norm::Linf, Norm::L2, Norm::L1].map(|norm| (logits, norm)))
    {
        let (weights, inputs) = (random([6, logits], 1, &device), random([30, 6], 2, &device));
        let (classifier, distances) = (
            Classifier::from_fn(|x: Tensor<2>| x.matmul(weights.clone())),
            linear_distances(&inputs, &weights, norm),
        );
        let (truth, epsilon) =
            (predicted(classifier.logits(inputs.clone())?), if norm == Norm::Linf { 0.15 } else { 0.3 });
        let threat = Threat::new(norm, epsilon)?.with_bounds(f64::NEG_INFINITY, f64::INFINITY)?;
        for kind in 0..KINDS {
            let score = evaluate(&classifier, &attack(kind, threat, 15)?, inputs.clone(), truth.clone(), 30)?;
            // Attacks that try every class are exact. The others may go for a farther one, or search blindly.
            let sure = match kind {
                8 => 0.6,
                7 | 9 | 10 => 0.97,
                _ if logits <= 2 => 0.9,
                _ => 0.4,
            };
            for (robust, distance) in score.robust.iter().zip(&distances) {
                assert!(
                    if *robust { *distance > sure * epsilon } else { *distance < 1.0001 * epsilon },
                    "attack {kind}, {logits} logits, {norm:?}: {distance}"
                );
            }
            assert!((2..29).contains(&score.robust_correct));
        }
    }
    Ok(())
}

#[test]
fn the_smallest_changes_reach_a_linear_models_boundary() -> Result<()> {
    let device = cpu();
    let (weights, inputs) = (random([6, 2], 1, &device), random([10, 6], 2, &device));
    let classifier = Classifier::from_fn(|x: Tensor<2>| x.matmul(weights.clone()));
    let goal = Goal::Untargeted(predicted(classifier.logits(inputs.clone())?));
    for (kind, norm) in (10..KINDS).flat_map(|kind| [(kind, Norm::Linf), (kind, Norm::L2)]) {
        let threat = Threat::unlimited(norm).with_bounds(f64::NEG_INFINITY, f64::INFINITY)?;
        let found = attack(kind, threat, 40)?.perturb(&classifier, inputs.clone(), &goal)?;
        assert_near(
            &numbers(&norm.of(found - inputs.clone())),
            &linear_distances(&inputs, &weights, norm),
            0.025,
            format_args!("attack {kind}, {norm:?}"),
        );
    }
    Ok(())
}

#[test]
fn every_attack_reaches_a_target_class() -> Result<()> {
    let device = cpu();
    for (kind, classes) in (1..KINDS).flat_map(|kind| [(kind, 3), (kind, 5)]) {
        let classifier = Classifier::from_fn(|x: Tensor<2>| x.narrow(1, 0, classes));
        let (inputs, goal) =
            (pixels([6, 7], 1, &device) * 0.3 + 0.35, Goal::Targeted(labels(&[0, 1, 2, 2, 1, 0], &device)));
        let found = attack(kind, Threat::l2(0.6)?, 20)?.perturb(&classifier, inputs, &goal)?;
        assert!(
            goal.is_met(classifier.logits(found)?).into_data().iter::<bool>().all(|met| met),
            "attack {kind}, {classes} classes"
        );
    }
    Ok(())
}

#[test]
fn logits_a_thousand_times_as_large_do_not_look_robust() -> Result<()> {
    let (inputs, forward) = (pixels([40, 12], 1, &cpu()), network(12, 5, &cpu()));
    for kind in [2, 5, 9] {
        let robust = |scale: f64| {
            let classifier = Classifier::from_fn(|x: Tensor<2>| forward(x) * scale);
            Result::Ok(
                evaluate(
                    &classifier,
                    &attack(kind, Threat::linf(0.05)?, 20)?,
                    inputs.clone(),
                    predicted(forward(inputs.clone())),
                    40,
                )?
                .robust_correct,
            )
        };
        assert!((5..35).contains(&robust(1.0)?) && robust(1000.0)? <= robust(1.0)?, "attack {kind}");
    }
    Ok(())
}

fn assert_broken<const D: usize>(shape: [usize; D], device: &Device) -> Result<()> {
    // The class is whether the mean is above a half, which it is by 0.02.
    let classifier = Classifier::from_fn(|x: Tensor<D>| {
        x.reshape([-1, shape[1..].iter().product::<usize>() as i64]).mean_dim(1) * 20.0 - 10.0
    });
    let (inputs, truth) = (Tensor::full(shape, 0.52, device), labels(&[1, 1], device));
    for (kind, threat) in
        (0..KINDS).map(|kind| (kind, if kind == 11 { Threat::l2(1.0) } else { Threat::linf(0.2) }))
    {
        let score = evaluate(&classifier, &attack(kind, threat?, 3)?, inputs.clone(), truth.clone(), 2)?;
        assert_eq!(
            (score.clean_correct, score.robust_correct),
            (2, 0),
            "attack {kind} on {shape:?} on {device:?}"
        );
    }
    Ok(())
}

#[test]
fn tables_t_vectors_and_images_are_attacked_on_every_backend() -> Result<()> {
    for device in devices!(all) {
        assert_broken([2, 7], &device)?;
        assert_broken([2, 3, 5], &device)?;
        assert_broken([2, 3, 4, 4], &device)?;
    }
    Ok(())
}
