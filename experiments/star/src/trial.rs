//! One repeat: every method at every d, on shared members.

use burn::module::{Module, ModuleDisplay};
use burn::tensor::{Device, Tensor};
use star_ensemble::{Archive, Comparison, Ensemble, Fitted, Targets};
use temper::evaluation::significant;
use temper::table::{Examples, Verdict, loss_unit};
use temper_data::dataset::{Dataset, Scaling};
use temper_data::{Augmentation, ImageSet, Split};
use temper_lab::{Failure, Row, TrialContext};
use temper_models::{Architecture, ImageInput, Model, Network, Predictor, TableModel};
use temper_nets::{LeNetConfig, Mlp};

use crate::Config;
use crate::test_rows::TestRows;

pub(crate) fn on_table(
    config: &Config,
    dataset: &Dataset,
    test_rows: &TestRows,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    let (train_rows, test_rows) = test_rows.split(dataset, context.seed("split", &["repeat"]))?;
    let encoder = dataset.encoder(&train_rows, Scaling::Standard);
    let device = context.device().clone();
    let train = Examples::new(dataset, &encoder, &train_rows, &device)?;
    let test = Examples::new(dataset, &encoder, &test_rows, &device)?;
    let outcome = encoder.outcome();
    let mlp = config.params().member(encoder.inputs(), outcome.outputs())?;
    let member = mlp.clone();
    let make = move |seed| member.clone().with_seed(seed).init(&device);
    let training = config.training(context.seed("networks", &["repeat"]));
    let comparison = Comparison::try_new(training, make, Mlp::forward, train.pair())?;
    let score = |ensemble: &Ensemble<2>| {
        let verdict =
            |rows, inputs| Verdict::new(dataset, outcome, rows, ensemble.predict_values(inputs)?.mean);
        let Verdict::Amounts(errors) = verdict(&test_rows, &test.inputs)? else { return Ok(Row::new()) };
        let Verdict::Amounts(in_training) = verdict(&train_rows, &train.inputs)? else {
            return Ok(Row::new());
        };
        let row = Row::new().with("mse", errors.mse).with("mae", errors.mae).with("mape", errors.mape);
        Ok(row.with("r2", errors.r2).with("train_mse", in_training.mse))
    };
    let save = |ensemble| {
        Ok(TableModel::new(encoder.clone(), Predictor::Ensemble(mlp.clone(), ensemble))?.to_bytes())
    };
    compare(config, comparison, test.pair(), loss_unit(outcome), score, save, context)
}

pub(crate) fn on_images(
    config: &Config,
    images: &Split,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    let (shape, [mean, deviation], device) =
        (images.train.shape(), images.train.channel_statistics(), context.device().clone());
    let (input, lenet) =
        (ImageInput { shape, mean, deviation }, LeNetConfig::new(shape, images.classes.len()));
    let architecture = Architecture::LeNet(lenet.clone());
    let [train, test] =
        [&images.train, &images.test].map(|set| image_examples(set, &input, images.classes.len(), &device));
    let ((inputs, targets), test) = (train?, test?);
    let make = move |seed| lenet.clone().with_seed(seed).init(&device).map(Network::LeNet);
    let training = config.training(context.seed("networks", &["repeat"]));
    let comparison = Comparison::try_new(training, make, Network::forward, (&inputs, &targets))?;
    let save = |ensemble| {
        Ok(Model::of_ensemble(architecture.clone(), &ensemble, input.clone(), images.classes.clone())?
            .with_training_images(&images.train)
            .to_bytes())
    };
    compare(config, comparison, (&test.0, &test.1), 1.0, |_| Ok(Row::new()), save, context)
}

fn image_examples(
    set: &ImageSet,
    input: &ImageInput,
    classes: usize,
    device: &Device,
) -> Result<(Tensor<4>, Targets), Failure> {
    let images =
        temper::images::tensor(set, &Vec::from_iter(0..set.len()), Augmentation::default(), 0, device);
    Ok((input.normalize(images), Targets::classes(set.labels(), classes, device)?))
}

/// `errors` gives a regression's columns. Losses are multiplied by `unit`.
fn compare<M: Module + ModuleDisplay + Sync + 'static, const D: usize>(
    config: &Config,
    mut comparison: Comparison<M, D>,
    (inputs, targets): (&Tensor<D>, &Targets),
    unit: f64,
    errors: impl Fn(&Ensemble<D>) -> Result<Row, Failure>,
    save: impl Fn(Ensemble<D>) -> Result<Vec<u8>, Failure>,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    if let Some(checkpoint) = context.take_checkpoint() {
        comparison.restore(Archive::from_bytes(&checkpoint)?);
    }
    let (work, mut rows) = (comparison.work(config.grid()) as f64, Vec::new());
    for (method, d) in config.grid() {
        let Fitted { ensemble, seconds } = comparison.fit_observed(method, d, |progress| {
            let row = Row::new().with("stage", progress.stage).with("epoch", progress.epoch.number);
            let row = row.with("train_loss", unit * progress.epoch.loss);
            context.record(&row.with("train_seconds", format_args!("{:.4}", progress.train_seconds)))?;
            context.reached(progress.work_done as f64 / work, || progress.checkpoint().to_bytes())
        })?;
        let (scores, row) =
            (ensemble.score(inputs, targets)?, Row::new().with("method", method).with("d", d));
        let row = match scores.ensemble.accuracy {
            Some(accuracy) => row.with("accuracy", accuracy).with("cross_entropy", scores.ensemble.loss),
            None => row.join(&errors(&ensemble)?),
        };
        let spaced = |values: &mut dyn Iterator<Item = f64>| {
            Vec::from_iter(values.map(|value| significant(value, 5))).join(" ")
        };
        let row =
            row.with("weights", spaced(&mut ensemble.weights().iter().map(|weight| f64::from(*weight))));
        let members =
            spaced(&mut scores.members.iter().map(|score| score.accuracy.unwrap_or(unit * score.loss)));
        rows.push(row.with("member_scores", members).with("seconds", format_args!("{seconds:.4}")));
        if (method, d) == (config.methods[0], config.largest_d()) {
            context.offer_model(|| save(ensemble))?;
        }
    }
    Ok(rows)
}
