//! The studies of Simionescu, Herscovici and Pascaru, "Cascading Sum Augmentation" (2019).

mod config;
mod data;
mod published;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
pub use config::{Config, Trial};
use temper_data::Split;
use temper_lab::{
    Commands, Experiment, Failure, Findings, Invalid, Loaded, Report, Row, RunFormat, TrialContext,
};
use temper_models::NetworkName;

/// The experiment.
#[derive(Debug)]
pub struct Sumaug;

impl Experiment for Sumaug {
    const NAME: &'static str = "sumaug";
    const ABOUT: &'static str = "Train image classifiers on sums of images, through a cascade of falling K";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[
        ("small", include_str!("../configs/small.toml")),
        ("cifar10", include_str!("../configs/cifar10.toml")),
        ("cifar100", include_str!("../configs/cifar100.toml")),
        ("cifar10-tta", include_str!("../configs/cifar10-tta.toml")),
        ("cifar100-tta", include_str!("../configs/cifar100-tta.toml")),
    ];
    const COMMANDS: Option<Commands> = Some(Commands::fitting::<temper::PretrainedParams>());
    const FORMAT_1_DEFAULTS: &'static str =
        "batch_size = 50\nhalve_after = [60, 30, 15, 10]\nstop_after = [260, 130, 65, 35]";

    type Config = Config;
    type Trial = Trial;
    type Data = Split;

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        let row = Row::new().with("network", trial.network).with("per_class", trial.per_class);
        row.with("start_k", trial.start_k).with("stop_k", trial.stop_k).with("repeat", trial.repeat)
    }

    fn check_device(config: &Config, device: &Device) -> Result<(), Invalid> {
        config.precision.check(device)
    }

    fn load(config: &Config, path: Option<&Path>, device: &Device) -> Result<Loaded<Split>, Failure> {
        let loaded = data::load(config, path, RunFormat::Current)?;
        data::check_memory(config, &loaded.data, device)?;
        Ok(loaded)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        _: &Device,
        _: &str,
    ) -> Result<Loaded<Split>, Failure> {
        data::load(config, path, RunFormat::Format1)
    }

    fn run(
        config: &Config,
        data: &Split,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        trial::run(config, data, trial, context)
    }

    fn report(config: &Config, data: &Split, findings: Findings<'_>) -> Result<Report, Failure> {
        report::describe(config, data, findings)
    }
}
