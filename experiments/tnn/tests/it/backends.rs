//! The same training on every backend that is compiled in.

use burn::tensor::{Device, Tensor};
use temper_kernels::portably;
use temper_lab::CountOr;
use temper_testing::{assert_near, devices, numbers, random};
use temper_tnn::{Config, Examples, OptimizerName, Recipe, Trial};
use temper_train::Batch;

use temper_testing::number;

use crate::sandbox;

/// The losses of four steps, and how far they moved the second layer's weight.
fn train(config: &Config, rank: Option<usize>, device: &Device) -> [Vec<f64>; 2] {
    let trial = Trial {
        width: 5,
        rank: CountOr::new(rank),
        train_size: CountOr::new(None),
        nuclear_weight: 0.001,
        repeat: 0,
    };
    let examples = Examples {
        images: random([6, 7, 6], 1, device).abs(),
        labels: Tensor::from_data([0, 1, 1, 0, 1, 0], device),
    };
    let recipe = Recipe::new(config, &trial, examples).unwrap();
    let mut trainer = recipe.trainer(1, 2).unwrap();
    let start = trainer.model().layers()[1].weight();
    let batches = [[0, 1, 2], [3, 4, 5], [5, 0, 3], [1, 4, 2]];
    let losses = batches.map(|samples| {
        trainer
            .step(recipe.loss(trainer.model(), Batch { samples: &samples, seed: 0 }).unwrap())
            .unwrap()
            .into_scalar()
    });
    [losses.into(), numbers(&(trainer.model().layers()[1].weight() - start))]
}

#[test]
fn training_steps_agree() {
    let adam = Config { norm_bound: 1.0, norm_penalty: 0.01, ..Config::default() };
    let sgd = Config { optimizer: OptimizerName::Sgd, learning_rate: 0.1, ..adam.clone() };
    for (config, rank) in [(adam, Some(2)), (sgd, None)] {
        let [losses, change] = portably(|| train(&config, rank, &devices!(cpu)[0]));
        for device in devices!(all) {
            let found = train(&config, rank, &device);
            assert_near(&found[0], &losses, 1e-5, format_args!("losses on {device:?}"));
            assert_near(&found[1], &change, 1e-3, format_args!("weights on {device:?}"));
        }
    }
}

#[test]
fn a_tiny_study_agrees() {
    let sandbox = sandbox();
    let backends = [
        ("flex", cfg!(feature = "flex")),
        ("ndarray", cfg!(feature = "ndarray")),
        ("wgpu", cfg!(feature = "wgpu-untuned")),
    ];
    let mut expected = None;
    for (backend, _) in backends.into_iter().filter(|(_, compiled)| *compiled) {
        let (_, stderr) =
            sandbox.run(&format!("tiny.toml --set train_sizes=16 --backend {backend} --out {backend}"));
        assert!(stderr.contains(&format!("2 to run with {backend} on ")), "{stderr}");
        let rows = sandbox.rows(&format!("{backend}/results.csv"));
        let risks: Vec<f64> = rows
            .iter()
            .flat_map(|row| [number(row, "adv_train_risk"), number(row, "adv_test_risk")])
            .collect();
        assert!(risks.len() == 4 && risks.iter().all(|risk| (0.3..1.0).contains(risk)), "{risks:?}");
        assert_near(&risks, expected.get_or_insert(risks.clone()), 1e-3, backend);
    }
}
