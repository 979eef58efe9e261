//! Mixing against closed forms, and the cascade's promises.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Int, Tensor};
use proptest::prelude::*;
use sumaug::*;
use temper_testing::{assert_close, assert_near, devices, numbers, random, seeded};

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

/// A batch in which every sample is its own class, so that a target shows what a mixture is made of.
fn own_classes(samples: usize, device: &Device) -> SoftLabels {
    SoftLabels::from_labels(0..samples as i64, samples, device).unwrap()
}

#[test]
fn sums_are_the_means_of_inputs_and_of_hard_or_soft_labels() -> Result<()> {
    for device in devices!(all) {
        let inputs =
            Tensor::<2>::from_data([[0.0, 3.0], [1.0, 1.0], [3.0, 6.0], [5.0, 7.0], [6.0, 0.0]], &device);
        let hard = SoftLabels::hard(Tensor::<1, Int>::from_data([0, 1, 1, 1, 1], &device), 2)?;
        let soft = SoftLabels::soft(hard.probabilities() * 0.8 + 0.1);
        for (targets, expected) in
            [(hard, [1.0 / 3.0, 2.0 / 3.0, 0.0, 1.0]), (soft, [1.1 / 3.0, 1.9 / 3.0, 0.1, 0.9])]
        {
            let mixed = SumAugmentation::new(3)?.mix(inputs.clone(), targets, 0)?;
            assert_near(&numbers(&mixed.inputs), &[3.0, 3.0, 3.0, 4.0], 1e-6, "inputs");
            assert_near(&numbers(&mixed.targets.probabilities()), &expected, 1e-6, "targets");
            // At odds of 1 : 3, the two classes cost ln 4 and ln 4/3.
            let loss = mixed.targets.cross_entropy(Tensor::from_data([[0.0, 3f32.ln()]; 2], &device));
            let first = (expected[0] + expected[2]) / 2.0;
            assert_near(
                &numbers(&loss),
                &[first * 4f64.ln() + (1.0 - first) * (4f64 / 3.0).ln()],
                1e-5,
                "loss",
            );
        }
    }
    Ok(())
}

