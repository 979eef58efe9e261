//! The format: a safetensors file whose metadata holds `format`, a `checksum` and a JSON description, under
//! `temper_model` for images and `temper_table_model` for tables. The weights are `network/PATH`, those
//! of an ensemble's further members `network2/PATH` and so on, and the partners of test-time mixing
//! `mixing/pool`. A network from an ONNX file is that file's bytes, as `onnx/file`, and so is a backbone with its head.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use star_ensemble::{Blend, Ensemble, Member};
use temper_data::photos::{Framing, Levels};
use temper_graph::OnnxModel;
use temper_train::{Archive, ArchiveError};

use crate::error::check_fit;
use crate::{Architecture, Error, ImageInput, Model, Network, OnnxClassifier, Result};

const FORMAT: u32 = 2;
const ONNX_FILE: &str = "onnx/file";

/// What a model takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Images,
    Tables,
}

impl Kind {
    fn note(self) -> &'static str {
        if self == Self::Images { "temper_model" } else { "temper_table_model" }
    }

    fn of(archive: &Archive) -> Option<Self> {
        [Self::Images, Self::Tables].into_iter().find(|kind| archive.has_note(kind.note()))
    }

    /// An archive of this kind.
    pub fn write(self, description: &impl Serialize, networks: &[impl Module]) -> Archive {
        let mut archive = Archive::default();
        archive.put_note("format", FORMAT);
        archive
            .put_note(self.note(), serde_json::to_string(description).expect("a description is plain data"));
        networks.iter().enumerate().for_each(|(index, network)| archive.put_module(&group(index), network));
        archive
    }

    /// A file of this kind, and its description.
    pub fn read<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<(Archive, T)> {
        let archive = Archive::from_bytes(bytes)?;
        match Self::of(&archive) {
            Some(kind) if kind == self => match archive.note::<u32>("format")? {
                1..=FORMAT => Ok(()),
                format => Err(ArchiveError(format!(
                    "it has format {format}, and this version of Temper reads formats 1 to {FORMAT}"
                ))),
            },
            Some(Self::Images) => Err(ArchiveError("it is a model for images, not for tables".into())),
            Some(Self::Tables) => Err(ArchiveError("it is a model for tables, not for images".into())),
            None => Err(ArchiveError("it holds tensors, but Temper did not save it as a model".into())),
        }?;
        let description = serde_json::from_str(&archive.note::<String>(self.note())?)
            .map_err(|cause| ArchiveError(format!("its description cannot be read ({cause})")))?;
        Ok((archive, description))
    }

    /// A SHA-256 of the description and of every tensor.
    fn checksum(self, archive: &Archive) -> String {
        let shapes = String::from_iter(
            archive.tensors().map(|(name, data)| format!("{name} {:?}\n", data.shape().as_slice())),
        );
        let description = archive.note::<String>(self.note()).unwrap_or_default();
        let values = archive.tensors().map(|(_, data)| data.as_bytes());
        temper_data::sha256([description.as_bytes(), shapes.as_bytes()].into_iter().chain(values))
    }

    /// The bytes of a complete `archive`.
    pub fn seal(self, mut archive: Archive) -> Vec<u8> {
        archive.put_note("checksum", self.checksum(&archive));
        archive.to_bytes()
    }

    /// Refuses damaged weights. Format 1 has no checksum, so only values that no training leaves show damage.
    pub fn verify(self, archive: &Archive) -> Result<()> {
        const LARGEST: f64 = 1e30;
        let is_sound = |value: f64| value.abs() < LARGEST;
        let mut floats = archive.tensors().filter(|(_, data)| data.dtype().is_float());
        if let Some((name, _)) = floats.find(|(_, data)| !data.iter::<f64>().all(is_sound)) {
            return Err(ArchiveError(format!(
                "it is damaged: `{name}` has weights that are not finite, or enormous"
            ))
            .into());
        }
        let is_sealed = archive.has_note("checksum") || archive.note::<u32>("format")? > 1;
        if is_sealed && archive.note::<String>("checksum")? != self.checksum(archive) {
            return Err(ArchiveError("it is damaged: its contents do not match their checksum".into()).into());
        }
        Ok(())
    }
}

/// Whether `bytes` are a model file, of any kind and format.
pub fn is_model_file(bytes: &[u8]) -> bool {
    Archive::notes_of(bytes).is_ok_and(|archive| Kind::of(&archive).is_some())
}

