//! Times training steps, for the cases of `peers/steps.py`.

use burn::tensor::{Distribution, Tensor};
use temper_benches::{Case, Work};
use temper_lab::{CountOr, Fraction};
use temper_tnn::{Config, Examples, OptimizerName, Recipe, Trial};
use temper_train::Batch;

/// The step of `temper-tnn`: gather a batch, make its FGSM examples, and update the weights.
fn tnn(name: &str, config: Config, width: usize, rank: Option<usize>) -> Case {
    let set_up = move |device: &_| {
        let images = Tensor::random([config.batch_size, 28, 28], Distribution::Default, device);
        let labels = Tensor::<1>::random([config.batch_size], Distribution::Bernoulli(0.5), device).int();
        let trial = Trial {
            width,
            rank: CountOr::new(rank),
            train_size: CountOr::new(None),
            nuclear_weight: 0.0,
            repeat: 0,
        };
        let recipe = Recipe::new(&config, &trial, Examples { images, labels })?;
        let (mut trainer, samples) = (recipe.trainer(0, 0)?, Vec::from_iter(0..config.batch_size));
        Ok(Box::new(move || {
            trainer.step(recipe.loss(trainer.model(), Batch { samples: &samples })?)?;
            Ok(())
        }) as Work)
    };
    (name.to_owned(), Box::new(set_up))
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
    ])
}
