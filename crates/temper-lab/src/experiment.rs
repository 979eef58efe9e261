//! What an experiment provides.

use std::path::Path;

use burn::tensor::Device;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Commands, Failure, Invalid, Report, Row, Table, TrialContext};

/// A study as a grid of independent trials.
pub trait Experiment {
    /// The short name: `tnn` for the binary `temper-tnn`.
    const NAME: &'static str;
    /// The first argument that selects it, if it is a program's second experiment.
    const COMMAND: Option<&'static str> = None;
    /// One line for `--help`.
    const ABOUT: &'static str;
    /// The published configs, each a name and its TOML text.
    const CONFIGS: &'static [(&'static str, &'static str)];

    /// The commands that its program has beside the study, such as `fit` and `predict`.
    const COMMANDS: Option<Commands> = None;

    /// The settings, as a flat table. `Default` is the study that runs with no arguments, and must
    /// give every key a value. `seed`, `data`, `checkpoint_seconds` and `save_models` are taken.
    type Config: Clone + Default + Serialize + DeserializeOwned;
    /// One point of the grid.
    type Trial;
    /// What all trials share.
    type Data;

    /// The defaults of format 1 that have changed since, as TOML. A run of that format is finished with them.
    const FORMAT_1_DEFAULTS: &'static str = "";

    /// The keys that only judge the results, so that a finished run may be asked again with others.
    const JUDGING_KEYS: &'static [&'static str] = &[];

    /// Fills in the settings whose defaults follow from the data. The run folder records them so.
    fn settle(_config: &mut Self::Config, _data: &Self::Data) {}

    /// Checks the settings and lists the trials, always in the same order. It is called before and after
    /// [`settle`](Self::settle).
    fn trials(config: &Self::Config) -> Result<Vec<Self::Trial>, Invalid>;

    /// The columns that tell a trial from all others.
    fn coordinates(trial: &Self::Trial) -> Row;

    /// Checks the settings against the device, before any data is loaded.
    fn check_device(_config: &Self::Config, _device: &Device) -> Result<(), Invalid> {
        Ok(())
    }

    /// Loads the data: from `path` if there is one, else as the config says. An [`Invalid`] error
    /// is reported with the place where its key was set.
    fn load(
        config: &Self::Config,
        path: Option<&Path>,
        device: &Device,
    ) -> Result<Loaded<Self::Data>, Failure>;

    /// Loads the data as a run folder of format 1 had them, so that its trials can be finished. `recorded` is
    /// that run's [`Loaded::source`]. Only an experiment that had that format and reads otherwise now needs this.
    fn load_format_1(
        config: &Self::Config,
        path: Option<&Path>,
        device: &Device,
        _recorded: &str,
    ) -> Result<Loaded<Self::Data>, Failure> {
        Self::load(config, path, device)
    }

    /// Runs one trial, or the rest of it, and returns its rows of `results.csv`. They are put
    /// behind the coordinates; a column of the same name replaces the coordinate's value.
    fn run(
        config: &Self::Config,
        data: &Self::Data,
        trial: &Self::Trial,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure>;

    /// Describes the tables and figures of the finished trials, which may be few or none.
    fn report(config: &Self::Config, data: &Self::Data, findings: Findings<'_>) -> Result<Report, Failure>;
}

/// The format of a run folder, which decides the rules by which its data are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunFormat {
    /// That of a new run.
    Current,
    /// That of the first release.
    Format1,
}

/// What a report is made from.
#[derive(Clone, Copy, Debug)]
pub struct Findings<'a> {
    /// The rows of `results.csv`.
    pub results: &'a Table,
    /// Those of `history.csv`, thinned to a few hundred for each trial.
    pub history: &'a Table,
    /// The rows that trials kept with [`TrialContext::add_detail`].
    pub details: &'a Table,
    /// A device, for pictures that need one.
    pub device: &'a Device,
}

/// An experiment's data, and what a run records of it.
#[derive(Debug)]
pub struct Loaded<D> {
    /// The data.
    pub data: D,
    /// Where it came from and what it holds, in a phrase for the user.
    pub source: String,
    /// A digest of its contents.
    pub digest: String,
}

impl<D> Loaded<D> {
    /// The same record, with what `change` makes of the data.
    pub fn map<T>(self, change: impl FnOnce(D) -> T) -> Loaded<T> {
        Loaded { data: change(self.data), source: self.source, digest: self.digest }
    }
}
