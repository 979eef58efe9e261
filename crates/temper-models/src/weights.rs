//! Weights that PyTorch saved, as a safetensors file or by `torch.save`.

use std::collections::BTreeMap;

use burn::tensor::{DType, Device, Tensor, TensorData};
use pytorch_reader::PytorchReader;
use safetensors::{Dtype, SafeTensors};
use temper_train::Archive;

use crate::{Architecture, Error, Network, Result};

/// Float tensors by PyTorch's names.
type Tensors = BTreeMap<String, TensorData>;

impl Architecture {
    /// The network with the weights in `bytes`, which have PyTorch's layout and these names, behind any
    /// common prefix such as `module.`:
    ///
    /// | Architecture | Layers |
    /// | --- | --- |
    /// | small CNN | `conv1`, `conv2`, `fc1`, `fc2` |
    /// | LeNet | `conv1`, `conv2`, `fc1`, `fc2`, `fc3` |
    /// | WideResNet | `conv1`; `blockG.layer.B.` with `bn1`, `conv1`, `bn2`, `conv2`, `convShortcut`; `bn1`, `fc` |
    ///
    /// No code in the file is run.
    ///
    /// # Errors
    /// If the file cannot be read, or a tensor is missing, left over or of another shape. The error names it.
    pub fn load_pytorch(&self, bytes: &[u8], device: &Device) -> Result<Network> {
        let (like, mut wanted) = (self.init(device)?, Archive::default());
        wanted.put_module("network", &like);
        let name_of = |path: &str| self.pytorch_name(path.split_once('.').map_or(path, |(_, path)| path));
        let names = wanted.tensors().map(|(path, _)| name_of(path)).collect::<Option<Vec<_>>>();
        let names = names.ok_or_else(|| Error::Weights("this architecture has no PyTorch layout".into()))?;
        let mut tensors = without_prefix(read(bytes)?, &names);

        let mut loaded = Archive::default();
        for ((path, like), name) in wanted.tensors().zip(&names) {
            let found = tensors
                .remove(name)
                .ok_or_else(|| Error::Weights(format!("the tensor `{name}` is missing")))?;
            // PyTorch stores a linear layer's weight transposed.
            let (is_linear, mut needed) = (like.shape().len() == 2, like.shape().to_vec());
            needed[..if is_linear { 2 } else { 0 }].reverse();
            if found.shape().as_slice() != needed {
                return Err(Error::Weights(format!(
                    "the tensor `{name}` has shape {:?}, but {needed:?} is needed",
                    found.shape().as_slice()
                )));
            }
            let found = found.convert::<f32>();
            loaded.put_data(
                path,
                if is_linear { Tensor::<2>::from_data(found, device).transpose().into_data() } else { found },
            );
        }
        match tensors.keys().next() {
            Some(name) => Err(Error::Weights(format!("the tensor `{name}` has no place in the network"))),
            None => Ok(loaded.module_like("network", &like)?),
        }
    }

    /// What PyTorch calls the tensor at `path`.
    fn pytorch_name(&self, path: &str) -> Option<String> {
        let (layer, tensor) = path.rsplit_once('.')?;
        let tensor = match tensor {
            "gamma" => "weight",
            "beta" => "bias",
            other => other,
        };
        let layer = match (self, &Vec::from_iter(layer.split('.'))[..]) {
            (Self::SmallCnn(_), _) => layer.to_owned(),
            (Self::LeNet(_), [kind, index]) => format!(
                "{}{}",
                if *kind == "convs" { "conv" } else { "fc" },
                index.parse::<usize>().ok()? + 1
            ),
            (Self::LeNet(_), _) => "fc3".into(),
            (Self::WideResNet(config), ["blocks", index, part]) => {
                let (index, blocks) = (index.parse::<usize>().ok()?, config.depth / 6);
                format!(
                    "block{}.layer.{}.{}",
                    index / blocks + 1,
                    index % blocks,
                    part.replace("norm", "bn").replace("shortcut", "convShortcut")
                )
            }
            (Self::WideResNet(_), _) => {
                layer.replace("stem", "conv1").replace("norm", "bn1").replace("head", "fc")
            }
            (Self::Mlp(_) | Self::TNet(_), _) => return None,
        };
        Some(format!("{layer}.{tensor}"))
    }
}

/// The tensors behind the prefix that most of `names` are found behind. The others, such as an optimiser's, are dropped.
fn without_prefix(tensors: Tensors, names: &[String]) -> Tensors {
    let mut votes = BTreeMap::from([("", 0)]);
    for key in tensors.keys() {
        let prefixes = names.iter().filter_map(|name| key.strip_suffix(name.as_str()));
        prefixes
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))
            .for_each(|prefix| *votes.entry(prefix).or_default() += 1);
    }
    let best = votes.into_iter().max_by_key(|(prefix, votes)| (*votes, std::cmp::Reverse(prefix.len())));
    let prefix = best.map_or("", |(prefix, _)| prefix).to_owned();
    tensors
        .into_iter()
        .filter_map(|(key, data)| Some((key.strip_prefix(&prefix)?.to_owned(), data)))
        .collect()
}

/// Whole numbers, such as batch norm's count of batches, are left out.
fn read(bytes: &[u8]) -> Result<Tensors> {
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
                _ => continue,
            };
            tensors
                .insert(name, TensorData::from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype));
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
            _ => continue,
        };
        tensors.insert(
            name,
            TensorData::from_bytes_vec(
                tensor.read().map_err(|cause| unreadable(&cause))?,
                tensor.shape().to_vec(),
                dtype,
            ),
        );
    }
    Ok(tensors)
}
