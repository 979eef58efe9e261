//! The optimisers against PyTorch (`scripts/make_torch_fixtures.py`), and the loop's promises.

use burn::module::{Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear};
use burn::optim::{AdamConfig, RmsPropConfig, SgdConfig};
use burn::tensor::{Device, Tensor};
use proptest::prelude::*;
use temper_kernels::portably;
use temper_testing::{assert_close, assert_near, devices, fixture, numbers, random, seeded};
use temper_train::*;

const FIXTURES: &[u8] = include_bytes!("fixtures/optimizers.safetensors");

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn linear(weight: Tensor<2>) -> Linear {
    Linear { weight: Param::from_tensor(weight), bias: None }
}

fn go_on<M>(_: &Trainer<M>, _: Epoch) -> Result<Flow> {
    Ok(Flow::Continue)
}

#[test]
fn optimisers_and_schedules_match_pytorch() -> Result<()> {
    let constant = |optimizer| TrainConfig::new(optimizer, 0.1).with_epochs(6);
    let configs = [
        ("sgd", constant(Optimizer::sgd())),
        ("momentum", constant(Optimizer::Sgd { momentum: 0.9, nesterov: false, weight_decay: 0.01 })),
        ("nesterov", constant(Optimizer::Sgd { momentum: 0.9, nesterov: true, weight_decay: 0.0 })),
        ("adam", constant(Optimizer::adam())),
        ("adam-decay", constant(Optimizer::Adam { betas: [0.8, 0.9], epsilon: 1e-3, weight_decay: 0.1 })),
        (
            "adam-decay",
            constant(Optimizer::Adam { betas: [0.8, 0.9], epsilon: 1e-3, weight_decay: 0.1 })
                .with_loss_scale(512.0),
        ),
        ("cosine", constant(Optimizer::sgd()).with_schedule(Schedule::Cosine)),
        ("adamw", constant(Optimizer::adamw().with_weight_decay(0.3))),
        (
            "rmsprop",
            constant(Optimizer::burn(RmsPropConfig::new().with_momentum(0.0).with_epsilon(1e-8).init())),
        ),
        ("clip-norm", constant(Optimizer::sgd()).with_clipping(Clipping::Norm(0.5)).with_loss_scale(512.0)),
        ("clip-norm", constant(Optimizer::burn(SgdConfig::new().init())).with_clipping(Clipping::Norm(0.5))),
        ("clip-value", constant(Optimizer::sgd()).with_clipping(Clipping::Value(0.1))),
    ];
    for device in devices!(all) {
        let load = |key| Tensor::<2>::from_data(fixture(FIXTURES, key), &device);
        for (key, config) in configs {
            let run = || {
                let mut trainer = config.init(linear(load("start")))?;
                trainer.fit(
                    8,
                    |model, batch| {
                        Ok((model.forward(batch.of(&load("x"))) - batch.of(&load("y"))).square().mean())
                    },
                    go_on,
                )?;
                Ok::<_, Error>(trainer.model().weight.val())
            };
            for found in [run()?, portably(run)?] {
                assert_close(&found, &load(key), 1e-5, format_args!("{key} on {device:?}"));
            }
        }
    }
    Ok(())
}

#[test]
fn a_large_update_matches_the_portable_form_and_spares_snapshots() -> Result<()> {
    for device in devices!(cpu) {
        let (start, slope) = (random([301, 401], 1, &device), random([301, 401], 2, &device));
        let run = || {
            let mut trainer = TrainConfig::new(Optimizer::adam(), 0.01).init(linear(start.clone()))?;
            let snapshot = trainer.model().valid();
            for _ in 0..2 {
                trainer.step((trainer.model().weight.val() * slope.clone()).sum())?;
            }
            assert_eq!(numbers(&snapshot.weight.val()), numbers(&random([301, 401], 1, &device)));
            Ok::<_, Error>(trainer.model().weight.val())
        };
        assert_close(&run()?, &portably(run)?, 1e-6, "weights");
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn an_epoch_sees_every_sample_once_and_reports_their_mean_loss(samples in 1..70usize, batch_size in 1..40usize, seed: u64) {
        let (data, mut seen, mut reported) = (random([samples, 1], 1, &cpu()), Vec::new(), Vec::new());
        let config = TrainConfig::new(Optimizer::sgd(), 1e-30).with_epochs(2).with_batch_size(batch_size).with_seed(seed);
        let loss = |model: &Linear, batch: Batch<'_>| {
            seen.extend_from_slice(batch.samples);
            Ok(model.forward(batch.of(&data)).square().mean())
        };
        let observe = |_: &Trainer<Linear>, epoch: Epoch| {
            reported.push(epoch.loss);
            Ok::<_, Error>(Flow::Continue)
        };
        config.init(linear(Tensor::ones([1, 1], &cpu()))).unwrap().fit(samples, loss, observe).unwrap();

        assert_near(&reported, &numbers(&data.square().mean()).repeat(2), 1e-5, "mean loss");
        prop_assert!(samples < 10 || seen[..samples] != seen[samples..]);
        for epoch in seen.chunks_mut(samples) {
            epoch.sort_unstable();
            prop_assert!(epoch.iter().copied().eq(0..samples));
        }
    }
}

