//! Finding run folders of format 1. They differ from today's only in how their data were read.

use std::path::{Path, PathBuf};

use super::{Manifest, RUNS};
use crate::Experiment;
use crate::config::Settings;

impl Manifest {
    /// The manifest in `folder`, if it holds a run of format 1 with these `settings`.
    pub fn of_format_1<E: Experiment>(folder: &Path, settings: &Settings<E>) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&std::fs::read(folder.join("run.json")).ok()?).ok()?;
        let theirs = Settings::<E>::from_toml("run.json", &stored.config.to_string()).ok()?;
        (stored.format_version == 1
            && stored.experiment == E::NAME
            && theirs.identity() == settings.identity())
        .then_some(stored)
    }
}

/// The folders that runs of this experiment were given when they had no `--out`.
pub(crate) fn default_folders<E: Experiment>() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(RUNS).into_iter().flatten().flatten();
    let is_default = |name: &str| {
        let digest = name.strip_prefix(E::NAME).and_then(|rest| rest.strip_prefix('-'));
        digest.is_some_and(|digest| digest.len() == 10 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let mut folders = Vec::from_iter(
        entries.filter(|entry| is_default(&entry.file_name().to_string_lossy())).map(|entry| entry.path()),
    );
    folders.sort();
    folders
}
