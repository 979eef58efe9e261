//! The command `fit`.

use std::cell::OnceCell;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use temper::{Checkpoints, Output};

use super::arguments::Fit;
use super::{Input, ToolContext};
use crate::layers::{Layers, table_of};
use crate::{Failure, Result, console};

/// An estimator as the command `fit`. [`temper`]'s parameters implement it.
pub trait Tool {
    /// What its models take.
    const INPUT: Input;
    /// What `fit` takes as data, as the rest of the sentence "DATA is".
    const DATA: &'static str;
    /// The settings of `fit`, as a flat table whose `Default` gives every key a value.
    type FitConfig: Default + Serialize + DeserializeOwned;

    /// Trains and returns the model file's bytes. An [`Invalid`](temper::settings::Invalid) error is
    /// reported with the place where its key was set.
    fn fit(config: &Self::FitConfig, request: &FitRequest<'_>) -> std::result::Result<Vec<u8>, Failure>;
}

/// What a user asks of `fit`, beside the settings.
pub struct FitRequest<'a> {
    /// The labelled data.
    pub data: &'a Path,
    /// The seed.
    pub seed: u64,
    /// The device, and the line to the user.
    pub context: &'a ToolContext,
    /// Unless the model goes to a pipe or the like.
    model: Option<&'a Path>,
    layers: &'a Layers,
    checkpoints: OnceCell<Checkpoints>,
}

impl FitRequest<'_> {
    /// Whether the user has set `key`, though it be to its default.
    pub fn is_set(&self, key: &str) -> bool {
        self.layers.is_set(key)
    }

    /// A place beside the model for a checkpoint every so many `seconds`. It is cleared once the model is saved.
    pub fn checkpoints(&self, seconds: u64) -> Option<Checkpoints> {
        let model = self.model?;
        Some(
            self.checkpoints.get_or_init(|| Checkpoints::beside(model, Duration::from_secs(seconds))).clone(),
        )
    }
}

/// A [`Tool`] without its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fitter {
    pub data: &'static str,
    pub defaults: fn() -> toml::Table,
    pub run: fn(&Fit) -> Result<()>,
}

impl Fitter {
    pub const fn of<T: Tool>() -> Self {
        Self { data: T::DATA, defaults: || table_of(&T::FitConfig::default()), run: run::<T> }
    }
}

fn run<T: Tool>(arguments: &Fit) -> Result<()> {
    let mut layers = Layers::new(&T::FitConfig::default(), &[]);
    arguments.set.iter().try_for_each(|assignment| layers.add_assignment(assignment))?;
    if let Some(target) = &arguments.target {
        layers.set("--target".into(), "target", target.as_str().into())?;
    }
    let config = layers.typed(|_| true)?;
    let path = &arguments.model;
    // A file is tried before the work and made after it, so that a fit that is killed leaves no half of one.
    let output = Output::for_model(path)?;
    let is_file = output.is_file();
    let stream = Some(output).filter(|_| !is_file);
    let context = ToolContext::new(&arguments.machine)?;
    let request = FitRequest {
        data: &arguments.data,
        seed: arguments.seed,
        context: &context,
        model: is_file.then_some(path),
        layers: &layers,
        checkpoints: OnceCell::new(),
    };
    let bytes = T::fit(&config, &request).map_err(|failure| layers.locate(failure))?;
    let checkpoints = request.checkpoints;
    drop(context);
    stream.map_or_else(|| Output::for_model(path), Ok)?.finish_with(&bytes)?;
    checkpoints.get().iter().for_each(|checkpoints| checkpoints.clear());
    console::print(format_args!("Model: {}", path.display()));
    Ok(())
}