#[derive(Module, Debug)]
struct Stateful {
    frozen: Linear,
    norm: BatchNorm,
    dropout: Dropout,
    tied: [Linear; 2],
}

impl Stateful {
    fn new(dropout: f64, device: &Device) -> Self {
        let shared = linear(random([3, 3], 2, device));
        let (norm, dropout) = (BatchNormConfig::new(3).init(device), DropoutConfig::new(dropout).init());
        Self {
            frozen: linear(random([3, 3], 1, device)).freeze(),
            norm,
            dropout,
            tied: [shared.clone(), shared],
        }
    }

    fn loss(&self, batch: Batch<'_>) -> Result<Tensor<1>> {
        let data = random([10, 3], 3, &self.frozen.weight.device());
        let hidden = self.dropout.forward(self.norm.forward(self.frozen.forward(batch.of(&data))));
        Ok((self.tied[1].forward(self.tied[0].forward(hidden).tanh()) - batch.of(&data)).square().mean())
    }

    fn state(&self) -> Vec<f64> {
        [numbers(&self.tied[1].weight.val()), numbers(&self.valid().norm.running_var.value())].concat()
    }
}

fn trainer(dropout: f64, device: &Device) -> Trainer<Stateful> {
    let config = TrainConfig::new(Optimizer::adam(), 0.05)
        .with_schedule(Schedule::Cosine)
        .with_epochs(4)
        .with_batch_size(5);
    config.init(Stateful::new(dropout, device)).unwrap()
}

fn checkpoint_after_two_epochs(dropout: f64, device: &Device) -> Result<Archive> {
    let mut first = trainer(dropout, device);
    first.fit(10, Stateful::loss, |_, epoch| {
        Ok(if epoch.number == 2 { Flow::Stop } else { Flow::Continue })
    })?;
    Ok(Archive::from_bytes(&first.checkpoint().to_bytes())?)
}

/// Burn's generator is global, so the test with dropout needs a process of its own.
#[test]
fn a_restored_trainer_goes_on_bit_for_bit() -> Result<()> {
    const NAME: &str = "a_restored_trainer_goes_on_bit_for_bit";
    if !std::env::args().any(|argument| argument == "--exact") {
        let alone = std::process::Command::new(std::env::current_exe().unwrap())
            .args([NAME, "--exact"])
            .output()
            .unwrap();
        assert!(alone.status.success(), "{}", String::from_utf8_lossy(&alone.stdout));
        return Ok(());
    }
    for device in devices!(cpu) {
        let mut whole = trainer(0.3, &device);
        whole.fit(10, Stateful::loss, go_on)?;
        let mut resumed = trainer(0.3, &device);
        resumed.restore(&checkpoint_after_two_epochs(0.3, &device)?)?;
        assert_eq!(resumed.epochs_done(), 2);
        resumed.fit(10, Stateful::loss, go_on)?;
        assert_eq!(resumed.model().state(), whole.model().state());
    }
    Ok(())
}

