//! The command `attack`.

mod config;
mod data;
mod report;
mod table;
mod trial;

use std::path::Path;

use burn::tensor::Device;
pub(crate) use config::{Config, Trial};
use temper::audit::{CorruptionName, ImageKind, Subject, TABLE_EPSILONS, TableSubject};
use temper_lab::{Experiment, Failure, Findings, Invalid, Loaded, Report, Row, TrialContext};

/// A model, and what it is attacked on.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Target {
    /// Images.
    Images(Subject),
    /// The rows of a table.
    Table(TableSubject),
}

/// A saved model under each attack at each ε.
#[derive(Debug)]
pub struct AttackStudy;

impl Experiment for AttackStudy {
    const NAME: &'static str = "robust-attack";
    const COMMAND: Option<&'static str> = Some("attack");
    const ABOUT: &'static str =
        "Score a model of images or of a table under attack: a model file, an ONNX file or PyTorch's weights";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[];

    type Config = Config;
    type Trial = Trial;
    type Data = Target;

    const FORMAT_1_DEFAULTS: &'static str =
        "epsilons = [0.03, 0.1, 0.3]\nmean = [0.0]\ndeviation = [1.0]\nimage_size = 32\ndataset = \"sample\"";

    const JUDGING_KEYS: &'static [&'static str] = &["fail_below"];

    fn settle(config: &mut Config, target: &Target) {
        config.epsilons.get_or_insert_with(|| match target {
            Target::Images(subject) => ImageKind::of(subject.images()).epsilons(config.norm),
            Target::Table(_) => TABLE_EPSILONS.into(),
        });
        // Loading has refused the names that do not suit the data.
        if let Ok(names) = CorruptionName::resolve(&config.corruptions, matches!(target, Target::Table(_))) {
            config.corruptions = names;
        }
    }

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        match *trial {
            Trial::Attack { attack, norm, epsilon } => {
                let epsilon = epsilon.map_or("auto".into(), |epsilon| epsilon.to_string());
                Row::new().with("attack", attack).with("norm", norm).with("epsilon", epsilon)
            }
            Trial::Corruption(corruption) => Row::new().with("corruption", corruption),
        }
    }

    fn load(config: &Config, path: Option<&Path>, device: &Device) -> Result<Loaded<Target>, Failure> {
        data::load(config, path, device, None)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        device: &Device,
        recorded: &str,
    ) -> Result<Loaded<Target>, Failure> {
        data::load(config, path, device, Some(recorded))
    }

    fn run(
        config: &Config,
        target: &Target,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        trial::run(config, target, trial, context)
    }

    fn report(config: &Config, target: &Target, findings: Findings<'_>) -> Result<Report, Failure> {
        report::describe(config, target, findings)
    }
}
