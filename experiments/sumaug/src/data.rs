//! Loading a study's images, and checking the settings against them.

use std::path::Path;

use temper_data::cifar::Cifar;
use temper_data::photos::Photos;
use temper_data::{Split, mnist, read_images_as};
use temper_lab::{CountOr, Failure, Invalid, Loaded, Rules, download_progress, images};

use crate::Config;
use crate::config::{Dataset, ScheduleName};

pub(crate) fn load(config: &Config, path: Option<&Path>, rules: Rules) -> Result<Loaded<Split>, Failure> {
    let (mut images, name) = match (path, config.dataset) {
        (Some(path), _) => {
            (read_images_as(path, images::reading(config.image_size, rules))?, path.display().to_string())
        }
        (None, Dataset::Cifar10) => {
            (Photos::from(Cifar::Ten.download(download_progress())?), "CIFAR-10".to_owned())
        }
        (None, Dataset::Cifar100) => {
            (Photos::from(Cifar::Hundred.download(download_progress())?), "CIFAR-100".to_owned())
        }
        (None, Dataset::Sample) => (Photos::from(mnist::sample()), "the embedded sample of MNIST".to_owned()),
    };
    images.split = images::with_test_images(images.split, &name)?;
    check(config, &images.split, &name)?;
    Ok(Loaded {
        source: format!("{name} ({})", describe(&images)),
        digest: images::digest(&images.split, rules),
        data: images.split,
    })
}

pub(crate) fn describe(Photos { split, skipped, .. }: &Photos) -> String {
    let passed_over = skipped.first().map_or(String::new(), |first| {
        format!("; {} other files passed over, such as {}", skipped.len(), first.display())
    });
    split.describe() + &passed_over
}

pub(crate) fn check(config: &Config, data: &Split, name: &str) -> Result<(), Invalid> {
    let shape @ [_, height, width] = data.train.shape();
    config.network.iter().try_for_each(|network| {
        images::architecture("network", *network, shape, data.classes.len()).map(drop)
    })?;
    Invalid::within("crop_padding", config.crop_padding, 0..=height.min(width) / 2)?;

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
        two_of_a_class || config.schedule == ScheduleName::Cosine,
        "schedule",
        "cannot be \"plateau\" with one image per class, which leaves none for validation",
    )
}
