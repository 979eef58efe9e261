//! Checks that foreign weights are given their images as they were trained on them. Otherwise an attack would score
//! a model that nobody uses.

use super::ImageModel;
use super::class_order::Outputs;
use super::normalisation::{USUAL, Usual};
use crate::evaluation::log_loss;
use crate::predictions::likeliest;
use crate::settings::Invalid;
use crate::{ImageSet, Result, Split};

/// A check looks at so many images, or at fewer large ones.
const MOST_IMAGES: usize = 500;
const LEAST_IMAGES: usize = 64;
const PIXELS: usize = 500 * 32 * 32;
/// Another normalisation is clearly better if its loss is under this share, and lower by so many standard errors.
const CLEAR_SHARE: f64 = 0.8;
const CLEAR_ERRORS: f64 = 2.0;

/// The images that a check looks at.
pub(super) fn sample(images: &ImageSet) -> ImageSet {
    let [_, height, width] = images.shape();
    images.first((PIXELS / (height * width)).clamp(LEAST_IMAGES, MOST_IMAGES))
}

/// How a model does on some images.
struct Fit {
    losses: Vec<f64>,
    errors: usize,
}

impl Fit {
    /// Under the best of the classes' `orders`.
    fn of(model: &ImageModel, images: &ImageSet, orders: &[Outputs]) -> Result<Option<Self>> {
        let predictions = model.predict(images)?;
        let under = |order: &Outputs| {
            let rows = predictions.values.chunks(predictions.classes.len()).zip(images.labels());
            let rows = rows.filter_map(|(row, label)| Some((row, order[*label as usize]?)));
            Self {
                losses: rows.clone().map(|(row, output)| log_loss(row[output])).collect(),
                errors: rows.filter(|(row, output)| likeliest(row) != *output).count(),
            }
        };
        Ok(orders
            .iter()
            .map(under)
            .filter(|fit| !fit.losses.is_empty())
            .min_by(|a, b| a.loss().total_cmp(&b.loss())))
    }

    fn loss(&self) -> f64 {
        self.losses.iter().sum::<f64>() / self.losses.len() as f64
    }

    /// More contrast makes any model surer, so a lower loss counts only with fewer errors.
    fn clearly_beats(&self, other: &Self) -> bool {
        let lead = other.loss() - self.loss();
        let squares = self.losses.iter().zip(&other.losses).map(|(own, other)| (other - own - lead).powi(2));
        let error = squares.sum::<f64>().sqrt() / self.losses.len() as f64;
        self.errors < other.errors && self.loss() < CLEAR_SHARE * other.loss() && lead > CLEAR_ERRORS * error
    }
}

/// Refuses `model` if a usual normalisation clearly beats its own, under one of the classes' `orders`.
pub(super) fn check_normalisation(model: &ImageModel, orders: &[Outputs], data: &Split) -> Result<()> {
    let images = sample(data.scored());
    let Some(own) = Fit::of(model, &images, orders)?.filter(|fit| fit.errors > 0) else { return Ok(()) };
    let shape = images.shape();
    let mut best = None::<(&Usual, Fit)>;
    for usual in &USUAL {
        let Some(input) = usual.input(shape) else { continue };
        if input == *model.stored.input() {
            continue;
        }
        // A scale that overflows the network is not its own.
        let fit = Fit::of(&model.clone().with_input(input)?, &images, orders).ok().flatten();
        if let Some(fit) = fit.filter(|fit| fit.clearly_beats(&own)) {
            best = best.filter(|(_, best)| best.loss() <= fit.loss()).or(Some((usual, fit)));
        }
    }
    let Some((Usual { name, mean, deviation }, fit)) = best else { return Ok(()) };
    let problem = format!(
        "and `deviation` must give the normalisation that the model was trained with. On {} images it makes {} errors with a loss of {:.2} as it is, but {} with {:.2} under {name}: mean={mean:?} and deviation={deviation:?}. To attack it as it is, set mean=0",
        own.losses.len(),
        own.errors,
        own.loss(),
        fit.errors,
        fit.loss(),
    );
    Err(Invalid { key: "mean", problem }.into())
}

/// Refuses `model` if it is right on `data` hardly more often than answers that ignore the images would be.
pub(super) fn check_accuracy(model: &ImageModel, data: &Split) -> Result<()> {
    let images = sample(&model.known(data)?.images);
    let predictions = model.predict(&images)?;
    let classes = predictions.classes.len();
    let answers = Vec::from_iter(predictions.values.chunks(classes).map(likeliest));
    let count = answers.len() as f64;
    let right =
        answers.iter().zip(images.labels()).filter(|(answer, label)| **answer == **label as usize).count();
    let shares = temper_data::class_shares(images.labels(), classes);
    // With images of one class alone, a model that is always right would agree with a guess.
    let chance = (answers.iter().map(|answer| shares[*answer]).sum::<f64>() / count)
        .clamp((classes as f64).recip(), 0.5);
    let margin =
        (2.0 * (chance * (1.0 - chance) / count).sqrt()).clamp(0.1 * (1.0 - chance), 0.5 * (1.0 - chance));
    let problem = format_args!(
        "and `deviation`, or `classes`, must say how the model takes its images, since it is right on only {right} of {count}, which is near chance. Give its normalisation, or the folders in the order of its outputs. To attack it as it is, set mean=0"
    );
    Ok(Invalid::unless(right as f64 / count > chance + margin, "mean", problem)?)
}
