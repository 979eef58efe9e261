//! The run folder: claiming a new one, and recognising one that an earlier command began.

mod events;
mod format_1;
mod history;
mod trial;

use std::path::{Path, PathBuf};

pub(crate) use format_1::default_folders;
pub(crate) use history::{History, rows_of};
use serde::{Deserialize, Serialize};
pub(crate) use trial::{Outcome, TrialFolder};

use temper_cli::atomic;

use crate::config::Settings;
use crate::{Experiment, Loaded};
use temper_cli::{AtPath, Error, Result};

/// The version of the folder's layout, and of the rules by which its data are read.
const FORMAT: u32 = 2;
/// Where runs without `--out` go.
const RUNS: &str = "runs";
const OWN_NAMES: [&str; 8] = [
    "config.toml",
    "results.csv",
    "corruptions.csv",
    "examples",
    "history.csv",
    "report.html",
    "figures",
    "trials",
];

/// `run.json`. It alone says which run a folder holds, and is written first.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u32,
    pub experiment: String,
    pub program_version: String,
    pub backend: String,
    pub device: String,
    pub seed: u64,
    pub data_source: String,
    pub data_digest: String,
    /// The settings that the results depend on.
    pub config: toml::Table,
}

impl Manifest {
    pub fn new<E: Experiment>(
        settings: &Settings<E>,
        data: &Loaded<E::Data>,
        backend: String,
        device: String,
    ) -> Self {
        Self {
            format_version: FORMAT,
            experiment: E::NAME.into(),
            program_version: env!("CARGO_PKG_VERSION").into(),
            backend,
            device,
            seed: settings.common.seed,
            data_source: data.source.clone(),
            data_digest: data.digest.clone(),
            config: settings.identity(),
        }
    }

    pub fn default_folder(&self) -> PathBuf {
        let digest = temper_data::sha256([self.config.to_string().as_bytes(), self.data_digest.as_bytes()]);
        Path::new(RUNS).join(format!("{}-{}", self.experiment, &digest[..10]))
    }

    /// Makes `folder` this run's, unless it is already.
    pub fn claim<E: Experiment>(&self, folder: &Path, settings: &Settings<E>) -> Result<()> {
        // The first look comes before the lock, so that a refused folder gains no lock file.
        self.recognise::<E>(folder)?;
        let _lock = atomic::lock(folder)?;
        if !self.recognise::<E>(folder)? {
            atomic::write_with(&folder.join("run.json"), |file| {
                Ok(serde_json::to_writer_pretty(file, self)?)
            })?;
        }
        let config = folder.join("config.toml");
        if config.exists() { Ok(()) } else { atomic::write(&config, settings.to_toml()) }
    }

    /// True if `folder` holds this run, false if it is free, and an error otherwise.
    fn recognise<E: Experiment>(&self, folder: &Path) -> Result<bool> {
        let occupied = |difference: String| Err(Error::Occupied { folder: folder.to_owned(), difference });
        if folder.is_file() {
            return occupied("is a file, not a folder".into());
        }
        // In this order, a run that another process is just starting is never taken for a stranger's files.
        let in_the_way = OWN_NAMES.into_iter().find(|name| folder.join(name).exists());
        let path = folder.join("run.json");
        let Some(bytes) = atomic::read(&path)? else {
            return in_the_way.map_or(Ok(false), |name| {
                occupied(format!("is not a run folder, and a run would overwrite its {name}"))
            });
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).at(&path)?;
        match json["format_version"].as_u64() {
            Some(format) if (1..=u64::from(FORMAT)).contains(&format) => {}
            Some(format) => {
                return occupied(format!(
                    "has run format {format}, and this version of Temper reads formats 1 to {FORMAT}"
                ));
            }
            None => return occupied("has a run.json that is not Temper's".into()),
        }
        let stored: Self = serde_json::from_value(json).at(&path)?;
        if stored.experiment != self.experiment {
            return occupied(format!("holds a run of temper-{}", stored.experiment));
        }

        let theirs =
            Settings::<E>::from_toml(&path.display().to_string(), &stored.config.to_string())?.identity();
        let changed = self.config.iter().filter(|(key, ours)| theirs[*key] != **ours);
        let mut differences: Vec<_> =
            changed.map(|(key, ours)| format!("`{key}` is {} there and {ours} here", theirs[key])).collect();
        // A run of format 1 is read by its own rules only if its settings match.
        let is_comparable = stored.format_version == FORMAT || differences.is_empty();
        if is_comparable && stored.data_digest != self.data_digest {
            differences.push(format!(
                "the data differ: {} there, and {} here",
                stored.data_source, self.data_source
            ));
        }
        if differences.is_empty() {
            Ok(true)
        } else {
            occupied(format!("holds another run: {}", differences.join("; ")))
        }
    }
}
