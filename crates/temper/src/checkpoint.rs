//! The state of a long fit, kept so that it goes on after an interruption.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use temper_train::Archive;

use crate::error::AtPath;
use crate::fit::Observer;
use crate::{Event, Output, Result};

const FORMAT: u32 = 1;
/// The work between two checkpoints lasts at least this many times as long as writing one.
const WORK_PER_WRITE: u32 = 20;

/// Where fits keep their state. A fit finds only that of the same parameters, seed and data.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    beside: PathBuf,
    interval: Duration,
    used: Arc<Mutex<Vec<PathBuf>>>,
}

impl Checkpoints {
    /// Files called `MODEL.DIGEST.checkpoint`, which are written about once in each `interval`.
    pub fn beside(model: impl Into<PathBuf>, interval: Duration) -> Self {
        Self { beside: model.into(), interval, used: Arc::default() }
    }

    /// Deletes the files of the fits that were given this or a clone of it. Call it once their models are saved.
    pub fn clear(&self) {
        for path in self.used.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            // A short fit has written none.
            std::fs::remove_file(path).ok();
        }
    }
}

/// One fit's checkpoint.
pub(crate) struct Resumption {
    /// Empty if none is kept.
    path: PathBuf,
    stored: Option<Archive>,
    interval: Duration,
    due: Option<Instant>,
}

impl Resumption {
    /// Reads the checkpoint of the fit that `identity` tells from all others, if there is one.
    pub fn open<T: Serialize>(
        checkpoints: Option<&Checkpoints>,
        identity: impl FnOnce() -> Result<T>,
        observer: &mut Observer<'_>,
    ) -> Result<Self> {
        let Some(Checkpoints { beside, interval, used }) = checkpoints else {
            return Ok(Self { path: PathBuf::new(), stored: None, interval: Duration::MAX, due: None });
        };
        let identity = serde_json::to_vec(&identity()?).at(beside)?;
        let path = beside
            .with_added_extension(format!("{}.checkpoint", &temper_data::sha256([&identity[..]])[..10]));
        used.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        let stored = path.exists().then(|| advised(read(&path), &path)).transpose()?;
        if stored.is_some() {
            observer.tell(Event::Resumed(&path))?;
        }
        Ok(Self { path, stored, interval: *interval, due: Instant::now().checked_add(*interval) })
    }

    /// Shows `restore` the stored state, if there is one.
    pub fn restore(&self, restore: impl FnOnce(&Archive) -> Result<()>) -> Result<()> {
        self.stored.as_ref().map_or(Ok(()), |archive| advised(restore(archive), &self.path))
    }

    /// Stores `state`, if a checkpoint is due.
    pub fn offer(&mut self, state: impl FnOnce() -> Archive) -> Result<()> {
        let started = Instant::now();
        if self.due.is_none_or(|due| started < due) {
            return Ok(());
        }
        let mut archive = state();
        archive.put_note("fit_format", FORMAT);
        archive.put_note("checksum", checksum(&archive));
        Output::open(&self.path, |_| Ok(None))?.finish_with(&archive.to_bytes())?;
        let pause = if self.interval.is_zero() { self.interval } else { WORK_PER_WRITE * started.elapsed() };
        self.due = Instant::now().checked_add(self.interval.max(pause));
        Ok(())
    }
}

fn checksum(archive: &Archive) -> String {
    temper_data::sha256(archive.tensors().map(|(_, data)| data.as_bytes()))
}

fn read(path: &Path) -> std::result::Result<Archive, Box<dyn std::error::Error>> {
    let archive = Archive::from_bytes(&std::fs::read(path)?)?;
    match archive.note::<u32>("fit_format")? {
        FORMAT if archive.note::<String>("checksum")? == checksum(&archive) => Ok(archive),
        FORMAT => Err("it is damaged".into()),
        format => {
            Err(format!("it has format {format}, and this version of Temper reads format {FORMAT}").into())
        }
    }
}

fn advised<T>(outcome: std::result::Result<T, impl std::fmt::Display>, path: &Path) -> Result<T> {
    outcome.map_err(|cause| format!("{cause}; delete it to start again")).at(path)
}