#[test]
fn a_checkpoint_moves_between_backends_and_frozen_and_tied_weights_stay_so() -> Result<()> {
    let mut whole = trainer(0.0, &cpu());
    whole.fit(10, Stateful::loss, go_on)?;
    for device in devices!(all) {
        let mut resumed = trainer(0.0, &device);
        resumed.restore(&checkpoint_after_two_epochs(0.0, &cpu())?)?;
        resumed.fit(10, Stateful::loss, go_on)?;
        let model = resumed.model();
        assert_near(&model.state(), &whole.model().state(), 1e-4, format_args!("{device:?}"));
        assert_eq!(numbers(&model.frozen.weight.val()), numbers(&random([3, 3], 1, &device)));
        assert_eq!(numbers(&model.tied[0].weight.val()), numbers(&model.tied[1].weight.val()));
        assert_ne!(numbers(&model.tied[0].weight.val()), numbers(&random([3, 3], 2, &device)));
        assert_ne!(numbers(&model.valid().norm.running_var.value()), [1.0; 3]);
    }
    Ok(())
}

#[test]
fn a_bad_checkpoint_is_refused_and_changes_nothing() -> Result<()> {
    let good = checkpoint_after_two_epochs(0.0, &cpu())?.to_bytes();
    let edited = |from: &str, to: &str| {
        let at = good.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&good[..at], to.as_bytes(), &good[at + from.len()..]].concat()
    };
    let cases = [
        (good[..good.len() - 1].to_vec(), "truncated"),
        (edited(r#""format":"1""#, r#""format":"2""#), "format 2"),
        (edited("model/tied.0", "model/tied.7"), "no tensor `model/tied.0.weight`"),
    ];
    let mut fresh = trainer(0.0, &cpu());
    let before = fresh.model().state();
    for (bytes, words) in cases {
        let message = Archive::from_bytes(&bytes)
            .map_err(Error::from)
            .and_then(|archive| fresh.restore(&archive))
            .unwrap_err()
            .to_string();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
        assert_eq!((fresh.epochs_done(), fresh.model().state()), (0, before.clone()));
    }
    Ok(())
}

#[test]
fn divergence_and_bad_settings_are_errors() -> Result<()> {
    let (model, config) = (|| linear(Tensor::ones([1, 1], &cpu())), TrainConfig::new(Optimizer::sgd(), 1e10));
    let outcome = config.init(model())?.fit(1, |model, _| Ok(model.weight.val().square().sum()), go_on);
    assert!(matches!(outcome, Err(Error::Diverged { epoch: 3, .. })), "{outcome:?}");
    assert_eq!(config.init(model())?.step(Tensor::ones([1], &cpu())).unwrap_err(), Error::NoGradient);

    let heavy = Optimizer::Sgd { momentum: 1.0, nesterov: false, weight_decay: 0.0 };
    for bad in
        [config.with_batch_size(0), TrainConfig::new(Optimizer::adam(), 0.0), TrainConfig::new(heavy, 0.1)]
    {
        assert!(matches!(bad.init(model()), Err(Error::Parameter(_))));
    }
    Ok(())
}

#[test]
fn the_plateau_schedule_matches_pytorch_across_a_resume() -> Result<()> {
    let config =
        TrainConfig::new(Optimizer::sgd(), 0.1).with_schedule(Schedule::Plateau { patience: 1, floor: 0.02 });
    let fresh = || config.init(linear(Tensor::ones([1, 1], &cpu())));
    let (mut checkpoint, mut rates) = (fresh()?.checkpoint(), Vec::new());
    for loss in fixture(FIXTURES, "plateau-losses").iter::<f64>() {
        let mut trainer = fresh()?;
        trainer.restore(&checkpoint)?;
        rates.push(
            trainer.epoch(1, |model, _| Ok::<_, Error>(model.weight.val().sum() * 0.0 + loss))?.learning_rate,
        );
        checkpoint = trainer.checkpoint();
    }
    assert_near(&rates, &Vec::from_iter(fixture(FIXTURES, "plateau-rates").iter()), 1e-6, "rates");
    Ok(())
}

#[test]
fn a_tiny_last_batch_can_join_the_one_before() -> Result<()> {
    for (samples, merge, expected) in [
        (66, true, &[32, 34][..]),
        (66, false, &[32, 32, 2]),
        (80, true, &[32, 32, 16]),
        (64, true, &[32, 32]),
        (3, true, &[3]),
    ] {
        let config = TrainConfig::new(Optimizer::sgd(), 0.1).with_merge_last_batch(merge);
        let (mut trainer, mut sizes) = (config.init(linear(random([1, 1], 0, &cpu())))?, Vec::new());
        trainer.epoch(samples, |model, batch| {
            sizes.push(batch.samples.len());
            Ok::<_, Error>(model.weight.val().sum())
        })?;
        assert_eq!(sizes, expected);
    }
    Ok(())
}

#[test]
fn the_losses_match_burns_and_their_closed_forms() -> Result<()> {
    for device in devices!(all) {
        let (outputs, labels) =
            (random([5, 3], 1, &device) * 30.0, Targets::classes(&[2, 0, 1, 1, 0], 3, &device)?);
        assert_eq!(numbers(&labels.dense())[..6], [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
        assert_near(&numbers(&labels.loss(outputs.zeros_like())?), &[3f64.ln()], 1e-6, "even logits");
        assert_near(
            &numbers(&Targets::values(outputs.clone() + 2.0).loss(outputs.clone())?),
            &[4.0],
            1e-5,
            "an offset",
        );
        for targets in [labels, Targets::values(random([5, 3], 2, &device))] {
            let loss = |outputs| targets.loss(outputs).unwrap() * 3.0;
            let slope = || temper_testing::gradient(&outputs, loss);
            assert_close(&loss(outputs.clone()), &portably(|| loss(outputs.clone())), 1e-6, "loss");
            assert_close(&slope(), &portably(slope), 1e-5, "gradient");
            assert!(matches!(targets.loss(outputs.clone().narrow(1, 0, 2)), Err(Error::Shape(_))));
        }
        assert!(Targets::classes(&[3], 3, &device).is_err());
    }
    Ok(())
}

#[test]
fn the_metrics_match_scikit_learn() {
    let array =
        |name| Vec::from_iter(fixture(include_bytes!("fixtures/metrics.safetensors"), name).iter::<f64>());
    let metrics::Errors { mse, mae, mape, r2 } = metrics::Errors::new(&array("predicted"), &array("truth"));
    assert_near(&[mse, mae, mape, r2], &array("errors"), 1e-12, "errors");
    let scores = Vec::from_iter(array("scores").into_iter().map(|score| score as f32));
    let confusion = metrics::Confusion::new(
        &scores,
        &Vec::from_iter(array("labels").into_iter().map(|label| label as u32)),
    );
    assert!(confusion.counts.concat().into_iter().map(|count| count as f64).eq(array("confusion")));
    assert_near(&[confusion.accuracy(), confusion.macro_f1()], &array("accuracy_and_f1"), 1e-12, "scores");
}

#[test]
fn the_step_schedule_falls_after_whole_periods() -> Result<()> {
    let config =
        TrainConfig::new(Optimizer::sgd(), 1.0).with_schedule(Schedule::Step { epochs: 2, factor: 0.5 });
    let mut trainer = config.init(linear(Tensor::ones([1, 1], &cpu())))?;
    let rates = (0..5)
        .map(|_| Ok(trainer.epoch(1, |model, _| Ok::<_, Error>(model.weight.val().sum()))?.learning_rate));
    assert_eq!(rates.collect::<Result<Vec<_>>>()?, [1.0, 1.0, 0.5, 0.5, 0.25]);
    Ok(())
}

/// The model has a tied and a frozen weight, and each copy of it has new ids.
#[test]
fn an_optimiser_of_burns_steps_as_ours_does_and_resumes_with_its_state() -> Result<()> {
    let start = |optimizer| {
        TrainConfig::new(optimizer, 0.05).with_epochs(4).with_batch_size(5).init(Stateful::new(0.0, &cpu()))
    };
    let burns = Optimizer::burn(AdamConfig::new().with_epsilon(1e-3).init());
    let mut ours = start(Optimizer::Adam { betas: [0.9, 0.999], epsilon: 1e-3, weight_decay: 0.0 })?;
    ours.fit(10, Stateful::loss, go_on)?;

    let mut first = start(burns)?;
    first.fit(10, Stateful::loss, |_, epoch| {
        Ok(if epoch.number == 2 { Flow::Stop } else { Flow::Continue })
    })?;
    let mut resumed = start(burns)?;
    resumed.restore(&Archive::from_bytes(&first.checkpoint().to_bytes())?)?;
    resumed.fit(10, Stateful::loss, go_on)?;
    assert_near(&resumed.model().state(), &ours.model().state(), 1e-4, "the weights");
    Ok(())
}

#[test]
fn the_schedule_and_the_clipping_are_checked() {
    let config = TrainConfig::new(Optimizer::sgd(), 0.1);
    for (config, name) in [
        (config.with_schedule(Schedule::Step { epochs: 0, factor: 0.5 }), "number of epochs"),
        (config.with_schedule(Schedule::Step { epochs: 1, factor: f64::NAN }), "factor"),
        (config.with_schedule(Schedule::Plateau { patience: 1, floor: -1.0 }), "floor"),
        (config.with_clipping(Clipping::Norm(0.0)), "clipping"),
    ] {
        assert!(config.check().unwrap_err().to_string().contains(name), "{name}");
    }
}

#[test]
fn one_logit_is_the_log_odds_of_the_second_class() -> Result<()> {
    let targets = Targets::classes(&[1, 0], 2, &cpu())?;
    let logits = Tensor::<2>::from_data([[3f32.ln()], [3f32.ln()]], &cpu());
    assert_near(&numbers(&targets.predictions(logits.clone())), &[0.25, 0.75, 0.25, 0.75], 1e-6, "shares");
    assert_near(&numbers(&targets.loss(logits.clone())?), &[-(0.75f64 * 0.25).ln() / 2.0], 1e-6, "loss");
    assert!(Targets::classes(&[1, 0], 3, &cpu())?.loss(logits).is_err());
    Ok(())
}

/// Each fold's member answers one number, whatever the row.
#[derive(Module, Debug)]
struct Constants {
    values: Param<Tensor<3>>,
}

#[test]
fn members_never_see_their_own_fold_and_are_kept_at_their_best() -> Result<()> {
    for device in devices!(all) {
        let fit = |targets: [f32; 5], max_steps: usize| {
            let folds = Folds::new(vec![0, 1, 0, 1, 0])?;
            let zeros = Tensor::<2>::zeros([5, 1], &device);
            let targets = Targets::values(Tensor::<1>::from_data(targets, &device).unsqueeze_dim(1));
            let data = FoldData {
                inputs: &zeros,
                targets: &targets,
                offsets: &(zeros.clone() + 1.0),
                folds: &folds,
            };
            let optimizer = Optimizer::sgd();
            let config = CrossFit {
                optimizer,
                learning_rate: 0.5,
                batch_size: 2,
                check_steps: 4,
                patience: 12,
                max_steps,
                seed: 0,
            };
            let members = Constants { values: Param::from_tensor(Tensor::zeros([2, 1, 1], &device)) };
            let mut last_step = 0;
            let fitted = config.fit(
                members,
                |members, rows| rows + members.values.val(),
                data,
                |check| {
                    last_step = check.steps;
                    Flow::Continue
                },
            )?;
            Result::Ok((numbers(&fitted.outputs), fitted.steps, last_step))
        };
        // Each step halves the way from 0 to the other fold's targets, less the offset of 1.
        let (outputs, ..) = fit([9.0, 11.0, 9.0, 11.0, 9.0], 4)?;
        assert_near(
            &outputs,
            &[10.0, 8.0, 10.0, 8.0, 10.0].map(|goal| goal * 15.0 / 16.0),
            1e-5,
            "four steps",
        );
        // Here all that a member learns is wrong for its own fold.
        assert_eq!(fit([0.0, 2.0, 0.0, 2.0, 0.0], 1000)?, (vec![0.0; 5], 0, 12));
    }
    assert!(Folds::new(vec![0, 0]).is_err() && Folds::new(vec![0, 2, 2]).is_err());
    Ok(())
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_sample_is_answered_by_its_folds_member(samples in 4..700usize, count in 2..4usize, seed: u64) {
        let of_sample = Vec::from_iter(shuffled(samples, seed).into_iter().map(|turn| (turn % 4).min(count - 1)));
        let inputs = random([samples, 1], seed, &cpu());
        let marks = Tensor::<1>::from_data([0.0, 10.0, 20.0], &cpu()).narrow(0, 0, count).reshape([count, 1, 1]);
        let outputs = Folds::new(of_sample.clone()).unwrap().held_out_outputs(&inputs, |rows| rows + marks.clone());
        let expected = numbers(&inputs).into_iter().zip(of_sample).map(|(input, fold)| input + 10.0 * fold as f64);
        assert_near(&numbers(&outputs), &Vec::from_iter(expected), 1e-6, "the outputs");
    }
}
