//! The format: a safetensors file whose metadata holds `format` and, under `temper_model`, a JSON
//! description. The weights are `network/PATH`, and the partners of test-time mixing `mixing/pool`.

use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use temper_train::{Archive, ArchiveError};

use crate::{Architecture, ImageInput, Model, Result};

const FORMAT: u32 = 1;
const DESCRIPTION: &str = "temper_model";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    architecture: Architecture,
    input: ImageInput,
    classes: Vec<String>,
    mixing: Option<Mixing>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mixing {
    lambda: f64,
    draws: usize,
}

impl Model {
    /// The model file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut archive, Self { architecture, network, input, classes, mixing }) =
            (Archive::default(), self.clone());
        archive.put_module("network", &network);
        let mixing = mixing.map(|(lambda, pool)| {
            archive.put_tensor("mixing/pool", &pool);
            Mixing { lambda, draws: pool.dims()[0] }
        });
        let description = Description { architecture, input, classes, mixing };
        archive.put_note("format", FORMAT);
        archive
            .put_note(DESCRIPTION, serde_json::to_string(&description).expect("a description is plain data"));
        archive.to_bytes()
    }

    /// Whether `bytes` are a model file, of any format.
    pub fn is_model_file(bytes: &[u8]) -> bool {
        Archive::from_bytes(bytes).is_ok_and(|archive| archive.has_note(DESCRIPTION))
    }

    /// Loads a model file, saved on any backend, onto `device`.
    ///
    /// # Errors
    /// If the file is truncated, damaged, of a newer format or of another kind.
    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        let archive = Archive::from_bytes(bytes)?;
        let description: String = archive
            .note(DESCRIPTION)
            .map_err(|_| ArchiveError("it holds tensors, but Temper did not save it as a model".into()))?;
        archive.expect_format(FORMAT)?;
        let description = serde_json::from_str(&description)
            .map_err(|cause| ArchiveError(format!("its description cannot be read ({cause})")))?;
        let Description { architecture, input, classes, mixing } = description;

        let network = archive.module_like("network", &architecture.init(device)?)?;
        let model = Self::new(architecture, &network, input, classes)?;
        let Some(Mixing { lambda, draws }) = mixing else { return Ok(model) };
        let pool = archive.data("mixing/pool", &[&[draws], &model.input.shape[..]].concat())?;
        model.with_test_time_mixing(lambda, Tensor::from_data(pool, device))
    }
}
