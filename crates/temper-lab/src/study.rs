//! A study from its arguments to its report.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use burn::tensor::Device;

use crate::cli::Arguments;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::folder::{Manifest, TrialFolder};
use crate::{Backend, Experiment, Loaded, console, schedule, summary};

/// Everything that trials need.
pub(crate) struct Study<E: Experiment> {
    pub settings: Settings<E>,
    pub trials: Vec<E::Trial>,
    pub data: Loaded<E::Data>,
    pub backend: Backend,
    pub device: Device,
    device_name: String,
    pub folder: PathBuf,
}

impl<E: Experiment> Study<E> {
    /// Checks the settings, opens the device, loads the data and claims the folder, in that order.
    pub fn prepare(settings: Settings<E>, backend: Backend, folder: Option<PathBuf>) -> Result<Self> {
        let trials = E::trials(&settings.config).map_err(|invalid| settings.locate(invalid))?;
        let (device, device_name) = backend.open()?;
        E::check_device(&settings.config, &device).map_err(|invalid| settings.locate(invalid))?;
        let data = E::load(&settings.config, settings.common.data.as_deref(), &device)
            .map_err(|failure| settings.locate(failure))?;
        let manifest = Manifest::new(&settings, &data, backend.to_string(), device_name.clone());
        let folder = folder.unwrap_or_else(|| manifest.default_folder());
        manifest.claim(&folder, &settings)?;
        Ok(Self { settings, trials, data, backend, device, device_name, folder })
    }

    pub fn trial_folder(&self, index: usize) -> TrialFolder {
        TrialFolder::new(&self.folder, index, &E::coordinates(&self.trials[index]))
    }

    pub fn device_label(&self) -> String {
        format!("{} on {}", self.backend, self.device_name)
    }
}

pub(crate) fn run<E: Experiment>(arguments: &Arguments) -> Result<()> {
    let settings = Settings::<E>::from_arguments(arguments)?;
    if arguments.dry_run {
        return describe(&settings, arguments);
    }
    arguments.machine.use_threads()?;
    let study = Study::prepare(settings, arguments.machine.backend, arguments.out.clone())?;
    let own: Vec<usize> = arguments.shard.of(study.trials.len()).collect();
    let mut pending = Vec::new();
    for index in &own {
        if !study.trial_folder(*index).is_finished()? {
            pending.push(*index);
        }
    }
    console::print(format_args!("Data: {}", study.data.source));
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
    summary::write(&study)?;
    if failed > 0 { Err(Error::TrialsFailed { failed, total: own.len() }) } else { Ok(()) }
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
