//! The noise study of Zhang et al., "Robust Fuzzy Neural Network with an Adaptive Inference Engine"
//! (2023), with all its baselines, and the same network on a user's table.

mod config;
mod data;
mod models;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
pub use config::{Config, Trial};
pub use data::Data;
use temper_lab::{
    Commands, Experiment, Failure, Findings, Invalid, Loaded, Report, Row, RunFormat, TrialContext,
};

/// The experiment.
#[derive(Debug)]
pub struct FuzzyStudy;

impl Experiment for FuzzyStudy {
    const NAME: &'static str = "fuzzy";
    const ABOUT: &'static str =
        "Cross-validate the robust fuzzy network and its baselines on tables with noise";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[
        ("gas-drift", include_str!("../configs/gas-drift.toml")),
        ("drive-diagnosis", include_str!("../configs/drive-diagnosis.toml")),
        ("flow-meter", include_str!("../configs/flow-meter.toml")),
        ("wine", include_str!("../configs/wine.toml")),
        ("magic", include_str!("../configs/magic.toml")),
        ("shuttle", include_str!("../configs/shuttle.toml")),
        ("robot", include_str!("../configs/robot.toml")),
        ("wifi", include_str!("../configs/wifi.toml")),
        ("short", include_str!("../configs/short.toml")),
    ];
    const COMMANDS: Option<Commands> = Some(Commands::fitting::<temper::FuzzyParams>().with_rules());

    type Config = Config;
    type Trial = Trial;
    type Data = Data;

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        Row::new().with("model", trial.model).with("noise", trial.noise).with("fold", trial.fold)
    }

    fn load(config: &Config, path: Option<&Path>, _: &Device) -> Result<Loaded<Data>, Failure> {
        data::load(config, path, RunFormat::Current)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        _: &Device,
        _: &str,
    ) -> Result<Loaded<Data>, Failure> {
        data::load(config, path, RunFormat::Format1)
    }

    fn run(
        config: &Config,
        data: &Data,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        Ok(vec![trial::run(config, data, trial, context)?])
    }

    fn report(config: &Config, data: &Data, findings: Findings<'_>) -> Result<Report, Failure> {
        Ok(report::describe(config, data, findings))
    }
}
