//! One trial: train a network, and with `star_d` a star on several, and score them.

use adversarial::{Classifier, Evaluation, Goal};
use burn::tensor::Distribution;
use star_ensemble::{Ensemble, Member, Star};
use sumaug::Archive;
use temper_data::{ImageSet, Split};
use temper_lab::{Failure, Fraction, Row, TrialContext};
use temper_models::{ImageInput, Model, Network};

use super::recipe::Recipe;
use super::{Config, Trial};
use temper::audit::Budget;
use temper::proof::MethodName;
use temper::{CertifyParams, ImageModel, check_collapse, images};

const TEST_BATCH: usize = 128;

pub(super) fn run(
    config: &Config,
    data: &Split,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    // Within a repeat, all methods see the same images and start from the same weights.
    let images = data
        .train
        .per_class(config.per_class.count().unwrap_or(usize::MAX), context.seed("images", &["repeat"]));
    let device = context.device().clone();
    let (pixels, _) = images::labelled(&images, &Vec::from_iter(0..images.len()), &device);
    let stars = train(
        &Recipe { config, trial, images: &images, pixels, classes: data.classes.len(), device: &device },
        context,
    )?;

    let frozen = Vec::from_iter(stars[..config.star_d].iter().map(freeze));
    let mut ensembles = vec![stars[0].ensemble(&[], Network::forward)?];
    if config.star_d > 0 {
        ensembles.push(stars[config.star_d].ensemble(&frozen, Network::forward)?);
    }
    let model_of = |ensemble: &Ensemble<4>| {
        let architecture = trial.network.architecture(images.shape(), data.classes.len(), 0)?;
        let model = Model::of_ensemble(
            architecture,
            ensemble,
            ImageInput::raw(images.shape()),
            data.classes.clone(),
        )?;
        Ok::<_, Failure>(ImageModel::new(model.with_training_images(&images), &device))
    };
    for ensemble in &ensembles {
        check_collapse(&model_of(ensemble)?, &images)?;
    }
    context.offer_model(|| Ok(model_of(&ensembles[ensembles.len() - 1])?.to_bytes()))?;
    let test = data.test.first(config.samples.count().unwrap_or(usize::MAX));
    let scores = ensembles.iter().map(|ensemble| score(config, ensemble, &test, context));
    let rows = scores.collect::<Result<Vec<_>, _>>()?.concat();
    if !trial.training.is_bounded() {
        return Ok(rows);
    }
    let model = model_of(&ensembles[0])?;
    let with_proofs = |(row, epsilon): (Row, &Fraction)| {
        let proofs =
            CertifyParams::new(MethodName::Ibp, config.norm, epsilon.0).certify(&model, &test, |_| ())?;
        Ok(row.with("certified_correct", proofs.iter().filter(|proof| proof.holds_at(epsilon.0)).count()))
    };
    rows.into_iter().zip(config.epsilons().iter().cycle()).map(with_proofs).collect()
}

fn freeze(star: &Star<Network>) -> Member<4> {
    Member::new(&star.network, Network::forward)
}

/// `star_d` networks alone, and then one more beside them. A checkpoint has the finished ones as `member N`.
fn train(recipe: &Recipe<'_>, context: &mut TrialContext<'_>) -> Result<Vec<Star<Network>>, Failure> {
    let (d, mut finished) = (recipe.config.star_d, Vec::<Star<Network>>::new());
    let mut resumed = context.take_checkpoint().map(|bytes| Archive::from_bytes(&bytes)).transpose()?;
    for member in 0..=d {
        let frozen = Vec::from_iter(finished.iter().filter(|_| member == d).map(freeze));
        let (mut cascade, mut step) =
            (recipe.cascade(frozen.len(), context.seed(&format!("member {member}"), &["repeat"]))?, 0);
        if let Some(archive) = &resumed {
            if member < archive.note("member")? {
                finished.push(archive.module_like(&format!("member {member}"), cascade.model())?);
                continue;
            }
            cascade.restore(archive)?;
            (step, resumed) = (archive.note("step")?, None);
        }
        loop {
            let loss = |star: &Star<Network>, batch: sumaug::Batch<'_>, k| {
                step += 1;
                recipe.loss((star, &frozen), batch, k, step)
            };
            let Some(progress) = cascade.next_epoch(recipe.images.len(), loss, |_| Ok(0.0))? else { break };
            let row = Row::new()
                .with("member", member + 1)
                .with("epoch", progress.epoch)
                .with("k", progress.k)
                .with("train_loss", progress.loss);
            context.record(&row.with("train_seconds", format_args!("{:.4}", progress.train_seconds)))?;
            context.reached(
                (member as f64 + step as f64 / recipe.steps() as f64) / (d + 1) as f64,
                || {
                    let mut archive = cascade.checkpoint();
                    archive.put_note("member", member);
                    archive.put_note("step", step);
                    finished
                        .iter()
                        .enumerate()
                        .for_each(|(member, star)| archive.put_module(&format!("member {member}"), star));
                    archive.to_bytes()
                },
            )?;
        }
        finished.push(cascade.model().clone());
    }
    Ok(finished)
}

/// A row for each attack and ε.
fn score(
    config: &Config,
    ensemble: &Ensemble<4>,
    test: &ImageSet,
    context: &TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    let classifier = Classifier::from_fn(|images| ensemble.forward(images));
    let (device, all, mut noisy_correct) = (context.device(), Vec::from_iter(0..test.len()), 0);
    device.seed(context.seed("noise", &["repeat"]));
    for batch in all.chunks(TEST_BATCH) {
        let (inputs, labels) = images::labelled(test, batch, device);
        let noisy = inputs.random_like(Distribution::Normal(0.0, 1.0)) * config.noise_deviation + inputs;
        let right = Goal::Targeted(labels).is_met(classifier.logits(noisy.clamp(0.0, 1.0))?);
        noisy_correct += right.into_data().iter::<bool>().filter(|right| *right).count();
    }
    let mut rows = Vec::new();
    for (name, epsilon) in
        config.attacks.iter().flat_map(|name| config.epsilons().iter().map(move |epsilon| (name, epsilon)))
    {
        let attack = name.build(
            config.norm.threat(epsilon.0)?,
            Budget::default(),
            context.seed("attack", &["repeat"]),
        )?;
        let mut score = Evaluation::default();
        for batch in all.chunks(TEST_BATCH) {
            let (inputs, labels) = images::labelled(test, batch, device);
            score.add(&classifier, &attack, inputs, labels)?;
        }
        let row = Row::new()
            .with("members", ensemble.members().len())
            .with("attack", name)
            .with("norm", config.norm)
            .with("epsilon", epsilon);
        let row = row
            .with("samples", score.samples)
            .with("clean_correct", score.clean_correct)
            .with("noisy_correct", noisy_correct);
        rows.push(row.with("robust_correct", score.robust_correct));
    }
    Ok(rows)
}
