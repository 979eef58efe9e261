//! Against scikit-fuzzy and PyTorch (`scripts/make_baseline_fixtures.py`), closed forms, and hard tables.

use burn::module::Module;
use burn::tensor::{DType, Device, Tensor, TensorData};
use fuzzy_nn::*;
use proptest::prelude::*;
use temper_kernels::portably;
use temper_kernels::simd::Isa;
use temper_testing::{
    assert_close, assert_near, devices, fixture, numbers, random, seeded, weight_gradients,
};
use temper_train::Archive;

const FIXTURES: &[u8] = include_bytes!("fixtures/fuzzy.safetensors");

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn expected(name: &str) -> Vec<f64> {
    fixture(FIXTURES, name).iter().collect()
}

fn is_finite<const D: usize>(tensor: &Tensor<D>) -> bool {
    numbers(tensor).iter().all(|value| value.is_finite())
}

fn alternating(rows: usize, classes: u32, device: &Device) -> Targets {
    Targets::classes(&Vec::from_iter((0..rows as u32).map(|row| row % classes)), classes as usize, device)
        .unwrap()
}

/// The outputs, and the gradients of the inputs and of each weight.
fn pass(network: &Rfnn, inputs: &Tensor<2>, targets: &Targets) -> Vec<Vec<f64>> {
    let (network, inputs) = (network.clone().train(), inputs.clone().autodiff().require_grad());
    let outputs = network.forward(inputs.clone());
    let gradients = targets.loss(outputs.clone()).unwrap().backward();
    let of_weights = weight_gradients(&network, &gradients);
    [outputs, inputs.grad(&gradients).unwrap()]
        .iter()
        .map(numbers)
        .chain(of_weights.iter().map(numbers))
        .collect()
}

#[test]
fn c_means_matches_scikit_fuzzy() -> Result<()> {
    let load = |name| Tensor::from_data(fixture(FIXTURES, name), (&cpu(), DType::F64));
    for m in [1.3, 2.0] {
        let found = CMeansConfig::new(4)
            .with_fuzziness(m)
            .with_iterations(12)
            .with_tolerance(0.0)
            .fit_from(&load("points"), &load("start"))?;
        assert_near(&numbers(&found.centres), &expected(&format!("centres/{m:?}")), 1e-10, "centres");
        assert_near(
            &numbers(&found.memberships),
            &expected(&format!("memberships/{m:?}")),
            1e-10,
            "memberships",
        );
    }
    Ok(())
}

#[test]
fn the_rfnn_matches_pytorch_on_every_backend() -> Result<()> {
    for device in devices!(all) {
        let like = RfnnConfig::new(5, 3).with_rules(4).init(&device)?;
        let network = Archive::from_bytes(FIXTURES).unwrap().module_like("network", &like).unwrap();
        let inputs = Tensor::from_data(fixture(FIXTURES, "x"), (&device, DType::F32));
        let found = pass(&network, &inputs, &alternating(7, 3, &device));
        assert_eq!(found.len(), 18);
        assert_near(&found[0], &expected("logits"), 1e-5, "logits");
        for (place, gradient) in found[1..].iter().enumerate() {
            assert_near(
                gradient,
                &expected(&format!("gradient/{place}")),
                5e-4,
                format_args!("gradient {place} on {device:?}"),
            );
        }
        let Inference { firing, consequents } = network.explain(inputs);
        assert_near(
            &numbers(&(firing.unsqueeze_dim(2) * consequents).sum_dim(1)),
            &expected("logits"),
            1e-5,
            "the explanation",
        );
    }
    Ok(())
}

#[test]
fn training_agrees_across_backends() -> Result<()> {
    let trained = |device: &Device| {
        let (inputs, config) = (random([20, 4], 1, device), RfnnConfig::new(4, 2).with_rules(3));
        let network = Training::default().with_epochs(4).fit(
            &config,
            (&inputs, &alternating(20, 2, device)),
            |_| {},
        )?;
        Ok::<_, Error>(numbers(&network.forward(inputs)))
    };
    let expected = portably(|| trained(&cpu()))?;
    devices!(all).iter().try_for_each(|device| {
        trained(device).map(|found| assert_near(&found, &expected, 2e-3, format_args!("{device:?}")))
    })
}

