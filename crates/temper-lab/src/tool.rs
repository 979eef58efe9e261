//! `fit` and `predict`: an experiment's method on a user's own data.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use burn::tensor::Device;
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temper_data::table::Options;
use temper_models::is_model_file;

use crate::cli::{ExplainCommand, Fit, Machine, Predict, ToolCommand};
use crate::config::{Layers, table_of};
use crate::error::{AtPath, Error, Result};
use crate::output::Output;
use crate::{Failure, Predictions, console, predictions};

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

    /// Writes the predictions for `data` to `out` as they are made.
    fn predict(
        model: &Self::Model,
        data: &Path,
        context: &ToolContext,
        out: &mut Predictions<'_>,
    ) -> std::result::Result<(), Failure>;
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
    table_options: Options,
}

impl ToolContext {
    /// `assignments` say how a table to predict is written.
    fn new(machine: &Machine, assignments: &[String]) -> Result<Self> {
        // The columns' roles and kinds are the model's.
        let mut keys = table_of(&Options::default());
        keys.retain(|key, _| !["ignore", "types"].contains(&key));
        let mut layers = Layers::new(&keys, &[]);
        assignments.iter().try_for_each(|assignment| layers.add_assignment(assignment))?;
        let table_options = layers.typed(|_| true)?;
        machine.use_threads()?;
        Ok(Self { device: machine.backend.open()?.0, bar: console::work_bar(), table_options })
    }

    /// What the user says of a table to predict.
    pub fn table_options(&self) -> &Options {
        &self.table_options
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
    let config = layers.typed(|_| true)?;
    let path = &arguments.model;
    let open = || {
        Output::open(path, |old| {
            Ok((!is_model_file(&fs::read(old)?)).then_some("it is not a model file, so it is not replaced"))
        })
    };
    // A file is tried before the work and made after it, so that a fit that is killed leaves nothing behind.
    let stream = Some(open()?).filter(|_| path.exists() && !path.is_file());
    let context = ToolContext::new(&arguments.machine, &[])?;
    context.device.seed(arguments.seed);
    let bytes = T::fit(&config, &arguments.data, arguments.seed, &context)
        .map_err(|failure| layers.locate(failure))?;
    T::load_model(&bytes, &context.device)
        .map_err(|cause| Error::Data(format!("training diverged, so no model is saved: {cause}").into()))?;
    drop(context);
    let mut output = stream.map_or_else(open, Ok)?;
    output.writer().write_all(&bytes).at(path)?;
    output.finish()?;
    console::print(format_args!("Model: {}", path.display()));
    Ok(())
}

fn predict<T: Tool>(arguments: &Predict) -> Result<()> {
    let objection = |old: &Path| {
        let is_data = fs::canonicalize(&arguments.data)
            .is_ok_and(|data| fs::canonicalize(old).is_ok_and(|old| old == data));
        let is_replaceable = !is_data && predictions::are_in(old)?;
        Ok((!is_replaceable)
            .then_some("it holds something other than earlier predictions, so it is not replaced"))
    };
    let context = ToolContext::new(&arguments.machine, &arguments.set)?;
    let model = load::<T>(&arguments.model, &context)?;
    let mut output =
        arguments.out.as_ref().map_or_else(|| Ok(Output::standard()), |out| Output::open(out, objection))?;
    let path = output.path().to_owned();
    let mut out = Predictions::new(output.writer());
    let outcome = T::predict(&model, &arguments.data, &context, &mut out).and_then(|()| out.flush());
    if out.has_failed { outcome.at(&path) } else { outcome.map_err(Error::Data) }?;
    drop(out);
    output.finish()
}

fn load<T: Tool>(path: &Path, context: &ToolContext) -> Result<T::Model> {
    T::load_model(&fs::read(path).at(path)?, &context.device).at(path)
}

pub(crate) fn explain<T: Explain>(command: &ExplainCommand) -> Result<()> {
    let (ExplainCommand::Rules { model, machine } | ExplainCommand::Explain { model, machine, .. }) = command;
    let assignments = if let ExplainCommand::Explain { set, .. } = command { &set[..] } else { &[] };
    let context = ToolContext::new(machine, assignments)?;
    let model = load::<T>(model, &context)?;
    let text = match command {
        ExplainCommand::Rules { .. } => T::rules(&model),
        ExplainCommand::Explain { data, row, .. } => T::explain(&model, data, row.get(), &context),
    };
    drop(context);
    console::print(text.map_err(Error::Data)?.trim_end());
    Ok(())
}
