//! A model under attack, a batch at a time.

use std::cell::Cell;

use adversarial::corruption::{Benchmark, Image, Severity};
use adversarial::{Attack, Classifier, Evaluation, Masking, Threat, check_gradients};
use burn::tensor::Tensor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use temper_train::{class_logits, shuffled};

use super::{AuditParams, CorruptionName, CorruptionResult, Score, Shown, check_pixel_sizes, marks};
use crate::images::labelled;
use crate::predictions::{finite, likeliest};
use crate::settings::Invalid;
use crate::{ImageModel, ImageSet, Result};

/// Fresh partners are drawn from this many training images.
const POOL_SIZE: usize = 1000;
/// A [`Tally`] keeps this many broken images.
const SHOWN: usize = 6;

/// Test-time mixing with other partners in every call, which makes a model random.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FreshMixing {
    /// The image's own weight, above 0. With 1, nothing is mixed.
    pub lambda: f64,
    /// The number of partners in a call.
    pub draws: usize,
    /// The number of calls that an attack averages.
    pub eot_draws: usize,
}

impl FreshMixing {
    pub(super) fn check(self) -> std::result::Result<(), Invalid> {
        Invalid::within("tta_lambda", self.lambda, 0.0..=1.0)?;
        Invalid::within("tta_draws", self.draws, 1..=10_000)?;
        Invalid::within("eot_draws", self.eot_draws, 2..=10_000)
    }
}

/// All that one attack has done so far. Stored and given back, it lets the attack go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// The number of images that the model gets right as they are.
    pub clean_correct: usize,
    /// For each image so far, `1` if it withstood the attack and else `0`.
    pub robust: String,
    /// The first few images that it broke.
    #[serde(default)]
    pub broken: Vec<Shown>,
    /// Without a limit on ε, the size of each change that was made.
    pub distances: Vec<f64>,
}

/// A model, and the images that it is attacked on.
#[derive(Debug)]
pub struct Subject {
    model: ImageModel,
    images: ImageSet,
    partners: ImageSet,
    mixing: Option<FreshMixing>,
}

impl Subject {
    /// `model` on the first `samples` of `images`, which are labelled by its outputs. With `mixing`, partners come from
    /// `training`.
    ///
    /// # Errors
    /// If a key of `params` is not for images.
    pub fn new(
        model: &ImageModel,
        images: &ImageSet,
        training: &ImageSet,
        params: &AuditParams,
    ) -> Result<Self> {
        check_pixel_sizes(params.norm, params.epsilons.as_deref())?;
        Invalid::unless(params.fixed.is_empty(), "fixed", "is for tables")?;
        let images = images.first(params.samples);
        let images = if params.quantize { images.rounded() } else { images };
        let mixing = params.mixing;
        let mut model = model.clone();
        if mixing.is_some() {
            model.stored = model.stored.without_test_time_mixing();
        }
        let mixing = mixing.filter(|mixing| mixing.lambda < 1.0);
        let pool = shuffled(training.len(), 0).into_iter().take(mixing.map_or(0, |_| POOL_SIZE));
        let partners = model.framed(training.select(&Vec::from_iter(pool)));
        Ok(Self { images: model.framed(images), model, partners, mixing })
    }

    /// The model.
    pub fn model(&self) -> &ImageModel {
        &self.model
    }

    /// The images.
    pub fn images(&self) -> &ImageSet {
        &self.images
    }

    /// The share of them that `tally` covers.
    pub fn share_done(&self, tally: &Tally) -> f64 {
        tally.robust.len() as f64 / self.images.len() as f64
    }

    /// Attacks the next images that `tally` lacks, at most `batch_size` and as many as fit in memory, and adds them.
    /// Returns them as the attack left them, `[batch, channels, height, width]`, unless there were none.
    ///
    /// # Errors
    /// If the model gives no finite logits and gradients.
    pub fn attack_next(
        &self,
        attack: &dyn Attack<4>,
        batch_size: usize,
        seed: u64,
        tally: &mut Tally,
    ) -> Result<Option<Tensor<4>>> {
        let first = tally.robust.len();
        let batch = Vec::from_iter(
            (first..self.images.len()).take(batch_size.min(self.model.stored.largest_batch())),
        );
        if batch.is_empty() {
            return Ok(None);
        }
        let classifier = self.classifier(seed ^ (first as u64) << 32)?;
        let (inputs, labels) = labelled(&self.images, &batch, &self.model.device);
        let mut score = Evaluation::default();
        let found = score.add(&classifier, attack, inputs.clone(), labels)?;
        if attack.threat().epsilon().is_infinite() {
            let distances = attack.threat().norm().of(found.clone() - inputs.clone()).into_data();
            tally.distances.extend(distances.iter::<f64>().filter(|distance| *distance > 0.0));
        }
        let broken = (0..batch.len()).filter(|place| score.clean[*place] && !score.robust[*place]);
        for place in broken.take(SHOWN.saturating_sub(tally.broken.len())) {
            let [clean, attacked] = [&inputs, &found].map(|images| images.clone().narrow(0, place, 1));
            let answer = likeliest(&finite(class_logits(classifier.logits(attacked.clone())?))?);
            let [clean, attacked] =
                [clean, attacked].map(|image| Vec::from_iter(image.into_data().iter::<f32>()));
            tally.broken.push(Shown::new(first + place, answer, &clean, &attacked));
        }
        tally.clean_correct += score.clean_correct;
        tally.robust += &marks(&score.robust);
        Ok(Some(found))
    }

