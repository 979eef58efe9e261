//! The paper's results at d = 5.

use star_ensemble::Method;

use crate::test_rows::TestRows;
use crate::{Config, Data};

/// Each method's test MSE on Boston, accuracy and cross-entropy on Fashion-MNIST, and MSE on Million Song.
const RESULTS: [(Method, [&str; 3]); 8] = [
    (Method::SnapStarShot, ["10.88 ± 0.58", "0.898 / 1.152", "76.70"]),
    (Method::SnapStarWarm, ["11.29 ± 0.65", "0.898 / 1.136", "76.16"]),
    (Method::SnapStar, ["", "", "76.71"]),
    (Method::Snapshot, ["11.86 ± 0.62", "0.902 / 0.330", "76.48"]),
    (Method::Ensemble, ["12.57 ± 0.88", "0.918 / 0.229", "75.74"]),
    (Method::ClassicStar, ["11.37 ± 0.41", "0.922 / 0.229", "75.97"]),
    (Method::ClassicStarWarm, ["12.16 ± 0.82", "0.923 / 0.228", "75.62"]),
    (Method::BigNn, ["12.07 ± 0.86", "0.910 / 0.481", "76.23"]),
];
pub(crate) const D: usize = 5;

/// The published results by a method's name, if the data and the training are the paper's.
pub(crate) fn results(config: &Config, data: &Data) -> Option<impl Fn(&str) -> &'static str> {
    use crate::config::DatasetName::{Boston, FashionMnist, MillionSong};
    let training = (config.epochs, config.batch_size, config.learning_rate, config.weight_decay);
    let training = (training, config.snapshot_sgd_rate, (config.warmup_share * config.epochs as f64).round());
    let decays = [config.snapshot_weight_decay, config.warm_snap_weight_decay];
    let network = (&config.hidden[..], config.dropout);
    let (study, is_the_papers) = match (config.dataset, data) {
        (Boston, Data::Table(dataset, test_rows)) => {
            let is_boston = dataset.table().digest() == temper_data::tables::boston().digest();
            let same = is_boston && dataset.amounts(&[0]) == [24.0] && *test_rows == TestRows::of_boston();
            (0, same && training == ((30, 32, 0.01, 0.0), 0.0, 12.0) && network == (&[128, 64, 32, 16], 0.1))
        }
        (FashionMnist, Data::Images(images)) => {
            // MNIST has the same shape, but not 6,000 images of each class.
            let same = images.train.by_class(0).iter().map(Vec::len).eq([6000; 10])
                && images.train.shape() == [1, 28, 28];
            (1, same && training == ((25, 64, 1e-3, 0.0), 0.0, 10.0))
        }
        (MillionSong, Data::Table(dataset, test_rows)) => {
            let same = dataset.rows().len() == 515_345 && *test_rows == TestRows::From(463_715);
            (2, same && training == ((30, 128, 1e-3, 1e-3), 0.1, 1.0) && network == (&[120, 20], 0.2))
        }
        _ => return None,
    };
    let result = move |name: &str| {
        RESULTS.iter().find(|(method, _)| method.name() == name).map_or("", |(_, results)| results[study])
    };
    let their_decays = if config.dataset == MillionSong { [Some(0.0), Some(1e-4)] } else { [None; 2] };
    (is_the_papers && decays == their_decays && config.d.contains(&D)).then_some(result)
}
