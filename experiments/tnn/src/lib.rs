//! The studies of Wang et al., "Transformed Low-Rank Parameterization Can Help Robust
//! Generalization for Tensor Neural Networks" (NeurIPS 2023): t-product networks trained on FGSM
//! examples to tell two digits apart.

mod config;
mod data;
mod recipe;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
pub use config::{Config, Dataset, Full, OptimizerName, ScheduleName, TransformName, Trial};
pub use data::Examples;
pub use recipe::Recipe;
use temper_data::Split;
use temper_lab::{
    Commands, Experiment, Failure, Findings, Input, Invalid, Loaded, Report, Row, TrialContext,
};

/// The experiment.
#[derive(Debug)]
pub struct Tnn;

impl Experiment for Tnn {
    const NAME: &'static str = "tnn";
    const ABOUT: &'static str =
        "Train t-product networks against FGSM, and study their generalisation and ranks";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[
        ("gap", include_str!("../configs/gap.toml")),
        ("gap-authors", include_str!("../configs/gap-authors.toml")),
        ("implicit-bias", include_str!("../configs/implicit-bias.toml")),
        ("nuclear-norm", include_str!("../configs/nuclear-norm.toml")),
        ("ranks-short", include_str!("../configs/ranks-short.toml")),
    ];
    const COMMANDS: Option<Commands> = Some(Commands::on(Input::Images));

    type Config = Config;
    type Trial = Trial;
    type Data = Split;

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        (Row::new().with("width", trial.width).with("rank", trial.rank).with("train_size", trial.train_size))
            .with("nuclear_weight", trial.nuclear_weight)
            .with("repeat", trial.repeat)
    }

    fn load(config: &Config, path: Option<&Path>, _: &Device) -> Result<Loaded<Split>, Failure> {
        data::load(config, path)
    }

    fn run(
        config: &Config,
        data: &Split,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        Ok(vec![trial::run(config, data, trial, context)?])
    }

    fn report(config: &Config, _: &Split, findings: Findings<'_>) -> Result<Report, Failure> {
        Ok(report::describe(config, findings.results, findings.history))
    }
}
