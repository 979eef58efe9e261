//! `fit` and `predict`: an experiment's method on a user's own data.

use std::fmt::Display;
use std::fs;
use std::io::Write;
use std::path::Path;

use burn::tensor::Device;
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temper_models::is_model_file;

use crate::cli::{ExplainCommand, Fit, Machine, Predict, ToolCommand};
use crate::config::Layers;
use crate::error::{AtPath, Error, Result};
use crate::folder::atomic;
use crate::{Failure, Table, console, table};

/// What an experiment provides for the commands `fit` and `predict`.
pub trait Tool {
    /// What `fit` takes as data, as the rest of the sentence "DATA is".
    const DATA: &'static str;
    /// The settings of `fit`, as a flat table whose `Default` gives every key a value.
    type FitConfig: Default + Serialize + DeserializeOwned;
    /// A loaded model.
    type Model;

    /// Trains on `data` and returns the model file's bytes. An [`Invalid`](crate::Invalid) error is
    /// reported with the place where its key was set.
    fn fit(
        config: &Self::FitConfig,
        data: &Path,
        seed: u64,
        context: &ToolContext,
    ) -> std::result::Result<Vec<u8>, Failure>;

    /// Reads a model file.
    fn load_model(bytes: &[u8], device: &Device) -> std::result::Result<Self::Model, Failure>;

    /// The rows of predictions for `data`, all with the same columns.
    fn predict(
        model: &Self::Model,
        data: &Path,
        context: &ToolContext,
    ) -> std::result::Result<Table, Failure>;
}

/// What an experiment with readable models provides for the commands `rules` and `explain`.
pub trait Explain: Tool {
    /// The model's rules, as text.
    fn rules(model: &Self::Model) -> std::result::Result<String, Failure>;

    /// Why the model answers as it does for number `row`, from 1, of `data`.
    fn explain(
        model: &Self::Model,
        data: &Path,
        row: usize,
        context: &ToolContext,
    ) -> std::result::Result<String, Failure>;
}

/// A running `fit` or `predict`'s device, and its line to the user.
#[derive(Debug)]
pub struct ToolContext {
    device: Device,
    bar: ProgressBar,
}

impl ToolContext {
    fn new(machine: &Machine) -> Result<Self> {
        machine.use_threads()?;
        Ok(Self { device: machine.backend.open()?.0, bar: console::work_bar() })
    }

    /// The device, without autodiff.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Tells the user something, on standard error.
    pub fn note(&self, line: impl Display) {
        self.bar.suspend(|| console::note(line));
    }

    /// Reports that `share` (0 to 1) of the work is done.
    pub fn reached(&self, share: f64) {
        self.bar.set_position((1000.0 * share) as u64);
    }
}

pub(crate) fn run<T: Tool>(command: &ToolCommand) -> Result<()> {
    match command {
        ToolCommand::Fit(arguments) => fit::<T>(arguments),
        ToolCommand::Predict(arguments) => predict::<T>(arguments),
    }
}

fn fit<T: Tool>(arguments: &Fit) -> Result<()> {
    let mut layers = Layers::new(&T::FitConfig::default(), &[]);
    arguments.set.iter().try_for_each(|assignment| layers.add_assignment(assignment))?;
    arguments
        .target
        .iter()
        .try_for_each(|target| layers.set("--target".into(), "target", target.as_str().into()))?;
    let (config, path) = (layers.typed(|_| true)?, &arguments.model);
    check_target(path, |bytes| {
        (!is_model_file(bytes)).then_some("it is not a model file, so it is not replaced")
    })?;
    let context = ToolContext::new(&arguments.machine)?;
    context.device.seed(arguments.seed);
    let bytes = T::fit(&config, &arguments.data, arguments.seed, &context)
        .map_err(|failure| layers.locate(failure))?;
    drop(context);
    write_target(path, |file| Ok(file.write_all(&bytes)?))?;
    console::print(format_args!("Model: {}", path.display()));
    Ok(())
}

fn predict<T: Tool>(arguments: &Predict) -> Result<()> {
    if let Some(out) = &arguments.out {
        let is_data = fs::canonicalize(out)
            .is_ok_and(|out| fs::canonicalize(&arguments.data).is_ok_and(|data| data == out));
        check_target(out, |bytes| {
            (is_data || is_model_file(bytes))
                .then_some("it is a model file or the data, so it is not replaced")
        })?;
    }
    let context = ToolContext::new(&arguments.machine)?;
    let model = load::<T>(&arguments.model, &context)?;
    let Table(rows) = T::predict(&model, &arguments.data, &context).map_err(Error::Data)?;
    drop(context);
    let header = rows.first().cloned().unwrap_or_default();
    let write = |file: &mut dyn Write| table::write_csv(file, &header, rows.into_iter().map(Ok));
    match &arguments.out {
        Some(out) => write_target(out, write),
        None => write(&mut std::io::stdout().lock()).at("standard output".as_ref()),
    }
}

fn load<T: Tool>(path: &Path, context: &ToolContext) -> Result<T::Model> {
    T::load_model(&fs::read(path).at(path)?, &context.device).at(path)
}

pub(crate) fn explain<T: Explain>(command: &ExplainCommand) -> Result<()> {
    let (ExplainCommand::Rules { model, machine } | ExplainCommand::Explain { model, machine, .. }) = command;
    let context = ToolContext::new(machine)?;
    let model = load::<T>(model, &context)?;
    let text = match command {
        ExplainCommand::Rules { .. } => T::rules(&model),
        ExplainCommand::Explain { data, row, .. } => T::explain(&model, data, row.get(), &context),
    };
    drop(context);
    console::print(text.map_err(Error::Data)?.trim_end());
    Ok(())
}

/// Finds out before the work whether its result may and can be written to `path`. `objection` is
/// shown a file that is already there.
fn check_target(path: &Path, objection: impl FnOnce(&[u8]) -> Option<&'static str>) -> Result<()> {
    if path.is_dir() {
        return Err("it is a folder; give the name of a file").at(path);
    }
    if path.is_file() {
        let bytes = fs::read(path).at(path)?;
        objection(&bytes).filter(|_| !bytes.is_empty()).map_or(Ok(()), Err).at(path)?;
    } else if path.exists() {
        return Ok(());
    }
    let probe = path.with_added_extension("partial");
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&probe, []))
        .and_then(|()| fs::remove_file(&probe))
        .at(path)
}

/// A pipe or device is written to as it is, and a link is followed.
fn write_target(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> std::result::Result<(), Failure>,
) -> Result<()> {
    if path.exists() && !path.is_file() {
        return fill(&mut fs::File::create(path).at(path)?).at(path);
    }
    atomic::write_with(&fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()), fill)
}
