//! A study from its arguments to its report.

use std::num::NonZeroUsize;

use temper_cli::{AtPath, Error, Result, atomic, console};

use crate::cli::Arguments;
use crate::config::Settings;
use crate::study::Study;
use crate::{Experiment, schedule, summary};

pub(crate) fn run<E: Experiment>(arguments: &Arguments) -> Result<()> {
    let settings = Settings::<E>::from_arguments(arguments)?;
    if arguments.dry_run {
        return describe(&settings, arguments);
    }
    arguments.machine.use_threads()?;
    let study = Study::prepare(settings, arguments.machine.backend, arguments.out.clone())?;
    let own: Vec<usize> = arguments.shard.of(study.trials.len()).collect();
    if own.len() < study.trials.len() && atomic::lock(&study.folder)?.is_none() {
        let problem = "its file system has no file locks, which --shard needs; use --jobs, or another --out";
        return Err(problem).at(&study.folder);
    }
    let mut pending = Vec::new();
    for index in &own {
        if !study.trial_folder(*index).is_finished()? {
            pending.push(*index);
        }
    }
    console::print(format_args!("Data: {}", study.data.source));
    if study.is_format_1 && study.settings.common.data.is_some() {
        console::note(
            "This run has format 1, and reads its data as it did when it began. A new --out reads them by today's rules.",
        );
    }
    let (finished, label) = (own.len() - pending.len(), study.device_label());
    console::note(format_args!("Trials: {} to run with {label}, {finished} already finished", pending.len()));

    let jobs = usize::from(arguments.jobs).min(pending.len());
    let failed = if jobs > 1 {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        schedule::in_workers(
            &study,
            &pending,
            jobs,
            arguments.machine.threads.map_or((cores / jobs).max(1), usize::from),
        )?
    } else {
        schedule::in_process(&study, &pending)?
    };
    let failure = summary::write(&study)?;
    if failed > 0 {
        return Err(Error::TrialsFailed { failed, total: own.len() });
    }
    failure.map_or(Ok(()), |why| Err(Error::Verdict(why)))
}

/// `--dry-run`. The output is itself a config file.
fn describe<E: Experiment>(settings: &Settings<E>, arguments: &Arguments) -> Result<()> {
    let trials = E::trials(&settings.config).map_err(|invalid| settings.locate(invalid))?;
    console::print(settings.to_toml());
    console::print(format_args!("# {} trials", arguments.shard.of(trials.len()).count()));
    for index in arguments.shard.of(trials.len()) {
        console::print(format_args!("# {index}: {}", E::coordinates(&trials[index])));
    }
    Ok(())
}
