//! The paper's test errors, in per cent.

use sumaug::Supply;
use temper_data::Split;
use temper_lab::Row;

use crate::Config;
use crate::config::{ScheduleName, image_count};

/// Classes, network, images per class, and the errors of cascades from K = 8, 4 and 2 and of the baseline.
const TO_THE_END: [(usize, &str, &str, [f64; 4]); 10] = [
    (10, "wrn-40-4", "100", [31.19, 30.65, 32.44, 47.36]),
    (10, "wrn-40-4", "500", [13.51, 13.29, 14.88, 20.15]),
    (10, "wrn-40-4", "5000", [4.02, 3.88, 5.53, 5.57]),
    (10, "wrn-28-10", "100", [29.34, 30.36, 30.99, 43.47]),
    (10, "wrn-28-10", "500", [13.21, 12.81, 13.10, 19.96]),
    (10, "wrn-28-10", "5000", [3.28, 3.11, 3.44, 4.68]),
    (100, "wrn-40-4", "100", [35.30, 34.70, 35.56, 43.20]),
    (100, "wrn-40-4", "500", [20.34, 19.85, 20.17, 23.87]),
    (100, "wrn-28-10", "100", [35.01, 33.01, 34.44, 41.72]),
    (100, "wrn-28-10", "500", [18.63, 18.09, 18.17, 21.94]),
];

/// Plain and with test-time mixing, for cascades from K = 8, 4 and 2.
type Pairs = [[f64; 2]; 3];

/// As above, for cascades that stop at K = 2.
const STOPPED_AT_TWO: [(usize, &str, &str, Pairs); 4] = [
    (10, "wrn-40-4", "5000", [[6.53, 6.32], [6.91, 6.32], [6.19, 6.03]]),
    (10, "wrn-28-10", "5000", [[5.58, 5.11], [5.35, 5.09], [5.74, 5.39]]),
    (100, "wrn-40-4", "500", [[27.18, 24.06], [27.22, 23.90], [27.19, 23.58]]),
    (100, "wrn-28-10", "500", [[25.11, 20.25], [24.42, 20.46], [24.32, 20.29]]),
];

/// The published error for a stage's row of results, plain and with test-time mixing, if the data is all of CIFAR and
/// the training the paper's.
pub(crate) fn beside(config: &Config, data: &Split, stage: &Row) -> Option<(f64, Option<f64>)> {
    let whole = (data.train.len(), data.test.len(), data.train.shape()) == (50_000, 10_000, [3, 32, 32]);
    let images = image_count(stage.text("per_class")?.parse().ok(), data);
    let classes = data.classes.len();
    let stage = stage.clone().with("per_class", images / classes);
    errors(classes, &stage).filter(|_| whole && trains_as_published(config, Supply::of(images, classes)))
}

fn trains_as_published(config: &Config, supply: Supply) -> bool {
    // The defaults are the paper's, except for the schedule and the augmentation.
    let paper = Config { schedule: ScheduleName::Plateau, flip: true, crop_padding: 4, ..Config::default() };
    let training = |config: &Config| {
        let rates = [config.learning_rate, config.final_learning_rate, config.momentum, config.weight_decay];
        let inputs = (config.mixing, config.baseline, config.flip, config.crop_padding);
        (rates, inputs, config.schedule, config.pace(supply), config.max_epochs)
    };
    training(config) == training(&paper)
}

fn errors(classes: usize, stage: &Row) -> Option<(f64, Option<f64>)> {
    let setting = (classes, stage.text("network")?, stage.text("per_class")?);
    let start = ["8", "4", "2", "1"].into_iter().position(|k| stage.text("start_k") == Some(k))?;
    match stage.text("stop_k")? {
        "1" => TO_THE_END.iter().find(|row| (row.0, row.1, row.2) == setting).map(|row| (row.3[start], None)),
        "2" => STOPPED_AT_TWO
            .iter()
            .find(|row| (row.0, row.1, row.2) == setting)?
            .3
            .get(start)
            .map(|[plain, mixed]| (*plain, Some(*mixed))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_recipe_depends_on_the_images_per_class() {
        let supplies = [(1000, 10), (10_000, 100), (5000, 10), (50_000, 10), (50_000, 100)];
        let fits = |config: &Config| {
            supplies.map(|(images, classes)| trains_as_published(config, Supply::of(images, classes)))
        };
        let auto =
            Config { schedule: ScheduleName::Plateau, flip: true, crop_padding: 4, ..Config::default() };
        let with = |batch_size: usize, halve_after, stop_after| Config {
            batch_size: batch_size.into(),
            halve_after: Some(halve_after),
            stop_after: Some(stop_after),
            ..auto.clone()
        };
        assert_eq!(fits(&auto), [true; 5]);
        assert_eq!(fits(&with(50, [60, 30, 15, 10], [260, 130, 65, 35])), [true, true, false, false, false]);
        assert_eq!(
            fits(&with(100, [60, 30, 15, 10], [260, 130, 65, 35])),
            [false, false, true, false, false]
        );
        assert_eq!(fits(&with(100, [12, 6, 3, 2], [50, 25, 12, 6])), [false, false, false, true, true]);
    }

    #[test]
    fn a_stage_finds_its_own_cell_or_none() {
        let stage = |per_class, start, stop| {
            Row::new()
                .with("network", "wrn-28-10")
                .with("per_class", per_class)
                .with("start_k", start)
                .with("stop_k", stop)
        };
        assert_eq!(errors(10, &stage(500, 4, 1)), Some((12.81, None)));
        assert_eq!(errors(100, &stage(500, 1, 1)), Some((21.94, None)));
        assert_eq!(errors(100, &stage(500, 8, 2)), Some((25.11, Some(20.25))));
        assert_eq!(
            [errors(10, &stage(500, 8, 2)), errors(10, &stage(500, 8, 4)), errors(10, &stage(200, 8, 1))],
            [None; 3]
        );
    }
}
