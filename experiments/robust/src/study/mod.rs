//! The study: train in several ways, and attack each result.

mod config;
mod recipe;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
use config::{Config, Trial};
use temper::audit::ImageKind;
use temper::images::{TrainingName, architecture};
use temper_data::Split;
use temper_lab::data::Images;
use temper_lab::{
    Commands, Experiment, Failure, Findings, Invalid, Loaded, Report, Row, RunFormat, TrialContext,
};

/// The experiment.
#[derive(Debug)]
pub struct RobustStudy;

impl Experiment for RobustStudy {
    const NAME: &'static str = "robust";
    const ABOUT: &'static str =
        "Train image classifiers plainly, with fast FGSM, PGD and TRADES, and attack each";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[
        ("mnist", include_str!("../../configs/mnist.toml")),
        ("compose", include_str!("../../configs/compose.toml")),
    ];
    const COMMANDS: Option<Commands> = Some(Commands::fitting::<temper::RobustParams>());
    const FORMAT_1_DEFAULTS: &'static str = "train_epsilon = 0.3\nepsilons = [0.1, 0.2, 0.3]";

    type Config = Config;
    type Trial = Trial;
    type Data = Split;

    fn settle(config: &mut Config, data: &Split) {
        config.settle(ImageKind::of(&data.train));
    }

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        let row = Row::new().with("network", trial.network).with("training", trial.training);
        row.with("start_k", trial.start_k).with("repeat", trial.repeat)
    }

    fn load(config: &Config, path: Option<&Path>, _: &Device) -> Result<Loaded<Split>, Failure> {
        load(config, path, RunFormat::Current)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        _: &Device,
        _: &str,
    ) -> Result<Loaded<Split>, Failure> {
        load(config, path, RunFormat::Format1)
    }

    fn run(
        config: &Config,
        data: &Split,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        trial::run(config, data, trial, context)
    }

    fn report(config: &Config, _: &Split, findings: Findings<'_>) -> Result<Report, Failure> {
        Ok(report::describe(config, findings.results))
    }
}

fn load(config: &Config, path: Option<&Path>, format: RunFormat) -> Result<Loaded<Split>, Failure> {
    let images = Images::for_training(config.dataset, path, config.image_size, format)?;
    let Split { train, classes, .. } = &images.photos.split;
    for network in &config.networks {
        architecture("networks", *network, train.shape(), classes.len())?;
    }
    if format == RunFormat::Current {
        config.objective(TrainingName::Pgd).check_images(train.shape())?;
    }
    Ok(images.into_loaded(|split| split))
}
