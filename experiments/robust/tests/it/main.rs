//! `temper-robust` as a user runs it.

mod onnx;
mod program;
mod weights;
