//! Any model file as an ONNX file.

use std::path::Path;

use temper_models::is_table_model_file;

use crate::error::AtPath;
use crate::{Device, ImageModel, Output, Result, TableModel};

/// Writes the model in the file `model`, of a table or of images, to the ONNX file `out`. See
/// [`TableModel::to_onnx`] and [`ImageModel::to_onnx`].
///
/// # Errors
/// If the model cannot be loaded, or `out` cannot be written or holds something other than an earlier export.
pub fn export(model: impl AsRef<Path>, out: impl AsRef<Path>, device: &Device) -> Result<()> {
    let path = model.as_ref();
    let bytes = std::fs::read(path).at(path)?;
    let onnx = if is_table_model_file(&bytes) {
        TableModel::from_bytes(&bytes, device).and_then(|model| model.to_onnx())
    } else {
        ImageModel::from_bytes(&bytes, device).and_then(|model| model.to_onnx())
    };
    let onnx = onnx.at(path)?;
    let objection = |old: &Path| {
        let is_ours = temper_graph::is_written_here(std::fs::read(old)?);
        Ok((!is_ours).then_some("it holds something other than an earlier export, so it is not replaced"))
    };
    Output::open(out.as_ref(), objection)?.finish_with(&onnx)
}
