//! `fit` and `predict` on a user's images.

use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use temper_data::{photos, read_images};
use temper_lab::{Auto, CountOr, Failure, Invalid, LossWatch, Predictions, Tool, ToolContext};
use temper_models::Model;
use temper_train::metrics::best_class;

use crate::config::{Mixing, Precision, column_of};
use crate::recipe::{Recipe, check_precision};
use crate::{Config, NetworkName, Sumaug, data, memory};

/// Images are predicted so many at a time that they have about this many pixels.
const PREDICTION_PIXELS: usize = 64 * 64 * 64;
const MAX_PREDICTION_BATCH: usize = 64;

/// The settings of `fit`. Those that a study has too mean the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitConfig {
    network: NetworkName,
    image_size: usize,
    start_k: usize,
    stop_k: usize,
    /// In all stages together.
    steps: CountOr<Auto>,
    mixing: Mixing,
    flip: bool,
    crop_padding: usize,
    batch_size: usize,
    learning_rate: f64,
    final_learning_rate: f64,
    /// The share of each class that is kept out of training, to measure the error on.
    validation_share: f64,
    tta_lambda: f64,
    tta_draws: usize,
    precision: Precision,
}

impl Default for FitConfig {
    fn default() -> Self {
        let Config {
            image_size,
            mixing,
            batch_size,
            learning_rate,
            final_learning_rate,
            tta_lambda,
            precision,
            ..
        } = Config::default();
        Self {
            network: NetworkName::WideResNet(16, 2),
            image_size,
            start_k: 4,
            stop_k: 1,
            steps: CountOr::new(None),
            mixing,
            // Mirroring would ruin text, digits and anything else with a left and a right.
            flip: false,
            crop_padding: 4,
            batch_size,
            learning_rate,
            final_learning_rate,
            validation_share: 0.0,
            tta_lambda,
            tta_draws: 125,
            precision,
        }
    }
}

impl FitConfig {
    /// The study that trains this way, with stages that are still to be given their lengths.
    fn as_study(&self) -> Config {
        let Self { network, image_size, start_k, stop_k, mixing, flip, crop_padding, batch_size, .. } = *self;
        let Self {
            learning_rate,
            final_learning_rate,
            validation_share,
            tta_lambda,
            tta_draws,
            precision,
            ..
        } = *self;
        let (network, per_class, start_k) = (vec![network], vec![CountOr::new(None)], vec![start_k]);
        let training = Config {
            mixing,
            flip,
            crop_padding,
            batch_size,
            learning_rate,
            final_learning_rate,
            precision,
            ..Config::default()
        };
        Config {
            network,
            per_class,
            start_k,
            stop_k,
            image_size,
            validation_share,
            tta_lambda,
            tta_draws,
            ..training
        }
    }

    /// Shares the steps among the stages as 3 : 2 : 1 for K = 4, 2 and 1, in whole epochs.
    fn set_lengths(&self, study: &mut Config, images: usize) {
        let steps = self.steps.count().unwrap_or((150 * images / self.batch_size).clamp(600, 20_000)) as f64;
        let weight = |k: usize| f64::from(k.ilog2() + 1);
        let stages = study.stages(self.start_k);
        let total: f64 = stages.iter().map(|stage| weight(stage.k)).sum();
        for k in stages.iter().map(|stage| stage.k) {
            let epochs = steps * weight(k) / total / images.div_ceil(k * self.batch_size) as f64;
            study.baseline_epochs = (epochs.round() as usize).max(1);
            study.stage_epochs[column_of(k)] = study.baseline_epochs;
        }
    }
}

impl Tool for Sumaug {
    const DATA: &'static str = "a folder with one subfolder of images per class, or CIFAR or IDX files";
    type FitConfig = FitConfig;
    type Model = Model;

