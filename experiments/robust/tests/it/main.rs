//! `temper-robust` as a user runs it.

mod certify;
mod fit;
mod onnx;
mod program;
mod table;
mod weights;
