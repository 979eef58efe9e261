//! The training objectives, and what they and attacks do to a model.

use burn::module::{Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use temper_testing::{assert_close, assert_near, numbers};

use crate::*;

#[derive(Module, Debug)]
struct Stateful {
    norm: BatchNorm,
    dropout: Dropout,
    linear: Linear,
}

impl Stateful {
    fn new(device: &Device) -> Self {
        let linear = LinearConfig::new(4, 3).init(device);
        Self { norm: BatchNormConfig::new(4).init(device), dropout: DropoutConfig::new(0.5).init(), linear }
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.linear.forward(self.dropout.forward(self.norm.forward(x)))
    }

    fn running_mean(&self) -> Vec<f64> {
        numbers(&self.valid().norm.running_mean.value())
    }
}

#[test]
fn an_attack_leaves_the_model_alone_and_training_does_not() -> Result<()> {
    let device = cpu().autodiff();
    let (model, inputs, classes) =
        (Stateful::new(&device), pixels([6, 4], 1, &device), labels(&[0, 1, 2, 0, 1, 2], &device));
    let (threat, goal) = (Threat::l2(0.3)?, Goal::Untargeted(classes.clone()));
    let run = |kind| {
        attack(kind, threat, 2)?.perturb(&Classifier::new(&model, Stateful::forward), inputs.clone(), &goal)
    };
    for kind in 0..KINDS {
        assert!(numbers(&run(kind)?) == numbers(&run(kind)?) && !run(kind)?.is_autodiff(), "attack {kind}");
    }
    assert_eq!(model.running_mean(), [0.0; 4]);

    // One update of the statistics, by the examples alone.
    let examples = run(0)?;
    AdversarialTraining::fgsm(threat).loss(&model, Stateful::forward, inputs.clone(), classes.clone())?;
    assert_near(&model.running_mean(), &numbers(&(examples.mean_dim(0) * 0.1)), 1e-5, "running mean");
    Ok(())
}

#[test]
fn the_training_gradient_is_that_of_the_examples_loss_alone() -> Result<()> {
    for device in devices!(all) {
        for (classes, device) in
            [(1, device.clone().autodiff()), (3, device.autodiff().gradient_checkpointing())]
        {
            let model = LinearConfig::new(4, classes).init(&device);
            let (inputs, truth) = (pixels([5, 4], 1, &device), labels(&[0, 1, 1, 0, 1], &device));
            let attack = GradientAttack::fgsm(Threat::linf(0.1)?);
            let examples = attack.perturb(
                &Classifier::new(&model, Linear::forward),
                inputs.clone(),
                &Goal::Untargeted(truth.clone()),
            )?;
            let expected = cross_entropy(model.forward(examples), truth.clone()).mean().backward();
            for training in [
                AdversarialTraining::fgsm(Threat::linf(0.1)?),
                AdversarialTraining::fgsm(Threat::linf(0.1)?).on_checked_data(),
            ] {
                let found = training.loss(&model, Linear::forward, inputs.clone(), truth.clone())?.backward();
                assert_close(
                    &model.weight.grad(&found).unwrap(),
                    &model.weight.grad(&expected).unwrap(),
                    1e-6,
                    "gradient",
                );
            }
        }
    }
    Ok(())
}

#[test]
fn each_objective_has_its_closed_form_on_a_linear_model() -> Result<()> {
    let softplus = |margin: f64| (-margin).exp().ln_1p();
    for (device, norm, dual) in devices!(all).into_iter().flat_map(|device| {
        [(Norm::Linf, 7.0), (Norm::L2, 5.0), (Norm::L1, 4.0)].map(|(norm, dual)| (device.clone(), norm, dual))
    }) {
        // The logit is 0 at the input, and the attack moves it by ε times the weights' dual norm.
        let model =
            Linear { weight: Param::from_tensor(Tensor::from_data([[3.0], [-4.0]], &device)), bias: None }
                .train();
        let (inputs, truth) =
            (Tensor::<2>::from_data([[0.4, 0.3]], &device).repeat_dim(0, 200), labels(&[1; 200], &device));
        let (threat, shift) = (Threat::new(norm, 0.1)?, 0.1 * dual);
        let loss = |training: AdversarialTraining| {
            training
                .loss(&model, Linear::forward, inputs.clone(), truth.clone())
                .map(|loss| numbers(&loss)[0])
        };

        let divergence = (softplus(shift) + softplus(-shift)) / 2.0 - 2f64.ln();
        let found = [
            loss(AdversarialTraining::pgd(threat, 12, 0.1)?)?,
            loss(AdversarialTraining::trades(threat, 12, 0.1, 6.0)?)?,
        ];
        assert_near(&found, &[softplus(-shift), 2f64.ln() + 6.0 * divergence], 1e-3, "PGD and TRADES");
        // One step from a random start ends between a quarter of the way and all of it.
        assert!(
            (softplus(-0.5 * shift)..softplus(-0.98 * shift))
                .contains(&loss(AdversarialTraining::fast(threat))?)
        );
        let any = AdversarialTraining::fgsm(threat).loss_with(
            &model,
            Linear::forward,
            inputs.clone(),
            |outputs| (outputs - 1.0).square().mean(),
        )?;
        assert_near(&numbers(&any), &[(1.0 + shift).powi(2)], 1e-5, "a squared error");
    }
    Ok(())
}

#[test]
fn the_logistic_loss_has_its_closed_form_at_any_size() {
    let logits = Tensor::<2>::from_data([[0.0], [2.0], [2.0], [-500.0]], &cpu());
    let expected = [2f64.ln(), (-2f64).exp().ln_1p(), 2f64.exp().ln_1p(), 500.0];
    assert_near(&numbers(&cross_entropy(logits, labels(&[0, 1, 0, 1], &cpu()))), &expected, 1e-8, "loss");
}
