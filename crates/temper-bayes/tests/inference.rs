//! Against closed forms and scikit-learn (`scripts/make_baseline_fixtures.py`).

use burn::module::{Module, ModuleMapper, Param};
use burn::nn::Linear;
use burn::tensor::{DType, Device, Tensor, TensorData};
use temper_bayes::*;
use temper_testing::{assert_near, devices, fixture, numbers, random, weight_gradients};

const FIXTURES: &[u8] = include_bytes!("fixtures/bayes.safetensors");
const KERNEL: Rbf = Rbf { length_scale: 0.7, variance: 2.0, noise: 0.1 };

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn load(name: &str, dtype: DType) -> Tensor<2> {
    Tensor::from_data(fixture(FIXTURES, name), (&cpu(), dtype))
}

#[track_caller]
fn assert_matches(name: &str, latent: Latent, evidence: f64, tolerance: f64) {
    let expected = numbers(&load(name, DType::F64));
    assert_near(&numbers(&latent.mean), &expected[..6], tolerance, "means");
    assert_near(&numbers(&latent.variance), &expected[6..], tolerance, "variances");
    assert_near(
        &[evidence],
        &Vec::from_iter(fixture(FIXTURES, &format!("{name}/evidence")).iter()),
        tolerance,
        "evidence",
    );
}

/// The means, then the covariance matrix, of pairs.
fn moments(draws: &[Vec<f64>]) -> [f64; 5] {
    let mean =
        |term: &dyn Fn(&[f64]) -> f64| draws.iter().map(|draw| term(draw)).sum::<f64>() / draws.len() as f64;
    let [a, b] = [mean(&|draw| draw[0]), mean(&|draw| draw[1])];
    [
        a,
        b,
        mean(&|draw| (draw[0] - a).powi(2)),
        mean(&|draw| (draw[0] - a) * (draw[1] - b)),
        mean(&|draw| (draw[1] - b).powi(2)),
    ]
}

/// The mean (1, −2), and the covariance [[1, 0.6], [0.6, 0.5]].
fn gaussian(position: &[f64], gradient: &mut [f64]) -> f64 {
    let [a, b] = [position[0] - 1.0, position[1] + 2.0];
    gradient.copy_from_slice(&[(0.6 * b - 0.5 * a) / 0.14, (0.6 * a - b) / 0.14]);
    (a * gradient[0] + b * gradient[1]) / 2.0
}

#[test]
fn both_samplers_recover_a_gaussian() -> Result<()> {
    // HMC's steps are so long that, without its Metropolis test, the narrow direction would be far too wide.
    for sampler in [Sampler::Nuts { max_depth: 6 }, Sampler::Hmc { steps: 4, step_size: 0.5 }] {
        let Chain { draws, diagnostics } = SamplerConfig::new(sampler)
            .with_warmup(300)
            .with_draws(5000)
            .sample(&[1.0, -2.0], gaussian, |_| {})?;
        assert_near(&moments(&draws), &[1.0, -2.0, 1.0, 0.6, 0.5], 0.04, format_args!("{sampler:?}"));
        assert!(
            diagnostics.divergences == 0
                && (0.5..0.999).contains(&diagnostics.moved)
                && diagnostics.step_size > 0.1,
            "{diagnostics:?}"
        );
    }
    let unstable = SamplerConfig::new(Sampler::Hmc { steps: 20, step_size: 2.0 }).sample(
        &[0.0, 0.0],
        gaussian,
        |_| {},
    )?;
    assert_eq!((unstable.diagnostics.divergences, unstable.diagnostics.moved), (100, 0.0));
    Ok(())
}

#[test]
fn the_variational_gaussians_have_the_true_means_and_the_conditional_variances() -> Result<()> {
    let sampler = Sampler::Variational { steps: 400, learning_rate: 0.02 };
    let chain = SamplerConfig::new(sampler).with_draws(5000).sample(&[0.0, 0.0], gaussian, |_| {})?;
    // The closest independent Gaussians have one over the precision's diagonal as their variances.
    assert_near(&moments(&chain.draws), &[1.0, -2.0, 0.14 / 0.5, 0.0, 0.14], 0.025, "moments");
    Ok(())
}

