//! The command `certify`.

mod config;
mod report;

use std::path::Path;

use burn::tensor::Device;
use config::{Config, Trial};
use temper::CertifyParams;
use temper::audit::{Subject, marks, median};
use temper::proof::{MethodName, Proof};
use temper_lab::{Experiment, Failure, Findings, Invalid, Loaded, Report, Row, TrialContext};

use crate::AttackStudy;
use crate::attack::Target;

/// A saved model under each method of proof at each ε, and under attack.
#[derive(Debug)]
pub struct CertifyStudy;

fn subject_of(target: &Target) -> Result<&Subject, Failure> {
    match target {
        Target::Images(subject) => Ok(subject),
        Target::Table(_) => Err("`certify` takes models of images; a table's can be attacked".into()),
    }
}

impl Experiment for CertifyStudy {
    const NAME: &'static str = "robust-certify";
    const COMMAND: Option<&'static str> = Some("certify");
    const ABOUT: &'static str = "Prove how many images a model gets right under every small change";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[];
    const JUDGING_KEYS: &'static [&'static str] = &["fail_below"];

    type Config = Config;
    type Trial = Trial;
    type Data = Target;

    fn settle(config: &mut Config, target: &Target) {
        if let Target::Images(subject) = target {
            config.settle(subject.images());
        }
    }

    fn trials(config: &Config) -> Result<Vec<Trial>, Invalid> {
        config.trials()
    }

    fn coordinates(trial: &Trial) -> Row {
        match *trial {
            Trial::Proof { method, norm, epsilon } => {
                let unset = if method.gives_radii() { "all" } else { "auto" };
                let epsilon = epsilon.map_or(unset.into(), |epsilon| epsilon.to_string());
                Row::new().with("method", method).with("norm", norm).with("epsilon", epsilon)
            }
            Trial::Attack(trial) => AttackStudy::coordinates(&trial),
        }
    }

    fn load(config: &Config, path: Option<&Path>, device: &Device) -> Result<Loaded<Target>, Failure> {
        let loaded = AttackStudy::load(&config.of_attack(), path, device)?;
        let model = subject_of(&loaded.data)?.model();
        for method in &config.methods {
            config.params(*method, 0.0).certifier(model).map_err(|cause| Invalid {
                key: "methods",
                problem: format!("lists {method}, but {cause}"),
            })?;
        }
        Ok(loaded)
    }

    fn run(
        config: &Config,
        target: &Target,
        trial: &Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        match *trial {
            Trial::Proof { method, epsilon, .. } => {
                prove(config, subject_of(target)?, method, epsilon, context)
            }
            // Its rows go to a file of their own.
            Trial::Attack(trial) => {
                let rows = AttackStudy::run(&config.of_attack(), target, &trial, context)?;
                rows.iter().for_each(|row| context.add_detail(row));
                Ok(Vec::new())
            }
        }
    }

    fn report(config: &Config, target: &Target, findings: Findings<'_>) -> Result<Report, Failure> {
        report::describe(config, subject_of(target)?, findings)
    }
}

/// A row for `epsilon`, or without one for each of the config's.
fn prove(
    config: &Config,
    subject: &Subject,
    method: MethodName,
    epsilon: Option<f64>,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    let params =
        CertifyParams { seed: context.seed("noise", &[]), ..config.params(method, epsilon.unwrap_or(0.0)) };
    let certifier = params.certifier(subject.model())?;
    let checkpoint = context.take_checkpoint().map(|bytes| serde_json::from_slice(&bytes));
    let mut proofs: Vec<Proof> = checkpoint.transpose()?.unwrap_or_default();
    while certifier.prove_next(subject.images(), &mut proofs)? {
        let done = proofs.len() as f64 / subject.images().len() as f64;
        context.reached(done, || serde_json::to_vec(&proofs).expect("proofs are plain data"))?;
    }
    let radii = Vec::from_iter(proofs.iter().map(|proof| proof.radius.unwrap_or(0.0)));
    let median_radius = median(&radii).filter(|_| method.gives_radii());
    let mut rows = Vec::new();
    for size in config.epsilons().filter(|size| epsilon.is_none_or(|own| own == *size)) {
        let certified = Vec::from_iter(proofs.iter().map(|proof| proof.holds_at(size)));
        context.add_detail(&Row::new().with("epsilon", size).with("certified", marks(&certified)));
        let row = Row::new()
            .with("epsilon", size)
            .with("samples", proofs.len())
            .with("clean_correct", proofs.iter().filter(|proof| proof.is_correct).count())
            .with("certified_correct", certified.iter().filter(|holds| **holds).count());
        rows.push(median_radius.into_iter().fold(row, |row, radius| row.with("median_radius", radius)));
    }
    Ok(rows)
}
