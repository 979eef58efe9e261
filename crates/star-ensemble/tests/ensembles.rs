//! The star, the nine methods and their sharing.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::module::{Module, Param};
use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};
use proptest::prelude::*;
use star_ensemble::{
    Archive, Blend, Comparison, Ensemble, Error, Member, Method, Optimizer, Star, StarConfig, Targets,
};
use temper_kernels::portably;
use temper_nets::{Mlp, MlpConfig};
use temper_testing::{assert_close, assert_near, devices, gradient, numbers, random, seeded};

/// Dropout draws from Burn's one generator, which every epoch seeds.
fn alone() -> MutexGuard<'static, ()> {
    static GENERATOR: Mutex<()> = Mutex::new(());
    GENERATOR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn mlp(seed: u64, outputs: usize, device: &Device) -> Mlp {
    MlpConfig::new([3, 12, outputs])
        .with_batch_norm(true)
        .with_dropout(0.1)
        .with_seed(seed)
        .init(device)
        .unwrap()
}

/// 34 samples, so that batches of 16 leave two.
fn regression(device: &Device) -> (Tensor<2>, Targets) {
    let inputs = random([34, 3], 1, device);
    (inputs.clone(), Targets::values(inputs.sum_dim(1)))
}

fn config() -> StarConfig {
    StarConfig::new(Optimizer::adam(), 0.03).with_epochs(5).with_batch_size(16)
}

fn comparison(device: &Device) -> Comparison<Mlp, 2> {
    let ((inputs, targets), device) = (regression(device), device.clone());
    Comparison::new(config(), move |seed| mlp(seed, 1, &device), Mlp::forward, (&inputs, &targets)).unwrap()
}

fn bits(module: &impl Module) -> Vec<u8> {
    let mut archive = Archive::default();
    archive.put_module("module", module);
    archive.to_bytes()
}

fn member_bits(ensemble: &Ensemble<2>) -> Vec<Vec<u8>> {
    ensemble.members().iter().map(|member| bits(member.module::<Mlp>().unwrap())).collect()
}

/// Answers `values`, whatever the input.
fn constant<const N: usize>(values: [f32; N], device: &Device) -> Linear {
    let bias = Some(Param::from_tensor(Tensor::from_data(values, device)));
    Linear { weight: Param::from_tensor(Tensor::zeros([3, N], device)), bias }
}

#[test]
fn frozen_members_stay_bit_for_bit_and_the_weights_are_convex() {
    let _alone = alone();
    for device in devices!(all) {
        let mut comparison = comparison(&device);
        let before = [Method::Snapshot, Method::Ensemble]
            .map(|method| member_bits(&comparison.fit(method, 2).unwrap().ensemble));
        assert!(before.iter().all(|members| members[0] != members[1]));
        for (method, before) in [(Method::SnapStarShot, &before[0]), (Method::ClassicStarWarm, &before[1])] {
            let star = comparison.fit(method, 2).unwrap().ensemble;
            assert!(
                member_bits(&star)[..2] == before[..2] && !before.contains(&member_bits(&star)[2]),
                "{method}"
            );
            let weights = star.weights();
            assert!(weights.iter().all(|weight| *weight > 0.0 && *weight != 1.0 / 3.0));
            assert!((weights.iter().sum::<f32>() - 1.0).abs() < 1e-6);
        }
    }
}

