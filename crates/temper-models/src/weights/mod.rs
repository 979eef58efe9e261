//! Weights that PyTorch saved, as a safetensors file or by `torch.save`.

mod names;
mod read;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use burn::tensor::{Device, Tensor};
use read::Stored;
pub(crate) use read::{Tensors, read};
use temper_train::Archive;

use crate::{Architecture, Error, Network, Result};

/// What a file subtracts from images of values from 0 to 1, and divides them by: one value, or one per channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalization {
    /// What is subtracted.
    pub mean: Vec<f32>,
    /// What is then divided by.
    pub deviation: Vec<f32>,
}

/// One network's tensors in a file of PyTorch's. They have PyTorch's layout and these names, behind any
/// common prefix such as `module.`:
///
/// | Architecture | Layers |
/// | --- | --- |
/// | small CNN | `conv1`, `conv2`, `fc1`, `fc2` |
/// | LeNet | `conv1`, `conv2`, `fc1`, `fc2`, `fc3` |
/// | WideResNet | `conv1`; `blockG.layer.B.` with `bn1`, `conv1`, `bn2`, `conv2`, `convShortcut`; `bn1`, `fc` |
///
/// No code in the file is run.
#[derive(Clone, Debug)]
pub struct PytorchWeights {
    tensors: Tensors,
    /// The names of a network's tensors.
    names: HashSet<String>,
    /// The prefixes behind which most of them are found, the chosen one first.
    prefixes: Vec<String>,
    /// The name of the last layer's weight.
    head: &'static str,
}

impl PytorchWeights {
    /// Reads `bytes`, and finds the networks with the layers of `like`, whatever their sizes.
    ///
    /// # Errors
    /// If the file cannot be read, or the architecture has no PyTorch layout.
    pub fn read(bytes: &[u8], like: &Architecture, device: &Device) -> Result<Self> {
        let names =
            HashSet::from_iter(like.pytorch_layout(&like.init(device)?)?.into_iter().map(|slot| slot.name));
        let tensors = read(bytes)?;
        let mut votes = BTreeMap::from([("", 0)]);
        for (key, _) in tensors.iter().filter(|(_, tensor)| tensor.floats.is_some()) {
            let starts = [0].into_iter().chain(key.match_indices('.').map(|(dot, _)| dot + 1));
            starts
                .filter(|start| names.contains(&key[*start..]))
                .for_each(|start| *votes.entry(&key[..start]).or_default() += 1);
        }
        let most = votes.values().copied().max();
        let mut prefixes = Vec::from_iter(
            votes.iter().filter(|(_, votes)| Some(**votes) == most).map(|(prefix, _)| (*prefix).to_owned()),
        );
        prefixes.sort_by_key(|prefix| (prefix.len(), Reverse(prefix.clone())));
        prefixes.truncate(if most == Some(names.len()) { usize::MAX } else { 1 });
        let head = match like {
            Architecture::SmallCnn(_) => "fc2.weight",
            Architecture::LeNet(_) => "fc3.weight",
            _ => "fc.weight",
        };
        Ok(Self { tensors, names, prefixes, head })
    }

    /// Chooses the network behind `prefix`, such as `ema`. An empty one takes the only network, or the one
    /// without a prefix if it is `"."`.
    ///
    /// # Errors
    /// If there is no such network, or there are several and `prefix` is empty.
    pub fn choose(mut self, prefix: &str) -> Result<Self> {
        let wanted = format!("{}.", prefix.trim_end_matches('.'));
        let is_exact = |place: &usize| format!("{}.", self.prefixes[*place].trim_end_matches('.')) == wanted;
        let starts = |place: &usize| prefix.is_empty() || self.prefixes[*place].starts_with(&wanted);
        let places = 0..self.prefixes.len();
        let exact = places.clone().find(is_exact).filter(|_| !prefix.is_empty());
        if let [place] = exact.map_or_else(|| places.filter(starts).collect(), |place| vec![place])[..] {
            self.prefixes.swap(0, place);
            return Ok(self);
        }
        let shown = |prefix: &String| format!("`{}`", prefix.strip_suffix('.').unwrap_or("."));
        let all = Vec::from_iter(self.prefixes.iter().map(shown)).join(" and ");
        Err(Error::Weights(format!("its networks are behind {all}; set the key `prefix` to the one to use")))
    }

    fn tensor(&self, name: &str) -> Result<&Stored> {
        let found =
            self.tensors.get(&format!("{}{name}", self.prefixes[0])).filter(|tensor| tensor.floats.is_some());
        found.ok_or_else(|| Error::Weights(format!("the tensor `{name}` is missing")))
    }

    /// The number of channels that the first layer takes.
    ///
    /// # Errors
    /// If its weight is missing.
    pub fn channels(&self) -> Result<usize> {
        Ok(self.tensor("conv1.weight")?.shape.get(1).copied().unwrap_or(0))
    }