#[test]
fn the_tsk_network_solves_its_ridge_regression() -> Result<()> {
    // With more rows than coefficients, and with fewer.
    for (device, rows) in devices!(all).into_iter().flat_map(|device| [(device.clone(), 40), (device, 9)]) {
        let (inputs, targets) =
            (random([rows, 3], 1, &device), Targets::values(random([rows, 2], 2, &device)));
        let network = TskConfig::new(4).fit(&inputs, &targets)?.train();
        // At the optimum, the gradient of the sum of squares cancels the penalty's.
        let squares = targets.loss(network.forward(inputs.clone()))? * (2 * rows) as f64;
        let mut archive = Archive::default();
        archive.put_module("tsk", &network);
        let penalty = Vec::from_iter(
            archive.data("tsk/consequents", &[4, 4, 2]).unwrap().iter::<f64>().map(|weight| -0.2 * weight),
        );
        assert_near(
            &numbers(&weight_gradients(&network, &squares.backward())[2]),
            &penalty,
            1e-3,
            "the normal equations",
        );

        let product =
            network.antecedents().memberships(inputs.clone()).log().sum_dim(2).exp().squeeze_dim::<2>(2);
        assert_close(
            &network.explain(inputs).firing,
            &(product.clone() / product.sum_dim(0)).transpose(),
            1e-4,
            "fuzzy AND",
        );
    }
    Ok(())
}

#[test]
fn rules_are_read_in_the_features_own_units() -> Result<()> {
    let inputs = Tensor::<2>::from_data([[-1.0], [-0.9], [-0.8], [0.8]], &cpu());
    let targets = Targets::classes(&[0, 0, 0, 1], 2, &cpu())?;
    let mut rules = TskConfig::new(2).fit(&inputs, &targets)?.rules(&inputs, &targets)?;
    rules.sort_by(|a, b| b.share.total_cmp(&a.share));
    let rule = rules[0].in_units(&[[50.0, 10.0]]);
    let found = [rule.share, rule.centres[0], rule.widths[0], rule.typical_row[0], rule.typical_target[0]];
    assert_near(&found, &[0.75, 41.0, (2.0f64 / 3.0).sqrt(), 41.0, 1.0], 2e-4, "the larger rule");
    assert_near(
        &[rule.membership(0, rule.centres[0] + rule.widths[0])],
        &[(-0.5f64).exp()],
        1e-9,
        "one width away",
    );
    Ok(())
}

#[test]
fn the_search_keeps_the_lowest_validation_loss() -> Result<()> {
    let example = |seed| {
        let inputs = random([60, 2], seed, &cpu());
        (inputs.clone(), Targets::values((inputs * 3.0).sin().sum_dim(1)))
    };
    let (train, validation, training) =
        (example(1), example(2), Training::default().with_epochs(150).with_learning_rate(0.03));
    let found = training.search(
        (&RfnnConfig::new(2, 1), &[1, 6, 2]),
        (&train.0, &train.1),
        (&validation.0, &validation.1),
        |_, _| {},
    )?;
    let best = found.losses.iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!(found.config.rules == best.0 && best.1 < 0.1, "{:?}", found.losses);
    assert_eq!(validation.1.loss(found.network.forward(validation.0))?.into_scalar::<f64>(), best.1);
    Ok(())
}

#[test]
fn hard_tables_give_finite_results_and_distinct_rules() -> Result<()> {
    let device = cpu();
    let constant = Tensor::cat(vec![random([12, 2], 1, &device), Tensor::zeros([12, 2], &device)], 1);
    let tables = [
        random([12, 1000], 1, &device),
        random([12, 1], 1, &device),
        constant,
        random([1, 3], 1, &device).repeat_dim(0, 12),
    ];
    for inputs in tables {
        let ([_, features], targets) = (inputs.dims(), alternating(12, 2, &device));
        let config = RfnnConfig::new(features, 2).with_rules(5).with_hidden(8);
        let centres = numbers(&config.init_from(&inputs)?.antecedents().centres());
        let rules = Vec::from_iter(centres.chunks(features));
        let apart = |a: &[f64], b: &[f64]| a.iter().zip(b).any(|(a, b)| (a - b).abs() > 1e-3);
        assert!(
            (1..5).all(|rule| rules[..rule].iter().all(|other| apart(rules[rule], other))),
            "{features} features"
        );

        let network = Training::default().with_epochs(3).fit(&config, (&inputs, &targets), |_| {})?;
        let tsk = TskConfig::new(5).fit(&inputs, &targets)?;
        for rows in [inputs.clone(), inputs.clone() + 1e3, inputs - 1e25] {
            assert!(
                is_finite(&network.forward(rows.clone()))
                    && is_finite(&portably(|| network.forward(rows.clone())))
            );
            assert!(is_finite(&tsk.forward(rows)));
        }
    }
    Ok(())
}