#[test]
fn a_star_on_a_users_models_leaves_them_alone_and_runs_them_once() {
    let (_alone, device) = (alone(), Device::default());
    let ((inputs, targets), seen) = (regression(&device), Arc::new(AtomicUsize::new(0)));
    // In training mode, as a user's loop leaves them.
    let (first, last, counter) = (mlp(1, 1, &device).train(), mlp(2, 1, &device).train(), seen.clone());
    let before = [bits(&first), bits(&last)];
    let counted = move |model: &Mlp, inputs: Tensor<2>| {
        counter.fetch_add(inputs.dims()[0], Ordering::Relaxed);
        model.forward(inputs)
    };
    let frozen =
        [Member::new(&first, counted), Member::new(&LinearConfig::new(3, 1).init(&device), Linear::forward)];
    let star = config().fit(&frozen, (last.clone(), Mlp::forward), (&inputs, &targets), |_| {}).unwrap();
    assert_eq!(seen.load(Ordering::Relaxed), 34);

    // Nor does an attack's pass move anything.
    let slope = gradient(&inputs, |inputs| star.forward(inputs).unwrap().sum());
    assert!(numbers(&slope).iter().any(|slope| *slope != 0.0));
    assert!(
        [bits(&first), bits(&last)] == before
            && bits(star.members()[0].module::<Mlp>().unwrap()) == before[0]
    );
}

#[test]
fn the_weights_reach_the_best_mixture() {
    let (_alone, device) = (alone(), Device::default());
    let frozen = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
        .map(|values| Member::new(&constant(values, &device), Linear::forward));
    let targets = Targets::values(Tensor::<2>::from_data([[0.6, 0.1, 0.3]], &device));
    let last = constant([0.0, 0.0, 1.0], &device).freeze();
    let star = config().with_epochs(400).fit(
        &frozen,
        (last, Linear::forward),
        (&random([1, 3], 0, &device), &targets),
        |_| {},
    );
    assert_near(
        &Vec::from_iter(star.unwrap().weights().iter().map(|weight| f64::from(*weight))),
        &[0.6, 0.1, 0.3],
        1e-3,
        "weights",
    );
}

#[test]
fn means_and_spreads_have_their_closed_forms() {
    for device in devices!(all) {
        // The probabilities (1/4, 3/4) and (1/2, 1/2).
        let members = [[0.0, 3f32.ln()], [7.0, 7.0]]
            .map(|logits| Member::new(&constant(logits, &device), Linear::forward));
        let (inputs, labels) = (random([1, 3], 0, &device), Targets::classes(&[1], 2, &device).unwrap());
        let mean = Ensemble::mean(members.to_vec(), Blend::Probabilities).unwrap();
        let (prediction, scores) =
            (mean.predict_probabilities(&inputs).unwrap(), mean.score(&inputs, &labels).unwrap());
        assert_near(
            &[numbers(&prediction.mean), numbers(&prediction.spread)].concat(),
            &[0.375, 0.625, 0.125, 0.125],
            1e-5,
            "probabilities",
        );
        assert_near(
            &[scores.ensemble.loss, scores.members[0].loss],
            &[-0.625f64.ln(), -0.75f64.ln()],
            1e-5,
            "losses",
        );
        assert_eq!(scores.ensemble.accuracy, Some(1.0));

        let values = Ensemble::new(members.to_vec(), vec![0.9, 0.1], Blend::Outputs)
            .unwrap()
            .predict_values(&inputs)
            .unwrap();
        assert_near(&[numbers(&values.mean)[0], numbers(&values.spread)[0]], &[0.7, 3.5], 1e-5, "values");
    }
}

