//! A model's folder as Hugging Face's libraries save it.

use std::path::Path;

use burn::tensor::{Device, TensorData};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use temper_data::photos::{Framing, Margin};

use super::{Backbone, Preprocessing, ResNet, dinov2};
use crate::weights::{Tensors, read};
use crate::{Error, ImageInput, Result};

pub(super) const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub(super) const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const RESNETS: [&str; 7] =
    ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "wide_resnet50_2", "wide_resnet101_2"];

/// What tells the two libraries' `config.json` apart.
#[derive(Deserialize)]
struct Kind {
    model_type: Option<String>,
    architecture: Option<String>,
}

#[derive(Deserialize)]
struct TimmConfig {
    pretrained_cfg: TimmPreprocessing,
}

#[derive(Deserialize)]
struct TimmPreprocessing {
    input_size: [usize; 3],
    crop_pct: f64,
    mean: Vec<f32>,
    std: Vec<f32>,
}

/// `preprocessor_config.json`.
#[derive(Deserialize)]
struct Processor {
    size: Edge,
    crop_size: Crop,
    image_mean: Vec<f32>,
    image_std: Vec<f32>,
}

#[derive(Deserialize)]
struct Edge {
    shortest_edge: usize,
}

#[derive(Deserialize)]
struct Crop {
    height: usize,
}

pub(super) fn open(folder: &Path, side: Option<usize>, device: &Device) -> Result<Backbone> {
    let kind: Kind = json(folder, "config.json")?;
    match kind.model_type.or(kind.architecture).unwrap_or_default().as_str() {
        "dinov2" => {
            let config: dinov2::Config = json(folder, "config.json")?;
            let processor: Processor = json(folder, "preprocessor_config.json")?;
            let side = config.whole_patches(side.unwrap_or(processor.crop_size.height))?;
            let cover = side.saturating_mul(processor.size.shortest_edge) / processor.crop_size.height.max(1);
            let preprocessing = Preprocessing {
                input: ImageInput {
                    shape: [3, side, side],
                    mean: processor.image_mean,
                    deviation: processor.image_std,
                },
                framing: Framing { cover: [cover; 2], margin: Margin::Down },
                is_guessed: false,
            };
            let weights = Weights::read(folder, "dinov2.")?;
            Backbone::new(preprocessing, |writer, images| {
                dinov2::write(writer, images, side, &config, weights)
            })
        }
        name if RESNETS.contains(&name) => {
            let own = json::<TimmConfig>(folder, "config.json")?.pretrained_cfg;
            let side = side.unwrap_or(own.input_size[1]);
            let cover = (side as f64 / own.crop_pct.clamp(0.1, 1.0)) as usize;
            let preprocessing = Preprocessing {
                input: ImageInput { shape: [3, side, side], mean: own.mean, deviation: own.std },
                framing: Framing { cover: [cover; 2], margin: Margin::ToEven },
                is_guessed: false,
            };
            Backbone::of_resnet(preprocessing, ResNet::load(Weights::read(folder, "")?, device)?)
        }
        other => Err(Error::Weights(format!(
            "config.json describes `{other}`, which is neither DINOv2 nor one of timm's {}; export it to ONNX",
            RESNETS.join(", ")
        ))),
    }
}

fn contents(folder: &Path, name: &str) -> Result<Vec<u8>> {
    std::fs::read(folder.join(name)).map_err(|cause| Error::Weights(format!("{name}: {cause}")))
}

fn json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    serde_json::from_slice(&contents(folder, name)?)
        .map_err(|cause| Error::Weights(format!("{name}: {cause}")))
}

/// The tensors that no layer has taken yet.
pub(super) struct Weights(Tensors);

impl Weights {
    /// A classifier has its backbone behind `prefix`.
    fn read(folder: &Path, prefix: &str) -> Result<Self> {
        let tensors = read(&contents(folder, "model.safetensors")?)?.into_iter();
        Ok(Self(tensors.map(|(name, tensor)| (name.trim_start_matches(prefix).to_owned(), tensor)).collect()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The floats called `name`, which must have `rank` axes.
    pub fn take(&mut self, name: &str, rank: usize) -> Result<TensorData> {
        let found = self.0.remove(name).filter(|tensor| tensor.shape.len() == rank && tensor.len() > 0);
        let problem = || Error::Weights(format!("the tensor `{name}` is missing, or has another shape"));
        found.and_then(|tensor| tensor.floats).ok_or_else(problem)
    }

    /// Refuses a tensor that is left, unless it `is_spare`. It would belong to a layer that is not run.
    pub fn finish(self, is_spare: fn(&str) -> bool) -> Result<()> {
        match self.0.keys().find(|name| !is_spare(name)) {
            Some(name) => {
                Err(Error::Weights(format!("the tensor `{name}` belongs to no layer that is known")))
            }
            None => Ok(()),
        }
    }
}
