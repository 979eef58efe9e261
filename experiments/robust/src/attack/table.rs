//! Loading a model of a table, and its rows.

use std::path::Path;

use temper::audit::{OnnxTable, TableSubject};
use temper::{Device, TableModel};
use temper_data::sha256;
use temper_lab::{Failure, Invalid, Loaded};

use super::Config;
use super::data::{in_file, located};

/// `bytes` are a model file's. Without them, the model is an ONNX file.
pub(super) fn load(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
    bytes: Option<Vec<u8>>,
) -> Result<Loaded<TableSubject>, Failure> {
    let path = path.ok_or("a model of a table is attacked on labelled rows; give them with --data")?;
    Invalid::unless(!config.smallest, "smallest", "is for images")?;
    let audit = config.audit();
    let (subject, bytes) = match bytes {
        Some(bytes) => {
            config.check_set_up_is_unset()?;
            let model = TableModel::from_bytes(&bytes, device).map_err(|cause| in_file(config, cause))?;
            (TableSubject::new(&model, model.read(path, &config.table.options)?, &audit)?, bytes)
        }
        None => {
            let onnx = OnnxTable::read(&config.model, device)?;
            let subject = onnx.subject(path, &config.table, &config.set_up(), &audit);
            (subject.map_err(|error| located(config, error))?, onnx.file().to_bytes())
        }
    };
    let problem = "is an accuracy, which a regression does not have";
    Invalid::unless(config.fail_below == 0.0 || !subject.classes().is_empty(), "fail_below", problem)?;
    let census = format!("{} of {} labelled rows", subject.truths().len(), subject.labelled());
    Ok(Loaded {
        source: format!("{} ({census}), and the model {}", path.display(), config.model),
        digest: sha256([subject.table().digest().as_bytes(), &bytes]),
        data: subject,
    })
}