#[test]
fn bad_input_is_named() {
    let (inputs, config) = (random([4, 2], 0, &cpu()), CMeansConfig::new(2));
    assert_eq!(
        RfnnConfig::new(2, 2).init_from(&inputs).unwrap_err(),
        Error::TooFewRows { rows: 4, rules: 10 }
    );
    let gap = Tensor::from_data(TensorData::new(vec![0.0, 1.0, 2.0, f32::NAN], [2, 2]), &cpu());
    assert_eq!(config.fit(&gap).unwrap_err(), Error::NotFinite(1));
    for (error, words) in [
        (
            config.with_fuzziness(1.0).fit(&inputs).unwrap_err(),
            "the fuzziness m is 1, but must be finite and above 1",
        ),
        (config.fit_from(&inputs, &inputs).unwrap_err(), "the starting memberships"),
        (RfnnConfig::new(3, 2).init_from(&inputs).unwrap_err(), "the inputs' width is 2"),
        (RfnnConfig::new(3, 2).with_rules(usize::MAX).check().unwrap_err(), "at most a billion"),
        (TskConfig::new(2).fit(&inputs, &alternating(5, 2, &cpu())).unwrap_err(), "4 inputs, but 5 targets"),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_kernels_match_the_portable_form(rows in prop_oneof![6..40usize, 520..600usize], features in 1..20usize, rules in 2..6usize, outputs in 1..4usize, seed: u64) {
        let run = |device: &Device| {
            let inputs = random([rows, features], seed, device);
            let network = RfnnConfig::new(features, outputs).with_rules(rules).with_seed(seed).init_from(&inputs).unwrap();
            pass(&network, &inputs, &Targets::values(random([rows, outputs], !seed, device)))
        };
        let expected = portably(|| run(&cpu()));
        for (device, isa) in devices!(cpu).into_iter().flat_map(|device| Isa::available().into_iter().map(move |isa| (device.clone(), isa))) {
            for (place, (found, expected)) in isa.scope(|| run(&device)).iter().zip(&expected).enumerate() {
                // Some gradients are sums that all but cancel.
                let allowed = expected.iter().fold(2e-8f64, |allowed, value| allowed.max(1e-3 * value.abs()));
                prop_assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= allowed), "result {place} with {}: {found:?} {expected:?}", isa.name());
            }
        }
    }

    #[test]
    fn memberships_sum_to_one_for_any_fuzziness_and_duplicates(distinct in 1..6usize, clusters in 1..6usize, m in prop_oneof![Just(1.0 + 1e-12), 1.001..5.0, Just(500.0)], seed: u64) {
        let points = random([distinct, 2], seed, &cpu()).repeat_dim(0, 5);
        let found = CMeansConfig::new(clusters).with_fuzziness(m).with_seed(seed).fit(&points).unwrap();
        prop_assert!(is_finite(&found.widths) && numbers(&found.centres).iter().all(|value| value.abs() <= 1.0));
        assert_near(&numbers(&found.memberships.sum_dim(1)), &vec![1.0; 5 * distinct], 1e-6, "sums");
    }
}

#[test]
fn an_observer_stops_a_search_and_rows_of_another_width_are_an_error() -> Result<()> {
    let inputs = temper_testing::random([12, 3], 1, &cpu());
    let targets = alternating(12, 2, &cpu());
    let mut epochs = 0;
    let found = Training::default().search(
        (&RfnnConfig::new(3, 2), &[2, 3]),
        (&inputs, &targets),
        (&inputs, &targets),
        |_, _| {
            epochs += 1;
            Flow::Stop
        },
    )?;
    assert_eq!((epochs, found.losses.len()), (1, 1));
    let error = found.network.rules(&temper_testing::random([12, 4], 1, &cpu()), &targets).unwrap_err();
    assert_eq!(error.to_string(), "the rows' width is 4, but must be the network's, 3");
    Ok(())
}
