//! The command `attack`.

mod config;
mod data;
mod report;
mod trial;

use std::path::Path;

use burn::tensor::Device;
use config::{Config, Trial};
use temper::audit::{ImageKind, Subject};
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

    const FORMAT_1_DEFAULTS: &'static str =
        "epsilons = [0.03, 0.1, 0.3]\nmean = [0.0]\ndeviation = [1.0]\nimage_size = 32";

    fn settle(config: &mut Config, subject: &Subject) {
        config.epsilons.get_or_insert_with(|| ImageKind::of(subject.images()).epsilons(config.norm));
    }

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        let epsilon = trial.epsilon.map_or("auto".into(), |epsilon| epsilon.to_string());
        Row::new().with("attack", trial.attack).with("norm", trial.norm).with("epsilon", epsilon)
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
