//! Training a ResNet's own weights through the cascade, from a head that is already trained (Kumar et al. 2022).

use burn::module::Module;
use burn::nn::Linear;
use sumaug::{Batch, Mix, Optimizer, SoftLabels};
use temper_data::Augmentation;
use temper_models::ResNet;
use temper_nets::ops::linear;
use temper_train::Archive;

use super::head::Heads;
use super::selection::{Choice, cross_validate};
use super::{PretrainedParams, Work};
use crate::divergence::LossWatch;
use crate::evaluation::Estimate;
use crate::images::budget::check_batch;
use crate::images::cascade::Pace;
use crate::{Backbone, Error, Event, Result, images};

/// A pass with gradients takes about as long as so many without.
const PASSES_PER_STEP: usize = 4;
/// What a step keeps for each pixel and each of the backbone's features, in bytes, as measured on flex.
const BYTES_PER_PIXEL_AND_FEATURE: f64 = 2.0;

/// How the backbone does before and after, on the fold of the training images that it was not tuned on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TuningScores {
    /// The number of those images.
    pub images: usize,
    /// The first K of the tuning. With 1, it had no cascade.
    pub start_k: usize,
    /// The accuracy before and after.
    pub accuracies: [Estimate; 2],
    /// The calibrated log loss before and after.
    pub losses: [f64; 2],
}

#[derive(Module, Debug)]
struct Classifier {
    backbone: ResNet,
    head: Linear,
}

fn pace(params: &PretrainedParams, images: usize) -> Pace {
    let steps = params.steps.unwrap_or((10 * images / params.batch_size).clamp(50, 5000));
    Pace { steps, images, batch_size: params.batch_size }
}

/// About how many plain passes through the backbone the tuning on so many `images` is worth.
pub(super) fn passes(params: &PretrainedParams, images: usize) -> usize {
    PASSES_PER_STEP * pace(params, images).steps * params.batch_size
}

/// The first K of each tuning that is tried: that of the cascade, and 1.
pub(super) fn starts(params: &PretrainedParams) -> Vec<usize> {
    [params.start_k].into_iter().filter(|k| *k > 1).chain([1]).collect()
}

impl Work<'_, '_> {
    /// The backbone, tuned from `start_k` on all images but those `held`. `state` gains its weights.
    pub(super) fn fine_tune(
        &mut self,
        (backbone, start_k): (&Backbone, usize),
        heads: &Heads<'_>,
        choice: &Choice,
        held: &[usize],
        state: &mut Archive,
    ) -> Result<Backbone> {
        let Some(resnet) = backbone.resnet() else { return Ok(backbone.clone()) };
        let params = self.params;
        let shape @ [_, height, width] = backbone.input().shape;
        let places = (0..self.kept.len()).filter(|place| held.binary_search(place).is_err());
        let seen = Vec::from_iter(places.map(|place| self.kept[place]));
        let each = BYTES_PER_PIXEL_AND_FEATURE * (height * width * backbone.width()) as f64;
        check_batch(params.batch_size, seen.len(), shape, each as u64, &self.device)?;

        let pace = Pace { images: seen.len(), ..pace(params, self.kept.len()) };
        let config = pace.cascade(start_k, params.learning_rate).with_optimizer(Optimizer::adamw());
        let passes_per_step = passes(params, self.kept.len()) / pace.steps_of(&config);
        let classifier = Classifier { backbone: resnet.clone(), head: heads.finished(choice, held)? };
        let mut cascade = config.with_seed(params.seed).init(classifier)?;
        let mut steps_done = 0;
        let name = format!("tuned from {start_k}");
        let mut finished = None;
        self.resumption.restore(|archive| {
            if archive.has_note(&name) {
                steps_done = archive.note(&name)?;
                finished = Some(archive.module_like(&name, resnet)?);
            } else if archive.note("start_k").is_ok_and(|own: usize| own == start_k) {
                steps_done = archive.note("cascade/steps")?;
                cascade.restore(archive)?;
            }
            Ok(())
        })?;
        self.advance(steps_done * passes_per_step)?;

        let augmentation =
            Augmentation { flip: params.flip, crop_padding: params.crop_padding.min(height / 2) };
        let mut last_loss = 0.0;
        while finished.is_none() {
            let loss = |classifier: &Classifier, batch: Batch<'_>, k| {
                self.advance(passes_per_step)?;
                let chosen = Vec::from_iter(batch.samples.iter().map(|sample| seen[*sample]));
                let set = self.data.train.read(&chosen, shape, Some(backbone.framing()))?;
                let inputs = images::tensor(
                    &set,
                    &Vec::from_iter(0..set.len()),
                    augmentation,
                    batch.seed,
                    &self.device,
                );
                let targets = SoftLabels::from_labels(
                    set.labels().iter().copied(),
                    self.data.classes.len(),
                    &self.device,
                )?;
                let mixed = params.mixing.sum(k)?.mix(inputs, targets, !batch.seed)?;
                let features =
                    classifier.backbone.forward(backbone.input().normalize(mixed.inputs).autodiff());
                Ok::<_, Error>(mixed.targets.cross_entropy(linear(&classifier.head, features)))
            };
            let Some(progress) = cascade.next_epoch(seen.len(), loss, |_| Ok(0.0))? else { break };
            last_loss = progress.loss;
            steps_done = progress.steps;
            self.resumption.offer(|| {
                let mut archive = cascade.checkpoint().joined(state);
                archive.put_note("start_k", start_k);
                archive
            })?;
            if progress.ended_stage {
                self.observer.tell(Event::Stage(progress))?;
            }
        }
        LossWatch::of_classes(heads.labels).check(last_loss)?;
        let tuned = finished.unwrap_or_else(|| cascade.model().backbone.valid());
        state.put_module(&name, &tuned);
        state.put_note(name, steps_done);
        Ok(backbone.with_resnet(tuned)?)
    }
}

/// Calibrates `choice` for the tuned features, on the only images that the backbone has not seen, if there are any.
pub(super) fn recalibrate(
    choice: &mut Choice,
    heads: [&Heads<'_>; 2],
    held: &[usize],
    start_k: usize,
) -> Result<Option<TuningScores>> {
    if held.is_empty() {
        return Ok(None);
    }
    let before = cross_validate(heads[0], choice.recipe, &[held])?;
    let after = cross_validate(heads[1], choice.recipe, &[held])?;
    choice.sharpness = after.sharpness;
    Ok(Some(TuningScores {
        images: held.len(),
        start_k,
        accuracies: [before.accuracy, after.accuracy],
        losses: [before.loss, after.loss],
    }))
}