    /// The number of logits that the last layer gives.
    ///
    /// # Errors
    /// If its weight is missing.
    pub fn outputs(&self) -> Result<usize> {
        Ok(self.tensor(self.head)?.shape.first().copied().unwrap_or(0))
    }

    /// Accounts for the tensors outside the network, and returns the normalisation among them. Batch norm's
    /// counters, a training's state and records, TRADES' `sub_block1` and the other networks are unused.
    ///
    /// # Errors
    /// If any other tensor is left, since the network without it would be another one.
    pub fn normalization(&self) -> Result<Option<Normalization>> {
        let channels = self.channels()?;
        let shared = |name: &str, prefix: &str| {
            name.split('.').zip(prefix.split('.')).take_while(|(a, b)| a == b).count()
        };
        let mut parts = [None, None];
        for (name, tensor) in &self.tensors {
            let is_in =
                |prefix: &String| name.strip_prefix(prefix).is_some_and(|name| self.names.contains(name));
            let is_of_another =
                self.prefixes.iter().any(|prefix| shared(name, prefix) > shared(name, &self.prefixes[0]));
            let own_name = name.strip_prefix(&self.prefixes[0]).unwrap_or(name);
            if self.prefixes.iter().any(is_in) || is_of_another {
                continue;
            }
            let part = names::normalization_part(name).filter(|_| [1, channels].contains(&tensor.len()));
            match (part, &tensor.floats) {
                _ if names::is_unused(own_name, tensor.len()) => {}
                (Some(part), Some(floats)) if parts[part].is_none() => {
                    parts[part] = Some(Vec::from_iter(floats.iter::<f32>()))
                }
                _ => return Err(Error::Weights(format!("the tensor `{name}` has no place in the network"))),
            }
        }
        // A mean above 1 is in grey levels.
        let unit = if parts[0].iter().flatten().any(|mean| *mean > 1.0) { 255.0 } else { 1.0 };
        let scaled = |values: Vec<f32>| values.into_iter().map(|value| value / unit).collect();
        Ok(match parts {
            [None, None] => None,
            [mean, deviation] => Some(Normalization {
                mean: scaled(mean.unwrap_or(vec![0.0])),
                deviation: scaled(deviation.unwrap_or(vec![1.0])),
            }),
        })
    }

    /// The network of `architecture` with these weights. Its inputs are [normalised](Self::normalization).
    ///
    /// # Errors
    /// If a tensor is missing, of another shape, or not finite. The error names it.
    pub fn network(&self, architecture: &Architecture, device: &Device) -> Result<Network> {
        let like = architecture.init(device)?;
        let mut loaded = Archive::default();
        for Slot { path, name, mut shape } in architecture.pytorch_layout(&like)? {
            let Stored { shape: found, floats } = self.tensor(&name)?;
            // PyTorch stores a linear layer's weight transposed.
            let is_linear = shape.len() == 2;
            shape[..if is_linear { 2 } else { 0 }].reverse();
            if *found != shape {
                return Err(Error::Weights(format!(
                    "the tensor `{name}` has shape {found:?}, but {shape:?} is needed"
                )));
            }
            let floats = floats.clone().filter(|floats| floats.iter::<f32>().all(f32::is_finite));
            let floats =
                floats.ok_or_else(|| Error::Weights(format!("the tensor `{name}` is not finite")))?;
            loaded.put_data(
                path,
                if is_linear {
                    Tensor::<2>::from_data(floats, device).transpose().into_data()
                } else {
                    floats
                },
            );
        }
        Ok(loaded.module_like("network", &like)?)
    }
}

/// A tensor of a network.
struct Slot {
    /// In an archive.
    path: String,
    /// In PyTorch.
    name: String,
    shape: Vec<usize>,
}

impl Architecture {
    /// The network with the [`PytorchWeights`] in `bytes`.
    ///
    /// # Errors
    /// If the file cannot be read, holds several networks or a normalisation, or a tensor is missing, left
    /// over or of another shape. The error names it.
    pub fn load_pytorch(&self, bytes: &[u8], device: &Device) -> Result<Network> {
        let weights = PytorchWeights::read(bytes, self, device)?.choose("")?;
        let network = weights.network(self, device)?;
        match weights.normalization()? {
            None => Ok(network),
            Some(_) => Err(Error::Weights(
                "it holds a normalisation of the input, which `PytorchWeights` gives".into(),
            )),
        }
    }

    fn pytorch_layout(&self, network: &Network) -> Result<Vec<Slot>> {
        let mut archive = Archive::default();
        archive.put_module("network", network);
        let slots = archive.tensors().map(|(path, data)| {
            let name = self.pytorch_name(path.split_once('.').map_or(path, |(_, path)| path))?;
            Some(Slot { path: path.to_owned(), name, shape: data.shape().to_vec() })
        });
        slots
            .collect::<Option<_>>()
            .ok_or_else(|| Error::Weights("this architecture has no PyTorch layout".into()))
    }
}
