//! Loading a study's images, and checking the settings against them.

use std::path::Path;

use temper::images::MemoryNeed;
use temper::{Device, Split};
use temper_lab::data::{ImageSetName, Images};
use temper_lab::{CountOr, Failure, Invalid, Loaded, RunFormat};

use crate::Config;
use crate::config::{Dataset, ScheduleName, image_count, supply};

pub(crate) fn load(
    config: &Config,
    path: Option<&Path>,
    format: RunFormat,
) -> Result<Loaded<Split>, Failure> {
    let named = match config.dataset {
        Dataset::Sample => ImageSetName::Sample,
        Dataset::Cifar10 => ImageSetName::Cifar10,
        Dataset::Cifar100 => ImageSetName::Cifar100,
    };
    let images = Images::for_training(named, path, config.image_size, format)?;
    check(config, &images.photos.split, &images.name)?;
    Ok(images.into_loaded(|split| split))
}

pub(crate) fn check_memory(config: &Config, data: &Split, device: &Device) -> Result<(), Invalid> {
    let per_class = config.per_class.iter().map(|count| count.count().unwrap_or(usize::MAX)).max();
    let images = image_count(per_class, data);
    config.all_params(supply(per_class, data)).try_for_each(|params| {
        MemoryNeed { params: &params, shape: data.train.shape(), images }.check(device)
    })
}

fn check(config: &Config, data: &Split, name: &str) -> Result<(), Invalid> {
    config.all_params(supply(None, data)).try_for_each(|params| params.check_data(data))?;

    // IDX labels may leave numbers unused.
    let classes = data.train.by_class(0);
    let sizes = || classes.iter().map(Vec::len).zip(&data.classes).filter(|(size, _)| *size > 0);
    for count in config.per_class.iter().filter_map(CountOr::count) {
        sizes().try_for_each(|(size, class)| {
            let problem = format_args!("asks for {count} images, but {name} has only {size} training images of class {class}; \"all\" takes what there is");
            Invalid::unless(count <= size, "per_class", problem)
        })?;
    }
    let two_of_a_class =
        config.per_class.iter().all(|count| count.count() != Some(1)) && sizes().any(|(size, _)| size > 1);
    Invalid::unless(
        two_of_a_class || config.schedule != ScheduleName::Plateau,
        "schedule",
        "cannot be \"plateau\" with one image per class, which leaves none for validation",
    )
}
