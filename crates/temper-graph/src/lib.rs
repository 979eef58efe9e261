#![doc = include_str!("../README.md")]

mod builder;
mod cpu;
mod error;
mod graph;
mod onnx;
mod portable;
pub mod program;

pub use error::{Error, Result};
pub use graph::Graph;
pub use onnx::{Attribute, Element, OnnxModel, OnnxWriter, Wire, is_written_here};
pub use temper_kernels::trim_buffers;