    fn fit(settings: &FitConfig, path: &Path, seed: u64, context: &ToolContext) -> Result<Vec<u8>, Failure> {
        let mut config = settings.as_study();
        config.check()?;
        settings.steps.count().map_or(Ok(()), |steps| Invalid::count("steps", steps))?;
        check_precision(&config, context.device())?;
        let images = read_images(path, config.image_size)?;
        data::check(&config, &images.split, &path.display().to_string())?;
        memory::check(&config, images.split.train.shape(), images.split.train.len(), context.device())?;
        context.note(format_args!("Data: {}", data::describe(&images)));
        context.note(format_args!("Classes: {}", images.split.class_counts()));

        let (data, (train, validation)) =
            (&images.split, images.split.train.hold_out(config.validation_share, seed));
        settings.set_lengths(&mut config, train.len());
        let architecture = settings.network.architecture(train.shape(), data.classes.len(), seed)?;
        let recipe =
            Recipe::new(&config, settings.start_k, architecture, &data.classes, &train, context.device());
        let mut cascade = recipe.cascade(seed)?;
        let mut watch = LossWatch::of_classes(train.labels());
        let mut last_loss = 0.0;
        while let Some(progress) = recipe.next_epoch(&mut cascade, &validation)? {
            watch.see(progress.loss);
            last_loss = progress.loss;
            context.reached(recipe.share_done(&progress));
            if progress.ended_stage {
                context.note(format_args!(
                    "K = {}: loss {:.3} after {} steps",
                    progress.k, progress.loss, progress.steps
                ));
            }
        }
        watch.check(last_loss)?;
        let unseen = [("validation", &validation), ("test", &data.test)];
        for (part, images) in unseen.iter().filter(|(_, images)| !images.is_empty()) {
            let error = if recipe.saves_mixing() {
                recipe.mixed_error(cascade.model(), images)
            } else {
                recipe.error(cascade.model(), images)
            }?;
            context.note(format_args!("Error on {} {part} images: {:.1} %", images.len(), 100.0 * error));
        }
        if unseen.iter().all(|(_, images)| images.is_empty()) {
            context.note("All images were trained on. To measure the error on unseen ones, add --set validation_share=0.2");
        }
        Ok(recipe.model(cascade.model())?.to_bytes())
    }

    fn load_model(bytes: &[u8], device: &Device) -> Result<Model, Failure> {
        Ok(Model::from_bytes(bytes, device)?)
    }

    fn predict(
        model: &Model,
        path: &Path,
        context: &ToolContext,
        out: &mut Predictions<'_>,
    ) -> Result<(), Failure> {
        let (listing, shape @ [channels, height, width]) = (photos::list(path)?, model.input().shape);
        if let Some(first) = listing.others.first() {
            context.note(format_args!(
                "{} files that are not images are passed over, such as {}",
                listing.others.len(),
                first.display()
            ));
        }
        let per_class = model.classes().iter().map(|class| format!("probability_{class}"));
        let mut header = Some(["file".to_owned(), "prediction".to_owned()].into_iter().chain(per_class));
        let batch = (PREDICTION_PIXELS / (height * width)).clamp(1, MAX_PREDICTION_BATCH);
        for (done, files) in (0..).step_by(batch).zip(listing.images.chunks(batch)) {
            let bytes = photos::read_images_with(files, shape, model.levels())?;
            let pixels = bytes.into_iter().map(|byte| f32::from(byte) / 255.0).collect();
            let images = Tensor::from_data(
                TensorData::new(pixels, [files.len(), channels, height, width]),
                context.device(),
            );
            let probabilities: Vec<f32> = model.probabilities(images)?.into_data().iter().collect();
            if !probabilities.iter().all(|probability| probability.is_finite()) {
                return Err("the model gives NaN; its file may be damaged".into());
            }
            header.take().map_or(Ok(()), |names| out.header(names))?;
            for (file, probabilities) in files.iter().zip(probabilities.chunks(model.classes().len())) {
                out.text(&file.display().to_string())?;
                out.text(&model.classes()[best_class(probabilities)])?;
                probabilities
                    .iter()
                    .try_for_each(|probability| out.number(format_args!("{probability:.6}")))?;
                out.end_row()?;
            }
            context.reached((done + files.len()) as f64 / listing.images.len() as f64);
        }
        Ok(())
    }
}
