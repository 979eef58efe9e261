//! A network that was trained elsewhere, as a model.

use serde::{Deserialize, Serialize};
use temper_data::photos::Photos;
use temper_models::{ImageInput, Normalization};

use super::{ImageModel, class_order, set_up};
use crate::Result;
use crate::settings::Invalid;

/// A class's name, which a setting may give as a number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a folder's name")]
pub enum ClassName {
    /// Any name.
    Text(String),
    /// One that is a whole number.
    Number(i64),
}

impl From<&ClassName> for String {
    fn from(name: &ClassName) -> Self {
        match name {
            ClassName::Text(text) => text.clone(),
            ClassName::Number(number) => number.to_string(),
        }
    }
}

/// What a file of weights does not say about its network's images. What is left out is guessed, and the guess is
/// checked on the images.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetUp {
    /// The classes in the order of the outputs. Without them, the one usual order that fits the data is taken.
    pub classes: Vec<ClassName>,
    /// What is subtracted from the images, for all channels or for each. By default nothing is.
    pub mean: Option<Vec<f32>>,
    /// What they are then divided by.
    pub deviation: Option<Vec<f32>>,
}

impl SetUp {
    fn gives_normalisation(&self) -> bool {
        self.mean.is_some() || self.deviation.is_some()
    }

    /// `model`, whose classes are its outputs' numbers, for the classes of `photos`. `stored` is its file's normalisation.
    pub(super) fn apply(
        &self,
        model: ImageModel,
        stored: Option<&Normalization>,
        photos: &Photos,
    ) -> Result<ImageModel> {
        model.check_shape(photos.split.scored())?;
        let input = self.input(model.stored.input(), stored)?;
        let model = model.with_input(input)?;
        let is_guessed = stored.is_none() && !self.gives_normalisation();
        if is_guessed {
            set_up::check_normalisation(
                &model,
                &class_order::candidates(&self.classes, photos, &model)?,
                &photos.split,
            )?;
        }
        let classes = class_order::find(&self.classes, photos, &model)?;
        let model = model.with_classes(classes)?;
        if !self.gives_normalisation() && self.classes.is_empty() {
            set_up::check_accuracy(&model, &model.split_of(photos.clone())?)?;
        }
        Ok(model)
    }

    /// The stored normalisation, or else the given one, or else `usual`. What was given must agree with the stored one.
    pub(crate) fn input(
        &self,
        usual: &ImageInput,
        stored: Option<&Normalization>,
    ) -> std::result::Result<ImageInput, Invalid> {
        let channels = usual.shape[0];
        let per_channel =
            |values: &Vec<f32>| if values.len() == 1 { values.repeat(channels) } else { values.clone() };
        let settle = |key, given: &Option<Vec<f32>>, usual: &Vec<f32>, stored: Option<&Vec<f32>>| {
            let given = per_place(key, given.as_ref().unwrap_or(usual), channels, "channels")?;
            let Some(stored) = stored.map(per_channel) else { return Ok(given) };
            let agrees = given.len() == stored.len()
                && given.iter().zip(&stored).all(|(given, stored)| (given - stored).abs() < 1e-3);
            let problem = format_args!("is {given:?}, but the weights hold their own, {stored:?}");
            Invalid::unless(agrees || given == *usual, key, problem)?;
            Ok(stored)
        };
        Ok(ImageInput {
            shape: usual.shape,
            mean: settle("mean", &self.mean, &usual.mean, stored.map(|stored| &stored.mean))?,
            deviation: settle(
                "deviation",
                &self.deviation,
                &usual.deviation,
                stored.map(|stored| &stored.deviation),
            )?,
        })
    }
}

/// The `given` means or deviations for each of so many `places`, which are called `what`.
pub(crate) fn per_place(
    key: &'static str,
    given: &[f32],
    places: usize,
    what: &str,
) -> std::result::Result<Vec<f32>, Invalid> {
    let values = given.repeat(if given.len() == 1 { places } else { 1 });
    let is_usable = values.len() == places
        && values.iter().all(|value| value.is_finite() && (key == "mean" || *value > 0.0));
    let problem =
        format_args!("is {given:?}, but needs one usable number, or one for each of {places} {what}");
    Invalid::unless(is_usable, key, problem).map(|()| values)
}
