//! A model under attack, a batch at a time.

use std::cell::Cell;

use adversarial::{Attack, Classifier, Evaluation, Masking, Threat, check_gradients};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use temper_train::shuffled;

use crate::images::labelled;
use crate::settings::Invalid;
use crate::{ImageModel, ImageSet, Result};

/// Fresh partners are drawn from this many training images.
const POOL_SIZE: usize = 1000;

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
    /// The pixels of the first [`Subject::SHOWN`] attacked images.
    pub shown: Vec<u8>,
    /// Without a limit on ε, the size of each change that was made.
    pub distances: Vec<f64>,
}

impl Tally {
    pub(super) fn robust(&self) -> Vec<bool> {
        self.robust.bytes().map(|mark| mark == b'1').collect()
    }

    /// The median of the [`distances`](Self::distances), if there are any.
    pub fn median_distance(&self) -> Option<f64> {
        let mut sorted = self.distances.clone();
        sorted.sort_by(f64::total_cmp);
        let lower = sorted.len().checked_sub(1)? / 2;
        Some((sorted[lower] + sorted[sorted.len() / 2]) / 2.0)
    }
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
    /// A [`Tally`] keeps this many attacked images.
    pub const SHOWN: usize = 10;

    /// `images` are labelled by the model's outputs. With `mixing`, partners come from `training`.
    pub fn new(
        model: &ImageModel,
        images: ImageSet,
        training: &ImageSet,
        mixing: Option<FreshMixing>,
    ) -> Self {
        let mut model = model.clone();
        if mixing.is_some() {
            model.stored = model.stored.without_test_time_mixing();
        }
        let mixing = mixing.filter(|mixing| mixing.lambda < 1.0);
        let pool = shuffled(training.len(), 0).into_iter().take(mixing.map_or(0, |_| POOL_SIZE));
        let partners = model.framed(training.select(&Vec::from_iter(pool)));
        Self { images: model.framed(images), model, partners, mixing }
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
            let distances = attack.threat().norm().of(found.clone() - inputs).into_data();
            tally.distances.extend(distances.iter::<f64>().filter(|distance| *distance > 0.0));
        }
        if first < Self::SHOWN {
            let shown = found.clone().narrow(0, 0, batch.len().min(Self::SHOWN - first)).into_data();
            tally.shown.extend(shown.iter::<f32>().map(|value| (255.0 * value).round() as u8));
        }
        tally.clean_correct += score.clean_correct;
        tally.robust.extend(score.robust.iter().map(|robust| if *robust { '1' } else { '0' }));
        Ok(Some(found))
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
