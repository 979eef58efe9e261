//! The command `export`.

use super::ToolContext;
use super::arguments::Export;
use crate::{Result, console};

pub(super) fn run(Export { saved, out }: &Export) -> Result<()> {
    temper::export(&saved.model, out, ToolContext::new(&saved.machine)?.device())?;
    console::note(format_args!("ONNX file: {}", out.display()));
    Ok(())
}
