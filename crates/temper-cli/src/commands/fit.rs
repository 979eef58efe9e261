//! The command `fit`.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use temper::Output;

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

    /// Trains on `data` and returns the model file's bytes. An [`Invalid`](temper::settings::Invalid) error is
    /// reported with the place where its key was set.
    fn fit(
        config: &Self::FitConfig,
        data: &Path,
        seed: u64,
        context: &ToolContext,
    ) -> std::result::Result<Vec<u8>, Failure>;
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
    // A file is tried before the work and made after it, so that a fit that is killed leaves nothing behind.
    let stream = Some(Output::for_model(path)?).filter(|_| path.exists() && !path.is_file());
    let context = ToolContext::new(&arguments.machine)?;
    let bytes = T::fit(&config, &arguments.data, arguments.seed, &context)
        .map_err(|failure| layers.locate(failure))?;
    drop(context);
    stream.map_or_else(|| Output::for_model(path), Ok)?.finish_with(&bytes)?;
    console::print(format_args!("Model: {}", path.display()));
    Ok(())
}
