//! What Temper's CPU kernels share.
//!
//! An operation has a portable form in plain Burn calls. A hot one also implements [`Kernel`] on
//! plain slices, and runs that way when [`on_host`] holds for its inputs: `f32` tensors of the
//! flex or ndarray backend.
//!
//! | Need | Here |
//! | --- | --- |
//! | join Burn's autodiff graph | [`Kernel`], [`apply`] |
//! | read a tensor in place, make one without a copy | [`HostTensor`], [`Buffer`] |
//! | vector instructions chosen at run time | [`simd`] |
//! | functions that vectorise in plain loops | [`math`] |
//! | threads with a hand-off of about a microsecond | [`threads`] |
//! | matrix products | [`gemm`] and [`product`] on slices, [`matmul()`] on tensors |
//!
//! [`Parameter`] and [`Outputs`] are here too, because this is the one crate below all the libraries.
#![allow(unsafe_code, reason = "this crate is the kernels' foundation")]

mod buffer;
pub mod gemm;
mod host;
mod kernel;
pub mod math;
mod matmul;
mod outputs;
mod parameter;
mod reduce;
pub mod simd;
pub mod threads;
pub mod tile;

pub use buffer::{Buffer, scaled, trim_buffers, with_scratch};
pub use host::{HostTensor, is_cpu, largest_buffer, on_host, portably};
pub use kernel::{Input, Kernel, MAX_INPUTS, apply};
pub use matmul::{Operand, matmul, product};
pub use outputs::{ForwardError, Outputs, class_logits};
pub use parameter::{Parameter, require, require_positive};
pub use reduce::{all_within, sum_of_squares};