/// Whether `bytes` are the model file of a table, of any format.
pub fn is_table_model_file(bytes: &[u8]) -> bool {
    Archive::notes_of(bytes).is_ok_and(|archive| Kind::of(&archive) == Some(Kind::Tables))
}

pub(crate) fn group(member: usize) -> String {
    if member == 0 { "network".into() } else { format!("network{}", member + 1) }
}

/// The first network in `archive`, which is like `like`.
pub(crate) fn network<M: Module>(archive: &Archive, like: &M) -> Result<M> {
    Ok(archive.module_like(&group(0), like)?)
}

/// How an ensemble's networks are joined.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Joining {
    pub weights: Vec<f32>,
    pub blend: Blend,
}

impl Joining {
    pub fn take_apart<M: Clone + 'static, const D: usize>(ensemble: &Ensemble<D>) -> Result<(Vec<M>, Self)> {
        let networks: Option<_> = ensemble.members().iter().map(|member| member.module().cloned()).collect();
        let networks =
            networks.ok_or_else(|| Error::Mismatch("a member is not of the model's architecture".into()))?;
        Ok((networks, Self { weights: ensemble.weights().to_vec(), blend: ensemble.blend() }))
    }

    /// The ensemble in `archive`, whose members are like `like`.
    pub fn load<M: Module + Sync + 'static, const D: usize>(
        self,
        archive: &Archive,
        like: &M,
        forward: fn(&M, Tensor<D>) -> Tensor<2>,
    ) -> Result<Ensemble<D>> {
        let member = |index| Ok(Member::new(&archive.module_like(&group(index), like)?, forward));
        Ok(Ensemble::new(
            (0..self.weights.len()).map(member).collect::<Result<_>>()?,
            self.weights,
            self.blend,
        )?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    architecture: Architecture,
    input: ImageInput,
    classes: Vec<String>,
    mixing: Option<Mixing>,
    ensemble: Option<Joining>,
    #[serde(default)]
    levels: Option<Levels>,
    #[serde(default)]
    framing: Option<Framing>,
    #[serde(default)]
    class_shares: Option<Vec<f64>>,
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
        let Self { architecture, networks, joining, input, classes, mixing, levels, framing, class_shares } =
            self.clone();
        let settings =
            mixing.as_ref().map(|(lambda, pool)| Mixing { lambda: *lambda, draws: pool.dims()[0] });
        let description = Description {
            architecture,
            input,
            classes,
            mixing: settings,
            ensemble: joining,
            levels,
            framing,
            class_shares,
        };
        let mut archive = Kind::Images.write(&description, &networks);
        mixing.iter().for_each(|(_, pool)| archive.put_tensor("mixing/pool", pool));
        if let [Network::Onnx(network)] = &networks[..] {
            archive.put_bytes(ONNX_FILE, network.file.to_bytes());
        }
        Kind::Images.seal(archive)
    }

    /// Loads a model file, saved on any backend, onto `device`.
    ///
    /// # Errors
    /// If the file is truncated, damaged, of a newer format or of another kind.
    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        let (
            archive,
            Description { architecture, input, classes, mixing, ensemble, levels, framing, class_shares },
        ) = Kind::Images.read(bytes)?;
        let like = match architecture {
            Architecture::Onnx(shape) => {
                let file = OnnxModel::from_bytes(archive.bytes(ONNX_FILE)?)?;
                let mut model = OnnxClassifier::new(file)?.model(shape.image)?;
                check_fit(
                    model.architecture == architecture,
                    "its ONNX network is not the one that it describes",
                )?;
                model.networks.swap_remove(0)
            }
            _ => architecture.init(device)?,
        };
        let model = match ensemble {
            Some(joining) => Self::of_ensemble(
                architecture,
                &joining.load(&archive, &like, Network::forward)?,
                input,
                classes,
            ),
            None => Self::new(architecture, &network(&archive, &like)?, input, classes),
        }?;
        let model = Self { levels, framing, class_shares, ..model };
        Kind::Images.verify(&archive)?;
        let Some(Mixing { lambda, draws }) = mixing else { return Ok(model) };
        let pool = archive.data("mixing/pool", &[&[draws], &model.input.shape[..]].concat())?;
        model.with_test_time_mixing(lambda, Tensor::from_data(pool, device))
    }
}