#[test]
fn a_linear_networks_posterior_is_the_conjugate_one() -> Result<()> {
    let device = cpu();
    let (inputs, values) = (
        Tensor::<2>::from_data([[0.0], [1.0], [2.0]], &device),
        Tensor::from_data([[1.0], [2.0], [4.0]], &device),
    );
    let line = Linear {
        weight: Param::from_tensor(Tensor::zeros([1, 1], &device)),
        bias: Some(Param::from_tensor(Tensor::zeros([1], &device))),
    };
    // The precision is XᵀX / 1 + I / 0.25 = [[9, 3], [3, 7]], and Xᵀy = (10, 7).
    let expected = [49.0, 33.0, 7.0, -3.0, 9.0].map(|value| value / 54.0);
    for sampler in [Sampler::Nuts { max_depth: 4 }, Sampler::Hmc { steps: 3, step_size: 0.2 }] {
        let config = BnnConfig::new(SamplerConfig::new(sampler).with_draws(1200))
            .with_prior_deviation(0.5)
            .with_noise_deviation(1.0);
        let posterior = config.with_start_steps(5).sample(
            (line.clone(), Linear::forward),
            (&inputs, &Targets::values(values.clone())),
            |_| {},
        )?;
        let weights = |line: &Linear| {
            [numbers(&line.weight.val()), numbers(&line.bias.as_ref().unwrap().val())].concat()
        };
        let found = moments(&Vec::from_iter(posterior.networks.iter().map(weights)));
        assert_near(&found[..2], &expected[..2], 0.05, "means");
        assert_near(&found[2..], &expected[2..], 0.15, "covariances");
        assert_near(
            &numbers(&posterior.predict(Linear::forward, &inputs))[1..2],
            &[found[0] + found[1]],
            1e-4,
            "the prediction",
        );
    }
    Ok(())
}

#[test]
fn the_gp_matches_scikit_learn_and_the_sparse_closed_form() -> Result<()> {
    let ([x, y, new], config) =
        (["x", "y", "new"].map(|name| load(name, DType::F64)), GpConfig::default().with_kernel(KERNEL));
    let classes =
        Targets::classes(&Vec::from_iter(numbers(&y).iter().map(|y| u32::from(*y > 0.0))), 2, &cpu())?;
    for (name, config, targets) in [
        ("exact", config, Targets::values(y.clone())),
        ("sparse", config.with_inducing(6), Targets::values(y)),
        ("laplace", config, classes),
    ] {
        let gp = config.fit(&x, &targets)?;
        assert_matches(name, gp.latent(&new)?, gp.evidence(), 1e-4);
    }
    Ok(())
}

#[test]
fn the_search_finds_the_noise_and_beats_other_kernels() -> Result<()> {
    let inputs = random([60, 1], 1, &cpu());
    // Uniform noise of variance 0.03.
    let targets = Targets::values((inputs.clone() * 4.0).sin() + random([60, 1], 2, &cpu()) * 0.3);
    let config = GpConfig::default().with_inducing(15);
    let found = config.fit(&inputs, &targets)?;
    assert!(
        (0.015..0.06).contains(&found.kernel().noise)
            && found.evidence() > config.with_kernel(KERNEL).fit(&inputs, &targets)?.evidence()
    );
    Ok(())
}

#[test]
fn a_deep_gp_of_one_layer_is_the_sparse_gp() -> Result<()> {
    let [x, y, new] = ["x", "y", "new"].map(|name| load(name, DType::F64));
    let (targets, config) = (
        Targets::values(y),
        DeepGpConfig::new(1).with_inducing(6).with_kernel(KERNEL).with_steps(1500).with_learning_rate(0.1),
    );
    let model = config.fit(&x, &targets, |_| {})?;
    assert_matches("sparse", model.latent(new, 0)?, model.bound(x, &targets, 24, 0)?.into_scalar(), 2e-3);
    Ok(())
}

/// Moves each weight along a fixed direction of its own.
struct Nudge(f64, Option<usize>, usize);

