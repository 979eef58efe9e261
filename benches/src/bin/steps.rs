//! Times training steps and an attack, for the cases of `peers/steps.py`.

use adversarial::{Attack, Classifier, Goal, GradientAttack, Threat};
use burn::tensor::{Distribution, Tensor};
use fuzzy_nn::RfnnConfig;
use star_ensemble::Star;
use sumaug::SoftLabels;
use temper_benches::{Case, Work};
use temper_lab::{CountOr, Fraction};
use temper_models::Architecture;
use temper_nets::{LeNetConfig, MlpConfig, SmallCnn, SmallCnnConfig, WideResNetConfig};
use temper_tnn::{Config, Examples, OptimizerName, Recipe, Trial};
use temper_train::{Batch, Optimizer, TrainConfig};

/// The step of `temper-tnn`: gather a batch, make its FGSM examples, and update the weights.
fn tnn(name: &str, config: Config, width: usize, rank: Option<usize>) -> Case {
    let set_up = move |device: &_| {
        let images = Tensor::random([config.batch_size, 28, 28], Distribution::Default, device);
        let labels = Tensor::<1>::random([config.batch_size], Distribution::Bernoulli(0.5), device).int();
        let trial = Trial {
            width,
            rank: CountOr::new(rank),
            train_size: CountOr::new(None),
            nuclear_weight: config.nuclear_weights[0],
            repeat: 0,
        };
        let recipe = Recipe::new(&config, &trial, Examples { images, labels })?;
        let (mut trainer, samples) = (recipe.trainer(0, 0)?, Vec::from_iter(0..config.batch_size));
        Ok(Box::new(move || {
            trainer.step(recipe.loss(trainer.model(), Batch { samples: &samples, seed: 0 })?)?;
            Ok(())
        }) as Work)
    };
    (name.to_owned(), Box::new(set_up))
}

/// A step on cross-entropy, with the network, loss and trainer of `temper-sumaug`.
fn classifier(name: &str, architecture: Architecture, training: TrainConfig, shape: [usize; 4]) -> Case {
    let set_up = move |device: &_| {
        let images = Tensor::<4>::random(shape, Distribution::Default, device).autodiff();
        let targets = SoftLabels::from_labels((0..shape[0] as i64).map(|sample| sample % 10), 10, device)?;
        let mut trainer = training.init(architecture.init(device)?)?;
        Ok(Box::new(move || {
            trainer.step(targets.cross_entropy(trainer.model().forward(images.clone())))?;
            Ok(())
        }) as Work)
    };
    (name.to_owned(), Box::new(set_up))
}

/// A step of the star paper's Boston regressor: alone, or inside a star with `frozen` members.
fn mlp(name: &str, frozen: usize) -> Case {
    let set_up = move |device: &_| {
        let network =
            MlpConfig::new([13, 128, 64, 32, 16, 1]).with_batch_norm(true).with_dropout(0.1).init(device)?;
        let inputs = Tensor::<2>::random([32, 13], Distribution::Default, device);
        let targets = temper_train::Targets::values(Tensor::random([32, 1], Distribution::Default, device));
        let outputs = Tensor::<3>::random([32, frozen.max(1), 1], Distribution::Default, device);
        let mut trainer =
            TrainConfig::new(Optimizer::adam(), 1e-3).init(Star::new(network, frozen, device))?;
        let samples = Vec::from_iter(0..32);
        Ok(Box::new(move || {
            let (star, batch) = (trainer.model(), Batch { samples: &samples, seed: 0 });
            let own = star.network.forward(batch.of(&inputs).autodiff());
            let joined = if frozen > 0 { star.join(batch.of(&outputs), own)? } else { own };
            trainer.step(targets.of(batch).loss(joined)?)?;
            Ok(())
        }) as Work)
    };
    (name.to_owned(), Box::new(set_up))
}

/// An Adam step of an RFNN on 256 rows of 6 classes.
fn rfnn(features: usize, rules: usize) -> Case {
    let set_up = move |device: &_| {
        let inputs = Tensor::<2>::random([256, features], Distribution::Uniform(-1.0, 1.0), device);
        let targets =
            temper_train::Targets::classes(&Vec::from_iter((0..256).map(|row| row % 6)), 6, device)?;
        let network = RfnnConfig::new(features, 6).with_rules(rules).init_from(&inputs)?;
        let mut trainer = TrainConfig::new(Optimizer::adam(), 1e-4).init(network)?;
        Ok(Box::new(move || {
            trainer.step(targets.loss(trainer.model().forward(inputs.clone()))?)?;
            Ok(())
        }) as Work)
    };
    (format!("rfnn-{features}-{rules}"), Box::new(set_up))
}

/// Ten steps of PGD on the small CNN. ε is so small that hardly an image is broken, and so none is spared a step.
fn pgd() -> Case {
    let set_up = |device: &_| {
        let network = SmallCnnConfig::new([1, 28, 28], 10).with_seed(0).init(device)?;
        let classifier = Classifier::new(&network, SmallCnn::forward);
        let images = Tensor::<4>::random([256, 1, 28, 28], Distribution::Default, device);
        let goal = Goal::Untargeted(classifier.logits(images.clone())?.argmax(1).squeeze_dim(1));
        let attack = GradientAttack::pgd(Threat::linf(1e-5)?, 10, 2.5e-6)?;
        Ok(Box::new(move || Ok(attack.perturb(&classifier, images.clone(), &goal).map(drop)?)) as Work)
    };
    ("pgd".to_owned(), Box::new(set_up))
}

fn wide_resnet(depth: usize, widen: usize) -> Case {
    let training =
        TrainConfig::new(Optimizer::Sgd { momentum: 0.9, nesterov: true, weight_decay: 0.0 }, 0.05);
    classifier(
        &format!("wrn-{depth}-{widen}"),
        Architecture::WideResNet(WideResNetConfig::new(depth, widen, 10)),
        training,
        [50, 3, 32, 32],
    )
}

fn main() -> std::process::ExitCode {
    let sgd = |batch_size| Config {
        optimizer: OptimizerName::Sgd,
        learning_rate: 1e-4,
        epsilon: Fraction(16.0 / 255.0),
        norm_penalty: 0.0,
        batch_size,
        ..Config::default()
    };
    temper_benches::main([
        tnn("tnn-28", sgd(50), 28, None),
        tnn("tnn-128", sgd(80), 128, None),
        tnn("tnn-256", sgd(80), 256, None),
        tnn("gap-4", Config::default(), 28, Some(4)),
        tnn("gap-28", Config::default(), 28, Some(28)),
        tnn("nuclear-128", Config { nuclear_weights: vec![0.01], ..sgd(80) }, 128, None),
        mlp("mlp", 0),
        mlp("mlp-star", 5),
        rfnn(24, 10),
        rfnn(24, 50),
        rfnn(128, 10),
        rfnn(128, 50),
        classifier(
            "lenet",
            Architecture::LeNet(LeNetConfig::new([1, 28, 28], 10)),
            TrainConfig::new(Optimizer::adam(), 1e-3),
            [64, 1, 28, 28],
        ),
        pgd(),
        wide_resnet(16, 2),
        wide_resnet(40, 4),
    ])
}
