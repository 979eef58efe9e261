//! A study's command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{CommandFactory, FromArgMatches, Parser};

use temper_cli::Machine;

use crate::Experiment;

const MAX_PARALLELISM: i64 = 1024;

#[derive(Debug, Parser)]
#[command(version)]
pub(crate) struct Arguments {
    /// A TOML file, or the name of a published config. Without it, a small study runs on an embedded sample
    pub config: Option<PathBuf>,
    /// Change one setting; the value is TOML, and a bare word is a string
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Read the data from this file or folder, whatever the config names
    #[arg(long, value_name = "PATH")]
    pub data: Option<PathBuf>,
    /// The model file, or PyTorch's weights with --set arch=NAME
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// The run folder [default: runs/<experiment>-<digest of config, seed and data>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub machine: Machine,
    /// The seed that all trials' seeds follow from [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub seed: Option<i64>,
    /// Run this many trials at a time, in worker processes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=MAX_PARALLELISM))]
    pub jobs: u16,
    /// Run only every Nth trial, starting with number I (from 0)
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true)]
    pub shard: Shard,
    /// Check the config, print the settings and the trials, and stop
    #[arg(long)]
    pub dry_run: bool,
    /// Take orders from a parent process on standard input
    #[arg(long, hide = true)]
    pub worker: bool,
}

impl Arguments {
    /// Parses the process's arguments, or exits with clap's message.
    pub fn of<E: Experiment>(more_help: &str) -> Self {
        let names: Vec<_> = E::CONFIGS.iter().map(|(name, _)| *name).collect();
        let published = if names.is_empty() {
            String::new()
        } else {
            format!("Published configs: {}. ", names.join(", "))
        };
        let command = Self::command().display_name(format!("temper-{}", E::NAME)).about(E::ABOUT);
        let command = command.after_help(format!("{published}--dry-run shows every setting.{more_help}"));
        let has_model =
            toml::Table::try_from(E::Config::default()).is_ok_and(|keys| keys.contains_key("model"));
        let mut arguments = Vec::from_iter(std::env::args_os());
        if let Some(name) = E::COMMAND {
            // It becomes part of the program's name, in the usage line too.
            let mut program = arguments.remove(0);
            program.push(format!(" {name}"));
            arguments[0] = program;
        }
        let matches = command.mut_arg("model", |model| model.hide(!has_model)).get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    first: usize,
    count: NonZeroUsize,
}

impl Shard {
    /// This shard's part of `0..trials`.
    pub fn of(self, trials: usize) -> impl Iterator<Item = usize> {
        (self.first..trials).step_by(self.count.get())
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(first, count)| Some(Self { first: first.parse().ok()?, count: count.parse().ok()? }));
        parsed
            .filter(|shard| shard.first < shard.count.get())
            .ok_or("write I/N with I from 0 to N − 1, such as 0/4")
    }
}
