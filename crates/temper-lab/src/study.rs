//! A study that is ready to run: its settings, trials, data and folder.

use std::path::{Path, PathBuf};

use burn::tensor::Device;

use crate::config::Settings;
use crate::folder::{Manifest, TrialFolder, default_folders};
use crate::{Backend, Experiment, Loaded};
use temper_cli::Result;

/// Everything that trials need.
pub(crate) struct Study<E: Experiment> {
    pub settings: Settings<E>,
    pub trials: Vec<E::Trial>,
    pub data: Loaded<E::Data>,
    pub backend: Backend,
    pub device: Device,
    device_name: String,
    pub folder: PathBuf,
    /// Whether the folder has format 1, and the data are read by its rules.
    pub is_format_1: bool,
}

impl<E: Experiment> Study<E> {
    /// Checks the settings, opens the device, loads the data and claims the folder, in that order.
    pub fn prepare(settings: Settings<E>, backend: Backend, folder: Option<PathBuf>) -> Result<Self> {
        let trials = E::trials(&settings.config).map_err(|invalid| settings.locate(invalid))?;
        let (device, device_name) = backend.open()?;
        E::check_device(&settings.config, &device).map_err(|invalid| settings.locate(invalid))?;
        let path = settings.common.data.as_deref();
        let load = || E::load(&settings.config, path, &device).map_err(|failure| settings.locate(failure));
        let load_format_1 = |stored: &Manifest| {
            E::load_format_1(&settings.config, path, &device, &stored.data_source)
                .map_err(|failure| settings.locate(failure))
        };
        let earlier = match &folder {
            Some(folder) => Manifest::of_format_1(folder, &settings)
                .map(|stored| load_format_1(&stored))
                .transpose()?
                .zip(Some(folder.clone())),
            None => default_folders::<E>().into_iter().find_map(|folder| {
                let stored = Manifest::of_format_1(&folder, &settings)?;
                let data = load_format_1(&stored).ok().filter(|data| data.digest == stored.data_digest)?;
                // A finished run answers for today's command only if today's rules make the same of its data.
                let is_outdated = is_finished::<E>(&folder, &trials)
                    && load().is_ok_and(|today| today.source != data.source);
                (!is_outdated).then_some((data, folder))
            }),
        };
        let is_format_1 = earlier.is_some();
        let (data, folder) = match earlier {
            Some((data, folder)) => (data, Some(folder)),
            None => (load()?, folder),
        };
        let manifest = Manifest::new(&settings, &data, backend.to_string(), device_name.clone());
        let folder = folder.unwrap_or_else(|| manifest.default_folder());
        manifest.claim(&folder, &settings)?;
        Ok(Self { settings, trials, data, backend, device, device_name, folder, is_format_1 })
    }

    pub fn trial_folder(&self, index: usize) -> TrialFolder {
        TrialFolder::new(&self.folder, index, &E::coordinates(&self.trials[index]))
    }

    pub fn device_label(&self) -> String {
        format!("{} on {}", self.backend, self.device_name)
    }
}

fn is_finished<E: Experiment>(folder: &Path, trials: &[E::Trial]) -> bool {
    let mut folders = trials
        .iter()
        .enumerate()
        .map(|(index, trial)| TrialFolder::new(folder, index, &E::coordinates(trial)));
    folders.all(|trial| trial.is_finished().unwrap_or(false))
}
