//! PyTorch's weights as a model to attack.

use temper_data::photos::Photos;
use temper_lab::{Failure, Invalid, Rules, images};
use temper_models::{ImageInput, Model, NetworkName, Normalization, PytorchWeights};

use super::subject::{Opened, Request};
use super::{Config, class_order};

/// Any shape at which every network exists. Its layers' names do not depend on it.
const SOME_SHAPE: [usize; 3] = [3, 32, 32];

pub(super) fn open(request: &Request<'_>) -> Result<Opened, Failure> {
    let Request { config, bytes, device, rules, .. } = *request;
    let in_file = |cause| request.in_file(cause);
    let arch = NetworkName::try_from(config.arch.clone())
        .map_err(|problem| Invalid { key: "arch", problem: format!("is unknown: {problem}") })?;
    let like = images::architecture("arch", arch, SOME_SHAPE, 2)?;
    let mut weights = PytorchWeights::read(bytes, &like, device).map_err(in_file)?;
    if rules == Rules::Current {
        weights = weights.choose(&config.prefix).map_err(in_file)?;
    }
    let channels = weights.channels().map_err(in_file)?;
    let outputs = weights.outputs().map_err(in_file)?;
    if ![1, 3].contains(&channels) {
        return Err(request
            .in_file(format_args!("its first layer takes {channels} channels, but images have 1 or 3")));
    }
    let (Photos { split, empty_classes, .. }, name) =
        request.images([channels, config.image_size, config.image_size], None)?;
    let shape = split.train.shape();
    let architecture = images::architecture("arch", arch, shape, outputs)?;
    let network = weights.network(&architecture, device).map_err(in_file)?;

    let stored = if rules == Rules::Current { weights.normalization().map_err(in_file)? } else { None };
    let input = input(config, shape, stored.as_ref())?;
    let mut remarks = String::new();
    if stored.is_some() {
        remarks += &format!(", with its stored mean {:?} and deviation {:?}", input.mean, input.deviation);
    }
    let model_of = |classes| Model::new(architecture.clone(), &network, input.clone(), classes);
    let classes = match rules {
        Rules::Format1 => split.classes.clone(),
        Rules::Current => {
            let numbered = model_of((0..outputs.max(2)).map(|output| output.to_string()).collect())?;
            class_order::find(config, &split, &empty_classes, &numbered, device)?
        }
    };
    if classes != split.classes {
        remarks += &format!(", whose outputs are {}", class_order::shown(&classes));
    }
    Ok(Opened { model: model_of(classes)?, split, name, remarks })
}

/// The `stored` normalisation, or else the keys'. Keys that were set must agree with it.
fn input(config: &Config, shape: [usize; 3], stored: Option<&Normalization>) -> Result<ImageInput, Invalid> {
    let per_channel =
        |values: &[f32]| if values.len() == 1 { values.repeat(shape[0]) } else { values.to_vec() };
    let settle = |key, given: &[f32], unset: f32, stored: Option<&Vec<f32>>| {
        let given = per_channel(given);
        let Some(stored) = stored.map(|stored| per_channel(stored)) else { return Ok(given) };
        let agrees = given.len() == stored.len()
            && given.iter().zip(&stored).all(|(given, stored)| (given - stored).abs() < 1e-3);
        let problem = format_args!("is {given:?}, but the weights hold their own, {stored:?}");
        Invalid::unless(agrees || given.iter().all(|value| *value == unset), key, problem)?;
        Ok(stored)
    };
    Ok(ImageInput {
        shape,
        mean: settle("mean", &config.mean, 0.0, stored.map(|stored| &stored.mean))?,
        deviation: settle("deviation", &config.deviation, 1.0, stored.map(|stored| &stored.deviation))?,
    })
}
