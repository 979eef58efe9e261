//! Temper's commands on a user's own data, and what all of its programs share: backends, settings, the
//! console and reports. The work itself is [`temper`]'s.
//!
//! A program says which [`Commands`] it offers, and hands its command line to them.

pub mod atomic;
mod backend;
mod commands;
pub mod console;
mod error;
pub mod layers;
mod predictions;
pub mod report;
pub mod table;

pub use backend::{Backend, Machine, use_threads};
pub use commands::{Commands, FitRequest, Input, Tool, ToolContext};
pub use error::{AtPath, Error, Failure, Result, catching, conclude};
