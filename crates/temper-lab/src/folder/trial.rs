//! One trial's files under `trials/`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{History, atomic};
use crate::Row;
use temper_cli::{AtPath, Result};

/// The version of a checkpoint's header.
const CHECKPOINT_FORMAT: u32 = 1;

/// `result.json`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Finished {
        rows: Vec<Row>,
        device: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        details: Vec<Row>,
        /// The whole trial's time. Format 1 has only that of each row.
        #[serde(default)]
        seconds: Option<f64>,
    },
    Failed {
        cause: String,
    },
}

/// The first line of `checkpoint`, as JSON. The experiment's bytes follow it.
#[derive(Serialize, Deserialize)]
struct CheckpointHeader {
    format_version: u32,
    history_bytes: u64,
    seconds: f64,
    sha256: String,
}

/// Where a trial stood at its last checkpoint.
#[derive(Default)]
pub(crate) struct Resumption {
    pub state: Option<Vec<u8>>,
    pub seconds: f64,
}

pub(crate) struct TrialFolder(PathBuf);

impl TrialFolder {
    pub fn new(run: &Path, index: usize, coordinates: &Row) -> Self {
        let safe = |text: &str| {
            text.chars()
                .filter(|letter| letter.is_ascii_alphanumeric() || "._-".contains(*letter))
                .take(24)
                .collect::<String>()
        };
        let cells: Vec<_> =
            coordinates.cells().map(|(column, value)| format!("{}={}", safe(column), safe(value))).collect();
        Self(run.join("trials").join(format!("{index:04}_{}", cells.join(","))))
    }

    pub fn lock(&self) -> Result<Option<File>> {
        atomic::lock(&self.0)
    }

    pub fn outcome(&self) -> Result<Option<Outcome>> {
        let path = self.0.join("result.json");
        let damaged = |cause| format!("damaged ({cause}); delete it to run this trial again");
        atomic::read(&path)?
            .map(|bytes| serde_json::from_slice(&bytes).map_err(damaged).at(&path))
            .transpose()
    }

    pub fn is_finished(&self) -> Result<bool> {
        Ok(matches!(self.outcome()?, Some(Outcome::Finished { .. })))
    }

    /// A failed trial keeps its checkpoint, in case the cause was the machine's.
    pub fn conclude(&self, outcome: &Outcome) -> Result<()> {
        atomic::write_with(&self.0.join("result.json"), |file| Ok(serde_json::to_writer(file, outcome)?))?;
        if matches!(outcome, Outcome::Finished { .. }) {
            for leftover in ["checkpoint", "checkpoint.partial", "scratch"] {
                fs::remove_file(self.0.join(leftover)).ok();
            }
        }
        Ok(())
    }

    pub fn save_model(&self, bytes: &[u8]) -> Result<()> {
        atomic::write(&self.0.join("model.temper"), bytes)
    }

    pub fn scratch_path(&self) -> PathBuf {
        self.0.join("scratch")
    }

    pub fn save_example(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> std::result::Result<(), crate::Failure>,
    ) -> Result<()> {
        let run = self.0.ancestors().nth(2).expect("a trial's folder lies in its run's `trials`");
        let path = run.join("examples").join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        atomic::write_with(&path, fill)
    }

    pub fn history_path(&self) -> PathBuf {
        self.0.join("history.csv")
    }

    /// The last checkpoint if there is one, and the history cut back to that moment.
    pub fn resume(&self, coordinates: &Row) -> Result<(Resumption, History)> {
        let path = self.0.join("checkpoint");
        let Some(mut bytes) = atomic::read(&path)? else {
            return Ok((Resumption::default(), History::open(self.history_path(), 0, coordinates)?));
        };
        let state = bytes.split_off(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let header = serde_json::from_slice::<CheckpointHeader>(&bytes).ok();
        let intact = header.filter(|header| {
            header.format_version == CHECKPOINT_FORMAT && header.sha256 == temper_data::sha256([&state[..]])
        });
        let header =
            intact.ok_or("damaged, or of another format; delete it to start this trial again").at(&path)?;
        Ok((
            Resumption { state: Some(state), seconds: header.seconds },
            History::open(self.history_path(), header.history_bytes, coordinates)?,
        ))
    }

    pub fn save_checkpoint(&self, state: &[u8], history: &mut History, seconds: f64) -> Result<()> {
        let header = CheckpointHeader {
            format_version: CHECKPOINT_FORMAT,
            history_bytes: history.sync()?,
            seconds,
            sha256: temper_data::sha256([state]),
        };
        atomic::write_with(&self.0.join("checkpoint"), |file| {
            writeln!(file, "{}", serde_json::to_string(&header)?)?;
            Ok(file.write_all(state)?)
        })
    }
}