    /// The model's answer for each image as it is, as a class's place.
    ///
    /// # Errors
    /// If the model gives no finite logits.
    pub fn answers(&self) -> Result<Vec<usize>> {
        self.answers_for(0, |batch| Ok(self.images.select(batch)))
    }

    /// The answers for what `make` makes of each batch of the images' numbers.
    fn answers_for(&self, seed: u64, make: impl Fn(&[usize]) -> Result<ImageSet>) -> Result<Vec<usize>> {
        let classifier = self.classifier(seed)?;
        let classes = self.model.stored.classes().len();
        let mut answers = Vec::new();
        for batch in Vec::from_iter(0..self.images.len()).chunks(self.model.batch_size()) {
            let (inputs, _) = labelled(&make(batch)?, &Vec::from_iter(0..batch.len()), &self.model.device);
            answers.extend(finite(class_logits(classifier.logits(inputs)?))?.chunks(classes).map(likeliest));
        }
        Ok(answers)
    }

    /// The data set whose severities suit the images' size.
    pub fn benchmark(&self) -> Benchmark {
        let [_, height, width] = self.images.shape();
        Benchmark::for_side(height.min(width))
    }

    /// The model's score on the images under a `corruption`, at a `severity` from 1 to 5.
    ///
    /// # Errors
    /// If there is no such corruption of images.
    pub fn corrupted(
        &self,
        corruption: CorruptionName,
        severity: usize,
        seed: u64,
    ) -> Result<CorruptionResult> {
        let kind = corruption.of_images()?;
        let strength = Severity::new(severity, self.benchmark())?;
        let shape = self.images.shape();
        let answers = self.answers_for(seed, |batch| {
            let corrupt = |index: &usize| {
                let image = Image::new(self.images.image(*index).to_vec(), shape)?;
                Ok(kind.apply(&image, strength, seed.wrapping_add(*index as u64)).pixels().to_vec())
            };
            let pixels = batch.par_iter().map(corrupt).collect::<Result<Vec<_>>>()?;
            Ok(ImageSet::from_pixels(shape, pixels.concat(), vec![0; batch.len()])?)
        })?;
        let correct =
            answers.iter().zip(self.images.labels()).filter(|(answer, label)| **answer == **label as usize);
        Ok(CorruptionResult {
            corruption,
            severity,
            samples: answers.len(),
            score: Score::Correct(correct.count()),
        })
    }

    /// The number of images that the gradients are checked on.
    pub fn checked(&self) -> usize {
        const MOST: usize = 32;
        MOST.min(self.images.len()).min(self.model.stored.largest_batch())
    }

    /// The signs that the model's gradients are masked, on the first [`checked`](Self::checked) images.
    ///
    /// # Errors
    /// If the model gives no finite logits.
    pub fn masking(&self, threat: Threat, seed: u64) -> Result<Vec<Masking>> {
        let first = Vec::from_iter(0..self.checked());
        let (inputs, labels) = labelled(&self.images, &first, &self.model.device);
        Ok(check_gradients(&self.classifier(!seed)?, threat, inputs, labels)?)
    }

    /// The model as attacks see it. Fresh partners follow from `seed`.
    fn classifier(&self, seed: u64) -> Result<Classifier<'_, 4>> {
        let model = &self.model.stored;
        let Some(mixing) = self.mixing else { return Ok(Classifier::from_fn(|images| model.logits(images))) };
        let calls = Cell::new(seed);
        let mixed = move |images| {
            let mut chosen = shuffled(self.partners.len(), calls.replace(calls.get().wrapping_add(1)));
            chosen.truncate(mixing.draws);
            let (pool, _) = labelled(&self.partners, &chosen, &self.model.device);
            model.clone().with_test_time_mixing(mixing.lambda, pool)?.logits(images)
        };
        Ok(Classifier::from_fn(mixed).with_draws(mixing.eot_draws)?)
    }
}
