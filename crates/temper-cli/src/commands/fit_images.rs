//! `temper`'s estimators for images as the command `fit`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use temper::hub::{BACKBONES, Published};
use temper::settings::{Auto, CountOr, Invalid, or_auto};
use temper::{CascadeParams, Collection, Fit, PretrainedParams, RobustParams, Split};

use super::{FitRequest, Input, Tool};
use crate::{Failure, console};

const IMAGES: &str = "a folder with one subfolder of images per class, CIFAR or IDX files, or an .npz file";
/// The `backbone` that means training from scratch.
const NONE: &str = "none";
const SCRATCH_SIDE: usize = 32;
const CHECKPOINT_SECONDS: u64 = 30;

/// The keys of a fit on a backbone, and of one from scratch.
#[derive(Debug, Serialize, Deserialize)]
pub struct OnPhotos {
    backbone: String,
    fine_tune: bool,
    image_size: CountOr<Auto>,
    #[serde(with = "or_auto")]
    mean: Option<Vec<f32>>,
    #[serde(with = "or_auto")]
    deviation: Option<Vec<f32>>,
    checkpoint_seconds: u64,
    #[serde(flatten)]
    cascade: CascadeParams,
}

impl Default for OnPhotos {
    fn default() -> Self {
        Self {
            backbone: BACKBONES[0].name.into(),
            fine_tune: false,
            image_size: CountOr::new(None),
            mean: None,
            deviation: None,
            checkpoint_seconds: CHECKPOINT_SECONDS,
            cascade: CascadeParams::default(),
        }
    }
}

impl Tool for PretrainedParams {
    const INPUT: Input = Input::Images;
    const DATA: &'static str = IMAGES;
    type FitConfig = OnPhotos;

    fn fit(config: &OnPhotos, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let of_scratch = [
            ("network", request.is_set("network")),
            ("stop_k", config.cascade.stop_k > 1),
            ("precision", config.cascade.precision != CascadeParams::default().precision),
        ];
        let is_none = config.backbone.eq_ignore_ascii_case(NONE);
        match of_scratch.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) if request.is_set("backbone") && !is_none => Err(Invalid {
                key,
                problem: "is for training from scratch, and cannot go with a `backbone`".into(),
            }
            .into()),
            None if !is_none => config.on_backbone(request),
            _ => config.without_backbone(request),
        }
    }
}

impl OnPhotos {
    fn on_backbone(&self, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let context = request.context;
        let cascade = &self.cascade;
        cascade.check_keys()?;
        let usual = PretrainedParams::new(PathBuf::new());
        let mut params = PretrainedParams {
            image_size: self.image_size.count(),
            mean: self.mean.clone(),
            deviation: self.deviation.clone(),
            fine_tune: self.fine_tune,
            start_k: cascade.start_k,
            mixing: cascade.mixing,
            flip: cascade.flip,
            validation_share: cascade.validation_share,
            steps: cascade.steps.count(),
            batch_size: if request.is_set("batch_size") { cascade.batch_size } else { usual.batch_size },
            learning_rate: if request.is_set("learning_rate") {
                cascade.learning_rate
            } else {
                usual.learning_rate
            },
            crop_padding: cascade.crop_padding,
            seed: request.seed,
            device: Some(context.device().clone()),
            checkpoints: request.checkpoints(self.checkpoint_seconds),
            ..usual
        };
        params.check()?;
        let data = Collection::open(request.data)?;
        params.backbone = self.backbone_path()?;
        context.note(format_args!("Data: {}", data.describe()));
        context.note(format_args!("Classes: {}", data.class_counts()));
        context.note(format_args!("Backbone: {}", self.backbone));
        let idle = ["steps", "batch_size", "learning_rate", "crop_padding"];
        for key in idle.into_iter().filter(|key| !self.fine_tune && request.is_set(key)) {
            context.note(format_args!(
                "`{key}` has an effect only with fine_tune = true, or with backbone = \"{NONE}\"."
            ));
        }
        Ok(params.fit(&data, |event| context.show(event))?.to_bytes())
    }

    fn backbone_path(&self) -> Result<PathBuf, Failure> {
        if Path::new(&self.backbone).exists() {
            return Ok(self.backbone.clone().into());
        }
        let published = Published::named(&self.backbone).ok_or_else(|| {
            let names = BACKBONES.map(|known| known.name).join(", ");
            let problem = format!("is no folder or ONNX file, nor one of {names} and {NONE}");
            Invalid { key: "backbone", problem }
        })?;
        let advised =
            |error| format!("{error}. With --set backbone={NONE}, a network is trained from scratch");
        Ok(published.fetch(console::download_progress()).map_err(advised)?)
    }

    fn without_backbone(&self, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let of_backbones = [
            ("fine_tune", self.fine_tune),
            ("mean", self.mean.is_some()),
            ("deviation", self.deviation.is_some()),
        ];
        for (key, is_set) in of_backbones {
            Invalid::unless(!is_set, key, "is for a `backbone`, and not for training from scratch")?;
        }
        let params = CascadeParams {
            seed: request.seed,
            device: Some(request.context.device().clone()),
            checkpoints: request.checkpoints(self.checkpoint_seconds),
            ..self.cascade.clone()
        };
        params.check()?;
        let data =
            read(request, self.image_size.count().unwrap_or(SCRATCH_SIDE), |data| params.check_data(data))?;
        let model = params.fit(&data, |event| request.context.show(event))?;
        if params.validation_share == 0.0 && data.test.is_empty() {
            let advice = "To measure the error on unseen ones, add --set validation_share=0.2";
            request.context.note(format_args!("All images were trained on. {advice}"));
        }
        Ok(model.to_bytes())
    }
}

/// Reads all images at `side × side`, and if they pass `check` tells the user what was understood.
fn read(
    request: &FitRequest<'_>,
    side: usize,
    check: impl Fn(&Split) -> Result<(), Invalid>,
) -> Result<Split, Failure> {
    Invalid::within("image_size", side, 4..=512)?;
    let photos = temper::read_images(request.data, side)?;
    check(&photos.split)?;
    request.context.note(format_args!("Data: {}", photos.describe()));
    request.context.note(format_args!("Classes: {}", photos.split.class_counts()));
    Ok(photos.split)
}

/// The keys of a fit against attacks.
#[derive(Debug, Serialize, Deserialize)]
pub struct AgainstAttacks {
    image_size: usize,
    checkpoint_seconds: u64,
    #[serde(flatten)]
    params: RobustParams,
}

impl Default for AgainstAttacks {
    fn default() -> Self {
        Self {
            image_size: SCRATCH_SIDE,
            checkpoint_seconds: CHECKPOINT_SECONDS,
            params: RobustParams::default(),
        }
    }
}

impl Tool for RobustParams {
    const INPUT: Input = Input::Images;
    const DATA: &'static str = IMAGES;
    type FitConfig = AgainstAttacks;

    fn fit(config: &AgainstAttacks, request: &FitRequest<'_>) -> Result<Vec<u8>, Failure> {
        let params = Self {
            seed: request.seed,
            device: Some(request.context.device().clone()),
            checkpoints: request.checkpoints(config.checkpoint_seconds),
            ..config.params.clone()
        };
        params.check()?;
        let data = read(request, config.image_size, |data| params.check_data(data))?;
        Ok(params.fit(&data, |event| request.context.show(event))?.to_bytes())
    }
}
