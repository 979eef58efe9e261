//! What a running trial can ask of the lab.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use burn::tensor::Device;

use crate::folder::{History, Outcome, TrialFolder};
use crate::{Failure, Row};

/// A running trial's device, seeds, history and checkpoints.
pub struct TrialContext<'a> {
    device: &'a Device,
    run_seed: u64,
    coordinates: Row,
    folder: &'a TrialFolder,
    history: History,
    details: Vec<Row>,
    resumed: Option<Vec<u8>>,
    earlier_seconds: f64,
    started: Instant,
    last_checkpoint: Instant,
    checkpoint_interval: Duration,
    save_models: bool,
    progress: &'a mut dyn FnMut(f64),
}

/// What all trials of a run share.
pub(crate) struct Setting<'a> {
    pub device: &'a Device,
    pub seed: u64,
    pub checkpoint_seconds: u64,
    pub save_models: bool,
}

impl<'a> TrialContext<'a> {
    /// Starts the trial in `folder`, or goes on from its checkpoint.
    pub(crate) fn start(
        setting: Setting<'a>,
        coordinates: Row,
        folder: &'a TrialFolder,
        progress: &'a mut dyn FnMut(f64),
    ) -> Result<Self, Failure> {
        let (resumption, history) = folder.resume(&coordinates)?;
        setting.device.seed(derive_seed(setting.seed, "device", &coordinates));
        Ok(Self {
            device: setting.device,
            run_seed: setting.seed,
            coordinates,
            folder,
            history,
            details: Vec::new(),
            resumed: resumption.state,
            earlier_seconds: resumption.seconds,
            started: Instant::now(),
            last_checkpoint: Instant::now(),
            checkpoint_interval: Duration::from_secs(setting.checkpoint_seconds),
            save_models: setting.save_models,
            progress,
        })
    }

    /// The outcome of a trial that gave `rows` on `device`.
    pub(crate) fn finish(mut self, rows: &[Row], device: String) -> Result<Outcome, Failure> {
        self.history.sync()?;
        let seconds = Row::new().with("seconds", format_args!("{:.3}", self.seconds()));
        // An experiment that shares work between its rows gives each its own `seconds`.
        let rows = rows.iter().map(|row| Ok(self.complete(row)?.join(&seconds).join(row)));
        let rows = rows.collect::<Result<_, Failure>>()?;
        Ok(Outcome::Finished { rows, seconds: Some(self.seconds()), details: self.details, device })
    }

    /// The device, without autodiff. Burn's generator is seeded for this trial.
    pub fn device(&self) -> &Device {
        self.device
    }

    /// A seed that depends only on `--seed`, on `purpose` and on the named coordinates. Trials that
    /// differ in other coordinates get the same seed, and so can be given the same data.
    pub fn seed(&self, purpose: &str, coordinates: &[&str]) -> u64 {
        derive_seed(self.run_seed, purpose, &self.coordinates.select(coordinates))
    }

    /// The bytes of the last checkpoint, if the trial was interrupted after one. The history then
    /// holds exactly the rows recorded before it.
    pub fn take_checkpoint(&mut self) -> Option<Vec<u8>> {
        self.resumed.take()
    }

    /// Adds a row to the history, behind the coordinates. All of a trial's rows need the same columns.
    pub fn record(&mut self, row: &Row) -> Result<(), Failure> {
        Ok(self.history.append(&self.complete(row)?)?)
    }

    /// Keeps a row for the report alone, behind the coordinates. It is stored when the trial finishes.
    pub fn add_detail(&mut self, row: &Row) {
        self.details.push(self.coordinates.clone().join(row));
    }

    /// Reports that `share` (0 to 1) of the trial is done, at a point that it could resume from.
    /// If a checkpoint is due, `state` is asked for its bytes.
    pub fn reached(&mut self, share: f64, state: impl FnOnce() -> Vec<u8>) -> Result<(), Failure> {
        (self.progress)(share);
        if self.last_checkpoint.elapsed() >= self.checkpoint_interval {
            let seconds = self.seconds();
            self.folder.save_checkpoint(&state(), &mut self.history, seconds)?;
            self.last_checkpoint = Instant::now();
        }
        Ok(())
    }

    /// Stores the trial's `model.temper` if `save_models` is set. Only then is `model` asked for its bytes.
    pub fn offer_model(&self, model: impl FnOnce() -> Result<Vec<u8>, Failure>) -> Result<(), Failure> {
        if self.save_models { Ok(self.folder.save_model(&model()?)?) } else { Ok(()) }
    }

    /// A path for a file of the trial's own, which lasts through a resume and is removed when the trial finishes.
    pub fn scratch_path(&self) -> PathBuf {
        self.folder.scratch_path()
    }

    /// Writes the run folder's file `examples/NAME`, which appears whole or not at all.
    pub fn save_example(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        Ok(self.folder.save_example(name, fill)?)
    }

    /// The time that the trial has taken so far, before and after any resume.
    pub fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    fn complete(&self, row: &Row) -> Result<Row, Failure> {
        match row.cells().find(|(_, value)| ["NaN", "inf", "-inf"].contains(value)) {
            Some((column, value)) => Err(format!("training diverged: `{column}` is {value}").into()),
            None => Ok(self.coordinates.clone().join(row)),
        }
    }
}

fn derive_seed(run_seed: u64, purpose: &str, coordinates: &Row) -> u64 {
    let cells: String = coordinates.cells().map(|(column, value)| format!("{column}={value}\n")).collect();
    let digest = temper_data::sha256([format!("{run_seed}\n{purpose}\n{cells}").as_bytes()]);
    u64::from_str_radix(&digest[..16], 16).expect("a digest is hexadecimal")
}
