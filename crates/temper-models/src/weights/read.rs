//! The tensors in a safetensors file, or in one of `torch.save`.

use std::collections::BTreeMap;

use burn::tensor::{DType, TensorData};
use pytorch_reader::PytorchReader;
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result};

/// Tensors by PyTorch's names.
pub(crate) type Tensors = BTreeMap<String, Stored>;

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub shape: Vec<usize>,
    /// Its values as `f32`, unless they are whole numbers or truth values.
    pub floats: Option<TensorData>,
}

impl Stored {
    fn of_floats(bytes: Vec<u8>, shape: Vec<usize>, dtype: DType) -> Self {
        Self { floats: Some(TensorData::from_bytes_vec(bytes, shape.clone(), dtype).convert::<f32>()), shape }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

pub(crate) fn read(bytes: &[u8]) -> Result<Tensors> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::Weights(format!(
            "it is truncated, or neither safetensors nor a state dict of PyTorch's ({cause})"
        ))
    };
    let mut tensors = Tensors::new();
    // A safetensors file starts with the length of a JSON object.
    if bytes.get(8) == Some(&b'{') {
        for (name, view) in SafeTensors::deserialize(bytes).map_err(|cause| unreadable(&cause))?.tensors() {
            let dtype = match view.dtype() {
                Dtype::F64 => DType::F64,
                Dtype::F32 => DType::F32,
                Dtype::F16 => DType::F16,
                Dtype::BF16 => DType::BF16,
                _ => {
                    tensors.insert(name, Stored { shape: view.shape().to_vec(), floats: None });
                    continue;
                }
            };
            tensors.insert(name, Stored::of_floats(view.data().to_vec(), view.shape().to_vec(), dtype));
        }
        return Ok(tensors);
    }
    // The reader finds the parts of a zip file only by its path.
    let file = tempfile::NamedTempFile::new()
        .and_then(|file| std::fs::write(&file, bytes).map(|()| file))
        .map_err(|cause| unreadable(&cause))?;
    for (name, tensor) in PytorchReader::new(&file).map_err(|cause| unreadable(&cause))?.into_tensors() {
        let dtype = match tensor.dtype() {
            pytorch_reader::DType::F64 => DType::F64,
            pytorch_reader::DType::F32 => DType::F32,
            pytorch_reader::DType::F16 => DType::F16,
            pytorch_reader::DType::BF16 => DType::BF16,
            _ => {
                tensors.insert(name, Stored { shape: tensor.shape().to_vec(), floats: None });
                continue;
            }
        };
        let bytes = tensor.read().map_err(|cause| unreadable(&cause))?;
        tensors.insert(name, Stored::of_floats(bytes, tensor.shape().to_vec(), dtype));
    }
    Ok(tensors)
}
