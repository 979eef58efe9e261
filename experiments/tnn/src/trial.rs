//! One trial: train, record the history, and measure the gap.

use burn::module::Module;
use temper_data::Split;
use temper_lab::{Failure, Row, TrialContext};
use temper_models::{Architecture, ImageInput, Model, Network, TNetShape};
use temper_train::{Archive, Flow, Trainer, shuffled};
use tproduct::TNet;

use crate::{Config, Examples, Recipe, Trial};

pub(crate) fn run(
    config: &Config,
    data: &Split,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Row, Failure> {
    // Within a repeat, all networks see the same images, and a larger N adds to a smaller one's.
    let mut chosen = shuffled(data.train.len(), context.seed("images", &["repeat"]));
    chosen.truncate(trial.train_size.count().unwrap_or(usize::MAX));
    let train = Examples::new(&data.train, &chosen, config.digits, context.device());
    let recipe = Recipe::new(config, trial, train.clone())?;
    let mut trainer = recipe
        .trainer(context.seed("weights", &["width", "rank", "repeat"]), context.seed("order", &["repeat"]))?;

    let sized = || Row::new().with("train_size", chosen.len());
    let snapshot = |trainer: &Trainer<TNet>| {
        let risk = recipe.evaluate(trainer.model(), &train)?.adversarial_risk;
        let mut row = sized().with("epoch", trainer.epochs_done()).with("adv_risk", risk);
        for (number, layer) in (1..).zip(trainer.model().layers()) {
            row = row.with(format!("stable_rank_{number}"), layer.spectrum()?.stable_rank());
        }
        let row = (1..)
            .zip(layer_norms(trainer.model()))
            .fold(row, |row, (number, norm)| row.with(format!("norm_{number}"), norm));
        Ok::<_, Failure>(row.with("train_seconds", format_args!("{:.4}", trainer.train_seconds())))
    };
    match context.take_checkpoint() {
        Some(checkpoint) => trainer.restore(&Archive::from_bytes(&checkpoint)?)?,
        None => context.record(&snapshot(&trainer)?)?,
    }
    let trained = trainer.fit(
        chosen.len(),
        |net, batch| recipe.loss(net, batch),
        |trainer, epoch| {
            if epoch.number % config.record_every == 0 || epoch.number == config.epochs {
                context.record(&snapshot(trainer)?)?;
            }
            context
                .reached(epoch.number as f64 / config.epochs as f64, || trainer.checkpoint().to_bytes())?;
            Ok(Flow::Continue)
        },
    );
    trained.map_err(as_divergence)?;

    let net = trainer.model();
    context.offer_model(|| {
        let architecture = Architecture::TNet(TNetShape::of(net)?);
        let input = ImageInput::raw(data.train.shape());
        let labelled = data.train.relabelled(|digit| Some(u32::from(digit == config.digits[1])));
        Ok(Model::new(
            architecture,
            &Network::TNet(net.clone()),
            input,
            config.digits.map(|digit| digit.to_string()).into(),
        )?
        .with_training_images(&labelled)
        .to_bytes())
    })?;
    let test =
        Examples::new(&data.test, &Vec::from_iter(0..data.test.len()), config.digits, context.device());
    let (on_train, on_test) = (recipe.evaluate(net, &train)?, recipe.evaluate(net, &test)?);
    let head_norm = net.valid().head().square().sum().into_scalar::<f64>().sqrt();
    Ok(sized()
        .with("adv_train_risk", on_train.adversarial_risk)
        .with("adv_test_risk", on_test.adversarial_risk)
        .with("adv_gap", on_test.adversarial_risk - on_train.adversarial_risk)
        .with("adv_test_accuracy", on_test.robust_accuracy())
        .with("test_accuracy", on_test.clean_accuracy())
        .with("norm_product", layer_norms(net).iter().product::<f64>() * head_norm)
        .with("clean_gap", on_test.clean_risk - on_train.clean_risk))
}

fn layer_norms(net: &TNet) -> Vec<f64> {
    net.valid().layers().iter().map(|layer| layer.squared_norm().into_scalar::<f64>().sqrt()).collect()
}

/// The images are finite, so a value that is not comes from the weights.
fn as_divergence(failure: Failure) -> Failure {
    let in_weights = matches!(failure.downcast_ref(), Some(tproduct::Error::NonFinite { .. }));
    let in_logits = matches!(failure.downcast_ref(), Some(adversarial::Error::NonFinite(_)));
    if in_weights || in_logits {
        format!("training diverged: {failure}; try a lower learning rate").into()
    } else {
        failure
    }
}