#[test]
fn each_method_trains_what_the_paper_says() {
    let (_alone, device) = (alone(), Device::default());
    let trained = |comparison: &mut Comparison<Mlp, 2>, method| {
        let epochs = RefCell::new(Vec::new());
        let fitted = comparison.fit_observed(method, 2, |progress| {
            epochs
                .borrow_mut()
                .push((progress.stage.split(' ').next().unwrap().to_owned(), progress.epoch.learning_rate));
            Ok::<_, Error>(())
        });
        let stages = Vec::from_iter(epochs.borrow().chunk_by(|a, b| a.0 == b.0).map(|stage| {
            format!("{} {}{}", stage[0].0, stage.len(), if stage[1].1 < stage[0].1 { " cosine" } else { "" })
        }));
        (stages.join(", "), fitted.unwrap().ensemble)
    };
    let (mut shared, (inputs, targets)) = (comparison(&device), regression(&device));
    let plans = [
        ("snapshot 10 cosine, snap-star-shot 5 cosine", 3),
        ("snapshot 10 cosine, warm-up 2, snap-star-warm 3", 3),
        ("snapshot 10 cosine, snap-star 5", 3),
        ("snapshot 15 cosine", 3),
        ("member 10, warm-up 2, classic-star-warm 3", 3),
        ("member 10, classic-star 5", 3),
        ("member 15", 3),
        ("big-nn 5", 3),
        ("member 5", 1),
    ];
    for (method, expected) in Method::ALL.into_iter().zip(plans) {
        let (plan, ensemble) = trained(&mut comparison(&device), method);
        assert_eq!((&*plan, ensemble.members().len()), expected);
        // Sharing changes nothing. The targets' variance is about 1.
        let (_, from_shared) = trained(&mut shared, method);
        assert!(
            member_bits(&ensemble) == member_bits(&from_shared)
                && ensemble.weights() == from_shared.weights()
        );
        assert!(ensemble.score(&inputs, &targets).unwrap().ensemble.loss < 0.5, "{method}");
    }
    assert!(Method::ALL.iter().all(|method| trained(&mut shared, *method).0.is_empty()));
    assert_eq!(shared.work(Method::ALL.map(|method| (method, 2))), 15 + 15 + 2 + 3 * 5 + 2 * 3 + 15);
}

#[test]
fn a_restored_comparison_ends_alike() {
    let (_alone, device) = (alone(), Device::default());
    let run = |checkpoint: Option<&Vec<u8>>| {
        let (mut comparison, mut checkpoints) = (comparison(&device), Vec::new());
        checkpoint.iter().for_each(|bytes| comparison.restore(Archive::from_bytes(bytes).unwrap()));
        let results = [Method::SnapStarWarm, Method::BigNn].map(|method| {
            let fitted = comparison.fit_observed(method, 2, |progress| {
                checkpoints.push(progress.checkpoint().to_bytes());
                Ok::<_, Error>(())
            });
            fitted.map(|fitted| (member_bits(&fitted.ensemble), fitted.ensemble.weights().to_vec())).unwrap()
        });
        (results, checkpoints)
    };
    let (whole, checkpoints) = run(None);
    for done in [3, 5, 11, 13, 17] {
        let (resumed, rest) = run(Some(&checkpoints[done - 1]));
        assert!(resumed == whole && rest.len() == checkpoints.len() - done, "after {done} epochs");
    }
}

