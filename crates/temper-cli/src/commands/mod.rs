//! The one list of commands, which each program picks from.

mod arguments;
mod context;
mod evaluate;
mod explain;
mod export;
mod fit;
mod fit_images;
mod fit_tables;
mod predict;

use std::process::ExitCode;

use arguments::Command;
use clap::{CommandFactory, FromArgMatches};
pub use context::ToolContext;
pub use fit::{FitRequest, Tool};

use crate::layers::lines_of;
use crate::{Result, conclude};

/// What a program's models take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The rows of a table.
    Tables,
    /// Images.
    Images,
}

/// The commands that a program offers beside its study.
#[derive(Clone, Copy, Debug)]
pub struct Commands {
    input: Input,
    fit: Option<fit::Fitter>,
    has_rules: bool,
}

impl Commands {
    /// `predict`, `evaluate` and `export`, for the models that a study saves.
    pub const fn on(input: Input) -> Self {
        Self { input, fit: None, has_rules: false }
    }

    /// `fit` by `T`, `predict`, `evaluate` and `export`.
    pub const fn fitting<T: Tool>() -> Self {
        Self { fit: Some(fit::Fitter::of::<T>()), ..Self::on(T::INPUT) }
    }

    /// Adds `rules` and `explain`.
    pub const fn with_rules(self) -> Self {
        Self { has_rules: true, ..self }
    }

    /// Their names.
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            ("fit", self.fit.is_some()),
            ("predict", true),
            ("evaluate", true),
            ("export", true),
            ("rules", self.has_rules),
            ("explain", self.has_rules),
        ];
        all.into_iter().filter_map(|(name, is_offered)| is_offered.then_some(name)).collect()
    }

    /// Runs the command that the process's first argument names, if it names one of these.
    pub fn run(self) -> Option<ExitCode> {
        let first = std::env::args_os().nth(1)?;
        self.names().iter().any(|name| first == *name).then(|| conclude(|| self.obey(self.parse())))
    }

    /// Parses the process's arguments, or exits with clap's message.
    fn parse(self) -> Command {
        let takes_images = self.input == Input::Images;
        let mut command = Command::command();
        for name in ["predict", "evaluate"] {
            command =
                command.mut_subcommand(name, |command| command.mut_arg("set", |set| set.hide(takes_images)));
        }
        if let Some(fitter) = self.fit {
            let defaults = lines_of(&(fitter.defaults)());
            let help = format!("DATA is {}.\n\nThe settings, with their defaults:\n{defaults}", fitter.data);
            command = command.mut_subcommand("fit", |fit| {
                fit.after_help(help).mut_arg("target", |target| target.hide(takes_images))
            });
        }
        Command::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }

    fn obey(self, command: Command) -> Result<()> {
        match command {
            Command::Fit(arguments) => self.fit.map_or(Ok(()), |fitter| (fitter.run)(&arguments)),
            Command::Predict(arguments) => predict::run(&arguments, self.input),
            Command::Evaluate(arguments) => evaluate::run(&arguments, self.input),
            Command::Export(arguments) => export::run(&arguments),
            Command::Rules(arguments) => explain::rules(&arguments),
            Command::Explain(arguments) => explain::row(&arguments),
        }
    }
}