fn weights() -> impl Strategy<Value = Weights> {
    let draws = [Draw::Uniform, Draw::Beta];
    prop::sample::select(
        [&[Weights::Equal][..], &draws.map(Weights::PerSample), &draws.map(Weights::PerPixel)].concat(),
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn no_sample_is_lost_and_the_target_tells_what_a_mixture_is_made_of(samples in 1..20usize, k in 1..10usize, weights in weights(), seed: u64) {
        // Each sample is a constant image, so a mixture's mean is the target's blend of the constants.
        let (levels, device) = (random([samples, 1], 1, &cpu()) + 2.0, cpu());
        let inputs = levels.clone().reshape([samples, 1, 1, 1]).expand([samples, 2, 3, 4]);
        let sum = SumAugmentation::new(k).unwrap().with_weights(weights);
        let mixes: [(&dyn Mix<4>, usize); 3] = [(&sum, samples.div_ceil(k)), (&Mixup::new(1.0).unwrap(), samples), (&CutMix::new(1.0).unwrap(), samples)];
        for (mix, mixtures) in mixes {
            let mixed = mix.mix(inputs.clone(), own_classes(samples, &device), seed).unwrap();
            let shares = mixed.targets.probabilities();
            prop_assert_eq!(mixed.inputs.dims(), [mixtures, 2, 3, 4]);
            assert_near(&numbers(&shares.clone().sum_dim(1)), &vec![1.0; mixtures], 1e-5, "sums of shares");
            prop_assert!(numbers(&shares.clone().sum_dim(0)).iter().all(|share| *share > 0.0));
            assert_close(&mixed.inputs.clone().flatten::<2>(1, 3).mean_dim(1), &shares.matmul(levels.clone()), 1e-5, "blend");
            prop_assert_eq!(numbers(&mixed.inputs.clone().narrow(1, 0, 1)), numbers(&mixed.inputs.narrow(1, 1, 1)));
        }
        let members = sum.mix(inputs, own_classes(samples, &device), seed).unwrap().targets.probabilities().greater_elem(0.0).float().sum_dim(1);
        let (fewest, most) = (numbers(&members.clone().min())[0], numbers(&members.max())[0]);
        prop_assert!(most <= k as f64 && most - fewest <= 1.0);
    }
}

#[test]
fn the_variants_differ_as_they_should() -> Result<()> {
    let (inputs, pairs) =
        (Tensor::<3>::from_data([[[0.0; 4]; 4], [[1.0; 4]; 4]], &cpu()), SumAugmentation::new(2)?);
    let run = |mix: &dyn Mix<3>, seed| mix.mix(inputs.clone(), own_classes(2, &cpu()), seed).unwrap();
    let spread = |mixed: Mixed<3>| numbers(&(mixed.inputs.clone().max() - mixed.inputs.min()))[0];
    assert_eq!(numbers(&run(&pairs.with_one_label(true), 0).targets.probabilities()), [1.0, 0.0]);
    assert_eq!(spread(run(&pairs.with_weights(Weights::PerSample(Draw::Beta)), 0)), 0.0);
    assert!(spread(run(&pairs.with_weights(Weights::PerPixel(Draw::Uniform)), 0)) > 0.3);
    let random_weights = pairs.with_weights(Weights::PerSample(Draw::Uniform));
    assert_eq!(numbers(&run(&random_weights, 1).inputs), numbers(&run(&random_weights, 1).inputs));
    assert_ne!(numbers(&run(&random_weights, 1).inputs), numbers(&run(&random_weights, 2).inputs));

    // CutMix pastes, and blends nothing.
    let cut = CutMix::new(1.0)?;
    let shares: Vec<f64> = (0..20)
        .map(|seed| run(&cut, seed))
        .inspect(|mixed| assert!(numbers(&mixed.inputs).iter().all(|value| value.fract() == 0.0)))
        .map(|mixed| numbers(&mixed.targets.probabilities())[0])
        .collect();
    assert!(shares.iter().any(|share| share.fract() != 0.0));
    Ok(())
}

fn linear(weight: Tensor<2>) -> Linear {
    Linear { weight: Param::from_tensor(weight), bias: None }
}

#[test]
fn test_time_mixing_of_a_linear_model_has_a_closed_form() -> Result<()> {
    for device in devices!(all) {
        let (model, inputs, pool) =
            (linear(random([4, 3], 1, &device)), random([5, 4], 2, &device), random([6, 4], 3, &device));
        let mixing = TestTimeMixing::new(0.7, 12)?;
        let run = |inputs, partners| mixing.logits(&model, Linear::forward, inputs, &partners).unwrap();
        let found = run(inputs.clone(), Partners::Pool(pool.clone()));
        assert_close(
            &found,
            &model.forward(inputs.clone() * 0.7 + pool.clone().mean_dim(0) * 0.3),
            1e-5,
            "pool",
        );
        assert_close(
            &run(inputs.clone().narrow(0, 2, 1), Partners::Pool(pool)),
            &found.narrow(0, 2, 1),
            1e-6,
            "alone",
        );
        // A permutation keeps the batch's mean.
        let (within, plain) = (run(inputs.clone(), Partners::Batch), model.forward(inputs));
        assert_ne!(numbers(&within), numbers(&plain));
        assert_close(&within.mean_dim(0), &plain.mean_dim(0), 1e-5, "batch");
    }
    Ok(())
}

/// Runs to the end on scripted validation errors, and gives each epoch with the weights after it.
/// With `resume`, every epoch starts from the last one's checkpoint.
fn run_cascade(stages: &[Stage], errors: &[f64], resume: bool) -> Result<Vec<(Progress, Vec<f64>)>> {
    let (data, config) = (random([13, 4], 1, &cpu()), CascadeConfig::new(stages.to_vec()).with_batch_size(2));
    let fresh = || config.init(linear(random([4, 13], 2, &cpu())));
    let loss = |model: &Linear, batch: Batch<'_>, k| {
        assert!(batch.samples.len() <= 2 * k);
        let targets = SoftLabels::from_labels(batch.samples.iter().map(|sample| *sample as i64), 13, &cpu())?;
        let mixed = SumAugmentation::new(k)?.with_weights(Weights::PerSample(Draw::Beta)).mix(
            batch.of(&data),
            targets,
            batch.seed,
        )?;
        Ok::<_, Error>(mixed.targets.cross_entropy(model.forward(mixed.inputs)))
    };
    let (mut cascade, mut errors, mut epochs) = (fresh()?, errors.iter(), Vec::new());
    while let Some(progress) = cascade.next_epoch(13, loss, |_| Ok(*errors.next().unwrap()))? {
        epochs.push((progress, numbers(&cascade.model().valid().weight.val())));
        if resume {
            let bytes = cascade.checkpoint().to_bytes();
            cascade = fresh()?;
            cascade.restore(&Archive::from_bytes(&bytes).unwrap())?;
        }
    }
    Ok(epochs)
}

