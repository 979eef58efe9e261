//! `temper-robust` as a user runs it.

mod program;
mod weights;
