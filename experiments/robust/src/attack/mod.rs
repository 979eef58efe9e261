//! The command `attack`.

mod config;
mod data;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
use config::{Config, Given, Trial};
use temper::audit::Subject;
use temper_lab::{Experiment, Failure, Findings, Invalid, Loaded, Report, Row, TrialContext};

/// A saved model under each attack at each ε.
#[derive(Debug)]
pub struct AttackStudy;

impl Experiment for AttackStudy {
    const NAME: &'static str = "robust-attack";
    const COMMAND: Option<&'static str> = Some("attack");
    const ABOUT: &'static str =
        "Score an image classifier under attack: a model file, an ONNX file or PyTorch's weights";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[];

    type Config = Config;
    type Trial = Trial;
    type Data = Subject;

    fn note_set_keys(config: &mut Config, is_set: &dyn Fn(&str) -> bool) {
        config.given =
            Given { mean: is_set("mean"), deviation: is_set("deviation"), image_size: is_set("image_size") };
    }

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        Row::new().with("attack", trial.attack).with("norm", trial.norm).with("epsilon", trial.epsilon)
    }

    fn load(config: &Config, path: Option<&Path>, device: &Device) -> Result<Loaded<Subject>, Failure> {
        data::load(config, path, device, None)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        device: &Device,
        recorded: &str,
    ) -> Result<Loaded<Subject>, Failure> {
        data::load(config, path, device, Some(recorded))
    }

    fn run(
        config: &Config,
        subject: &Subject,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        Ok(vec![trial::run(config, subject, trial, context)?])
    }

    fn report(config: &Config, subject: &Subject, findings: Findings<'_>) -> Result<Report, Failure> {
        report::describe(config, subject, findings)
    }
}
