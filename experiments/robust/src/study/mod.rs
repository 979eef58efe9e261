//! The study: train in several ways, and attack each result.

mod config;
mod recipe;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
use config::{Config, Trial};
use temper_data::Split;
use temper_lab::{Experiment, Failure, Findings, Invalid, Loaded, Report, Row, Rules, TrialContext, images};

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

    type Config = Config;
    type Trial = Trial;
    type Data = Split;

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        let row = Row::new().with("network", trial.network).with("training", trial.training);
        row.with("start_k", trial.start_k).with("repeat", trial.repeat)
    }

    fn load(config: &Config, path: Option<&Path>, _: &Device) -> Result<Loaded<Split>, Failure> {
        load(config, path, Rules::Current)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        _: &Device,
        _: &str,
    ) -> Result<Loaded<Split>, Failure> {
        load(config, path, Rules::Format1)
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

fn load(config: &Config, path: Option<&Path>, rules: Rules) -> Result<Loaded<Split>, Failure> {
    let (photos, name) = crate::data::load(config.dataset, path, images::reading(config.image_size, rules))?;
    let data = images::with_test_images(photos.split, &name)?;
    config.networks.iter().try_for_each(|network| {
        images::architecture("networks", *network, data.train.shape(), data.classes.len()).map(drop)
    })?;
    if rules == Rules::Current {
        config.check_train_epsilon(data.train.shape())?;
    }
    Ok(Loaded { source: format!("{name} ({})", data.describe()), digest: images::digest(&data, rules), data })
}