impl ModuleMapper for Nudge {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        self.2 += 1;
        let size = if self.1.is_none_or(|only| only == self.2 - 1) { self.0 } else { 0.0 };
        param.map(|old| direction(old.dims(), &old.device()) * size + old)
    }
}

fn direction<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(
        TensorData::new(temper_testing::values(shape.iter().product(), 7), shape),
        (device, DType::F64),
    )
}

#[test]
fn the_bounds_gradient_matches_finite_differences() -> Result<()> {
    let (x, targets) = (load("x", DType::F64), Targets::values(load("y", DType::F64)));
    let model =
        DeepGpConfig::new(2).with_inducing(5).init(&x, &targets)?.valid().map(&mut Nudge(0.3, None, 0));
    let (bound, trained) =
        (|model: &DeepGp| model.bound(x.clone(), &targets, 24, 1).unwrap(), model.clone().train());
    let gradients = weight_gradients(&trained, &bound(&trained).backward());
    assert_eq!(gradients.len(), 11);
    for (place, gradient) in gradients.into_iter().enumerate() {
        let at = |size| bound(&model.clone().map(&mut Nudge(size, Some(place), 0))).into_scalar::<f64>();
        let slope = (direction(gradient.dims(), &cpu()) * gradient).sum();
        assert_near(&numbers(&slope), &[(at(1e-6) - at(-1e-6)) / 2e-6], 1e-5, format_args!("weight {place}"));
    }
    Ok(())
}

#[test]
fn every_model_classifies_duplicates_and_constant_columns_on_every_backend() -> Result<()> {
    for device in devices!(all) {
        let inputs = Tensor::<2>::from_data([[-1.0, 5.0, 0.0], [0.0, 5.0, 1.0], [1.0, 5.0, 0.0]], &device)
            .repeat_dim(0, 6);
        let targets = Targets::classes(&[0, 1, 2].repeat(6), 3, &device)?;
        let bnn =
            BnnConfig::new(SamplerConfig::new(Sampler::Nuts { max_depth: 2 }).with_warmup(5).with_draws(5))
                .with_start_steps(40);
        let linear = Linear { weight: Param::from_tensor(Tensor::zeros([3, 3], &device)), bias: None };
        let predictions = [
            bnn.sample((linear, Linear::forward), (&inputs, &targets), |_| {})?
                .predict(Linear::forward, &inputs),
            GpConfig::default().fit(&inputs, &targets)?.predict(&inputs)?,
            DeepGpConfig::new(2)
                .with_steps(15)
                .with_learning_rate(0.1)
                .with_samples(8)
                .fit(&inputs, &targets, |_| {})?
                .predict(&inputs)?,
        ];
        for (model, probabilities) in predictions.into_iter().enumerate() {
            assert_near(&numbers(&probabilities.clone().sum_dim(1)), &[1.0; 18], 1e-4, model);
            assert!(numbers(&(probabilities * targets.dense()).sum())[0] > 9.0, "model {model}");
        }
    }
    Ok(())
}

#[test]
fn bad_input_is_named() {
    let (inputs, targets) = (random([4, 2], 0, &cpu()), Targets::values(random([4, 1], 0, &cpu())));
    for (error, words) in [
        (
            GpConfig::default().fit(&(inputs.clone() / 0.0), &targets).unwrap_err(),
            "the inputs are not finite",
        ),
        (
            GpConfig::default().with_inducing(0).fit(&inputs, &targets).unwrap_err(),
            "the number of inducing points is 0",
        ),
        (
            GpConfig::default()
                .fit(&inputs, &targets)
                .unwrap()
                .predict(&random([1, 3], 0, &cpu()))
                .unwrap_err(),
            "the inputs' shape is [1, 3]",
        ),
        (DeepGpConfig::new(0).fit(&inputs, &targets, |_| {}).unwrap_err(), "the number of layers is 0"),
        (
            SamplerConfig::new(Sampler::Nuts { max_depth: 5 })
                .sample(&[f64::NAN, 0.0], gaussian, |_| {})
                .unwrap_err(),
            "NaN at the start",
        ),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
}
