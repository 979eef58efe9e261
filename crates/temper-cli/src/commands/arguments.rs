//! The commands' arguments.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::Machine;

#[derive(Debug, Parser)]
pub(super) enum Command {
    /// Train on your own data, and save the model
    Fit(Fit),
    /// Apply a saved model, and write its predictions as CSV
    Predict(Predict),
    /// Score a saved model on labelled data, beside the trivial predictor
    Evaluate(Evaluate),
    /// Write a saved model as an ONNX file, with its scaling inside
    Export(Export),
    /// Print a few plain rules that imitate a saved model
    Rules(Saved),
    /// Show the answer for one row, and the rule that it meets
    Explain(Explain),
}

#[derive(Debug, Args)]
pub(super) struct Fit {
    /// The labelled data
    pub data: PathBuf,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
    /// The column to predict: its name, or its number from 1 [default: the last]
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    pub target: Option<String>,
    /// Change one setting; the value is TOML, and a bare word is a string
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The seed of the starting weights and of the training
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub machine: Machine,
}

/// A saved model.
#[derive(Debug, Args)]
pub(super) struct Saved {
    /// The model file to read
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
    #[command(flatten)]
    pub machine: Machine,
}

/// A saved model, and data for it.
#[derive(Debug, Args)]
pub(super) struct Applied {
    /// The data
    pub data: PathBuf,
    #[command(flatten)]
    pub saved: Saved,
    /// Say how this table is written: header, separator, decimal, date_order, sheet or missing
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Debug, Args)]
pub(super) struct Predict {
    #[command(flatten)]
    pub applied: Applied,
    /// The CSV file to write [default: standard output]
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(super) struct Evaluate {
    #[command(flatten)]
    pub applied: Applied,
    /// The folder for the results and the report [default: runs/evaluate-<digest of model and data>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(super) struct Export {
    #[command(flatten)]
    pub saved: Saved,
    /// The ONNX file to write
    #[arg(long, value_name = "FILE.onnx")]
    pub out: PathBuf,
}

#[derive(Debug, Args)]
pub(super) struct Explain {
    #[command(flatten)]
    pub applied: Applied,
    /// The row of data, from 1
    #[arg(long, value_name = "N", default_value = "1")]
    pub row: NonZeroUsize,
}
