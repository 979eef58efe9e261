//! A study that is ready to run: its settings, trials, data and folder.

use std::path::{Path, PathBuf};

use burn::tensor::Device;

use crate::config::Settings;
use crate::folder::{Manifest, TrialFolder, default_folders};
use crate::{Auto, Backend, Experiment, Loaded, Word};
use temper_cli::Result;
use temper_cli::layers::table_of;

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
    pub fn prepare(mut settings: Settings<E>, backend: Backend, folder: Option<PathBuf>) -> Result<Self> {
        trials_of(&settings)?;
        let (device, device_name) = backend.open()?;
        E::check_device(&settings.config, &device).map_err(|invalid| settings.locate(invalid))?;
        let old_settings = settings.in_format_1()?;
        let earlier = Self::find_format_1(&settings, &old_settings, folder.as_deref(), &device)?;
        let is_format_1 = earlier.is_some();
        let (data, folder) = match earlier {
            Some((data, folder)) => {
                settings = old_settings;
                (data, Some(folder))
            }
            None => (load(&settings, &device)?, folder),
        };
        E::settle(&mut settings.config, &data.data);
        let trials = trials_of(&settings)?;
        let manifest = Manifest::new(&settings, &data, backend.to_string(), device_name.clone());
        let folder = folder.unwrap_or_else(|| manifest.default_folder());
        manifest.claim(&folder, &settings)?;
        Ok(Self { settings, trials, data, backend, device, device_name, folder, is_format_1 })
    }

    /// The run of format 1 that the command goes on with, if there is one: its data and its folder.
    fn find_format_1(
        settings: &Settings<E>,
        old_settings: &Settings<E>,
        folder: Option<&Path>,
        device: &Device,
    ) -> Result<Option<(Loaded<E::Data>, PathBuf)>> {
        let load_format_1 = |stored: &Manifest| {
            E::load_format_1(
                &old_settings.config,
                settings.common.data.as_deref(),
                device,
                &stored.data_source,
            )
            .map_err(|failure| settings.locate(failure))
        };
        if let Some(folder) = folder {
            let data = Manifest::of_format_1(folder, old_settings).map(|stored| load_format_1(&stored));
            return Ok(data.transpose()?.zip(Some(folder.to_owned())));
        }
        Ok(default_folders::<E>().into_iter().find_map(|folder| {
            let stored = Manifest::of_format_1(&folder, old_settings)?;
            let data = load_format_1(&stored).ok().filter(|data| data.digest == stored.data_digest)?;
            let trials = trials_of(old_settings).ok()?;
            // A finished run answers for today's command only if today's rules make the same of its data.
            let differs = |today: Loaded<E::Data>| {
                let mut config = settings.config.clone();
                E::settle(&mut config, &today.data);
                let old_keys = table_of(&old_settings.config);
                let is_changed = |(key, value): (String, toml::Value)| {
                    value.as_str() != Some(Auto::WORD) && old_keys[&key] != value
                };
                today.source != data.source || table_of(&config).into_iter().any(is_changed)
            };
            let is_outdated = is_finished::<E>(&folder, &trials) && load(settings, device).is_ok_and(differs);
            (!is_outdated).then_some((data, folder))
        }))
    }

    pub fn trial_folder(&self, index: usize) -> TrialFolder {
        TrialFolder::new(&self.folder, index, &E::coordinates(&self.trials[index]))
    }

    pub fn device_label(&self) -> String {
        format!("{} on {}", self.backend, self.device_name)
    }
}

fn trials_of<E: Experiment>(settings: &Settings<E>) -> Result<Vec<E::Trial>> {
    E::trials(&settings.config).map_err(|invalid| settings.locate(invalid))
}

fn load<E: Experiment>(settings: &Settings<E>, device: &Device) -> Result<Loaded<E::Data>> {
    E::load(&settings.config, settings.common.data.as_deref(), device)
        .map_err(|failure| settings.locate(failure))
}

fn is_finished<E: Experiment>(folder: &Path, trials: &[E::Trial]) -> bool {
    let mut folders = trials
        .iter()
        .enumerate()
        .map(|(index, trial)| TrialFolder::new(folder, index, &E::coordinates(trial)));
    folders.all(|trial| trial.is_finished().unwrap_or(false))
}