#[test]
fn bad_input_is_named() {
    let (_alone, device) = (alone(), Device::default());
    let (inputs, targets) = regression(&device);
    let fit = |config: StarConfig, frozen: &[Member<2>], outputs, inputs: &Tensor<2>| {
        config
            .fit(frozen, (mlp(0, outputs, &device), Mlp::forward), (inputs, &targets), |_| {})
            .unwrap_err()
            .to_string()
    };
    let [one, nan] = [1.0, f32::NAN].map(|value| Member::new(&constant([value], &device), Linear::forward));
    let [good, mixed] = [one.clone(), Member::new(&constant([1.0, 2.0], &device), Linear::forward)]
        .map(|other| [one.clone(), other]);
    for (error, words) in [
        (fit(config().with_epochs(0), &good, 1, &inputs), "the number of epochs is 0"),
        (fit(config(), &[], 1, &inputs), "there are no members"),
        (fit(config(), &mixed, 1, &inputs), "differ in shape"),
        (
            fit(config(), &[one, nan], 1, &inputs),
            "member 1, counted from 0, gives outputs that are not finite",
        ),
        (fit(config(), &good, 2, &inputs), "but the last network's need [16, 2, 2]"),
        (fit(config(), &good, 1, &random([5, 3], 0, &device)), "there are 5 inputs, but 34 targets"),
        (comparison(&device).fit(Method::Ensemble, 0).unwrap_err().to_string(), "d is 0"),
        (
            "stars".parse::<Method>().unwrap_err().to_string(),
            "there is no method `stars`; there are snap-star-shot",
        ),
    ] {
        assert!(error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_joining_kernel_matches_the_portable_form(batch in 1..9usize, members in 1..5usize, outputs in 1..4usize, seed: u64) {
        for device in devices!(cpu) {
            let mut archive = Archive::default();
            archive.put_tensor("star/logits", &(random([members + 1], seed, &device) * 3.0));
            let star = archive.module_like("star", &Star::new(Vec::<Linear>::new(), members, &device)).unwrap().train();
            let run = || {
                let frozen = random([batch, members, outputs], seed ^ 1, &device).autodiff().require_grad();
                let own = random([batch, outputs], seed ^ 2, &device).autodiff().require_grad();
                let joined = star.join(frozen.clone(), own.clone()).unwrap();
                let gradients = (joined.clone() * random([batch, outputs], seed ^ 3, &device)).sum().backward();
                let of_logits = temper_testing::weight_gradients(&star, &gradients).remove(0);
                [joined.flatten(0, 1), frozen.grad(&gradients).unwrap().flatten(0, 2), own.grad(&gradients).unwrap().flatten(0, 1), of_logits]
            };
            run().iter().zip(portably(run)).enumerate().for_each(|(index, (found, expected))| assert_close(found, &expected, 1e-4, index));
        }
    }
}

#[test]
fn members_with_one_logit_give_two_classes_and_a_failing_one_an_error() -> star_ensemble::Result<()> {
    let device = devices!(cpu).remove(0);
    let inputs = Tensor::<2>::ones([1, 1], &device);
    let layer = constant([0.0], &device);
    let with_odds = |odds: f32| Member::new(&layer, move |_, inputs: Tensor<2>| inputs * odds.ln());
    let ensemble = Ensemble::mean(vec![with_odds(3.0), with_odds(1.0)], Blend::Probabilities)?;
    let prediction = ensemble.predict_probabilities(&inputs)?;
    assert_near(&numbers(&prediction.mean), &[0.375, 0.625], 1e-6, "mean");
    assert_near(&numbers(&prediction.spread), &[0.125, 0.125], 1e-5, "spread");
    assert_eq!(ensemble.score(&inputs, &Targets::classes(&[1], 2, &device)?)?.ensemble.accuracy, Some(1.0));

    let failing = Member::new(&layer, |_, _: Tensor<2>| Err::<Tensor<2>, _>("no such input"));
    assert_eq!(
        Ensemble::mean(vec![failing], Blend::Outputs)?.forward(inputs).unwrap_err().to_string(),
        "no such input"
    );
    Ok(())
}

#[test]
fn the_warm_snap_stars_follow_a_rule_of_their_own_if_they_have_one() -> Result<(), Error> {
    let _alone = alone();
    let device = devices!(cpu).remove(0);
    let (inputs, targets) = regression(&device);
    let config =
        config().with_snapshot_rule(Optimizer::sgd(), 0.1).with_warm_snap_rule(Optimizer::adam(), 0.007);
    let mut comparison =
        Comparison::new(config, move |seed| mlp(seed, 1, &device), Mlp::forward, (&inputs, &targets))?;
    let mut own = Vec::new();
    for method in Method::ALL {
        comparison.fit_observed(method, 1, |progress| {
            if progress.epoch.learning_rate == 0.007 {
                own.push(progress.stage.to_owned());
            }
            Ok::<_, Error>(())
        })?;
    }
    own.sort();
    let epochs =
        [("snap-star-shot at d = 1", 5), ("snap-star-warm at d = 1", 3), ("warm-up for snapshots", 2)];
    assert_eq!(own, epochs.map(|(stage, count)| vec![stage; count]).concat());
    Ok(())
}