#[test]
fn a_cascade_ends_its_stages_in_time_goes_back_to_the_best_and_resumes_anywhere() -> Result<()> {
    let stage = |k, length| Stage { k, learning_rate: 0.05, length };
    let plateau = |max_epochs| Length::Plateau { halve_after: 9, stop_after: 2, max_epochs };
    let stages = [stage(4, plateau(99)), stage(2, plateau(2)), stage(1, Length::Fixed { epochs: 2 })];
    let errors = [0.5, 0.4, 0.4, 0.6, 0.9, 0.8];
    let epochs = run_cascade(&stages, &errors, false)?;

    let course: Vec<_> =
        epochs.iter().map(|(epoch, _)| (epoch.epoch, epoch.k, epoch.steps, epoch.ended_stage)).collect();
    let expected = [
        (1, 4, 2, false),
        (2, 4, 4, false),
        (3, 4, 6, false),
        (4, 4, 8, true),
        (5, 2, 12, false),
        (6, 2, 16, true),
        (7, 1, 23, false),
        (8, 1, 30, true),
    ];
    assert_eq!(course, expected);
    assert!(epochs[3].1 == epochs[1].1 && epochs[2].1 != epochs[1].1 && epochs[5].1 != epochs[4].1);
    assert_near(
        &[epochs[6].0.learning_rate, epochs[7].0.learning_rate],
        &[0.05, 0.025],
        1e-9,
        "a fresh cosine",
    );

    let weights = |epochs: Vec<(Progress, Vec<f64>)>| {
        epochs.into_iter().map(|(epoch, weights)| (epoch.epoch, epoch.steps, weights)).collect::<Vec<_>>()
    };
    assert_eq!(weights(run_cascade(&stages, &errors, true)?), weights(epochs));
    Ok(())
}

#[test]
fn the_published_stages_halve_k_and_end_at_a_lower_rate() {
    let rates = |start, stop| {
        Stage::published(start, stop).iter().map(|stage| (stage.k, stage.learning_rate)).collect::<Vec<_>>()
    };
    assert_eq!(rates(8, 1), [(8, 0.05), (4, 0.05), (2, 0.05), (1, 0.01)]);
    assert_eq!((rates(6, 2), rates(1, 1)), (vec![(6, 0.05), (3, 0.05)], vec![(1, 0.05)]));
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let (device, pairs) = (cpu(), SumAugmentation::new(2)?);
    let model = || linear(random([4, 3], 1, &device));
    let pool = Partners::Pool(random([2, 5], 1, &device));
    let cases = [
        (SumAugmentation::new(0).map(drop), "K is 0"),
        (Mixup::new(-1.0).map(drop), "alpha is -1"),
        (TestTimeMixing::new(1.5, 3).map(drop), "lambda is 1.5"),
        (SoftLabels::from_labels([0, 3], 3, &device).map(drop), "sample 1 has label 3"),
        (
            pairs.mix(random([3, 4], 1, &device), own_classes(2, &device), 0).map(drop),
            "a row for each of the 3 inputs",
        ),
        (
            pairs.mix(Tensor::<2>::zeros([0, 4], &device), own_classes(2, &device), 0).map(drop),
            "must not be empty",
        ),
        (
            TestTimeMixing::new(0.5, 3)?
                .logits(&model(), Linear::forward, random([1, 4], 1, &device), &pool)
                .map(drop),
            "samples of shape [4]",
        ),
        (CascadeConfig::new(Stage::published(2, 4)).init(model()).map(drop), "the number of stages is 0"),
    ];
    for (outcome, words) in cases {
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains(words)),
            "{outcome:?} does not say {words:?}"
        );
    }
    Ok(())
}

#[test]
fn one_logit_has_the_binary_cross_entropy_and_its_gradient() -> Result<()> {
    let labels = SoftLabels::from_labels([1], 2, &cpu())?;
    let logit = Tensor::<2>::from_data([[3f32.ln()]], &cpu());
    assert_near(&numbers(&labels.cross_entropy(logit.clone())), &[-0.75f64.ln()], 1e-6, "loss");
    assert_near(
        &numbers(&temper_testing::gradient(&logit, |logit| labels.cross_entropy(logit))),
        &[-0.25],
        1e-6,
        "slope",
    );
    Ok(())
}

#[test]
fn fading_the_last_member_leads_from_one_k_to_the_next() -> Result<()> {
    for (share, expected) in [(1.0, [1.0 / 3.0; 3]), (0.5, [0.4, 0.4, 0.2]), (0.0, [0.5, 0.5, 0.0])] {
        let inputs = Tensor::<2>::eye(3, &cpu());
        let mixed =
            SumAugmentation::new(3)?.with_last_faded(share)?.mix(inputs, own_classes(3, &cpu()), 0)?;
        assert_near(&numbers(&mixed.inputs), &expected, 1e-6, "inputs");
        assert_near(&numbers(&mixed.targets.probabilities()), &expected, 1e-6, "labels");
    }
    assert!(SumAugmentation::new(3)?.with_last_faded(1.5).is_err());
    Ok(())
}
