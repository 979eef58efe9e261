//! The study's settings and its grid.

use serde::{Deserialize, Serialize};
use temper_lab::{All, CountOr, Fraction, Invalid};
use temper_models::NetworkName;

use temper::audit::{AttackName, ImageKind, NormName, check_attacks, check_pixel_sizes};
use temper::images::{Objective, TrainingName};
use temper::settings::or_auto;
use temper_lab::data::ImageSetName;

/// The settings. `docs/adversarial.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(super) dataset: ImageSetName,
    pub(super) image_size: usize,
    pub(super) per_class: CountOr<All>,
    pub(super) networks: Vec<NetworkName>,
    pub(super) trainings: Vec<TrainingName>,
    pub(super) start_k: Vec<usize>,
    pub(super) star_d: usize,
    pub(super) repeats: usize,
    pub(super) epochs: usize,
    pub(super) batch_size: usize,
    pub(super) learning_rate: f64,
    pub(super) norm: NormName,
    #[serde(with = "or_auto")]
    pub(super) train_epsilon: Option<Fraction>,
    pub(super) ramp_share: f64,
    pub(super) train_steps: usize,
    pub(super) trades_beta: f64,
    pub(super) sigma: Fraction,
    pub(super) attacks: Vec<AttackName>,
    #[serde(with = "or_auto")]
    pub(super) epsilons: Option<Vec<Fraction>>,
    pub(super) noise_deviation: f64,
    pub(super) samples: CountOr<All>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dataset: ImageSetName::Sample,
            image_size: 32,
            per_class: CountOr::new(None),
            networks: vec![NetworkName::SmallCnn],
            trainings: vec![TrainingName::Plain, TrainingName::Fast, TrainingName::Pgd, TrainingName::Trades],
            start_k: vec![1],
            star_d: 0,
            repeats: 1,
            epochs: 12,
            batch_size: 50,
            learning_rate: 4e-3,
            norm: NormName::Linf,
            train_epsilon: None,
            ramp_share: 0.25,
            train_steps: 7,
            trades_beta: 6.0,
            sigma: Fraction(0.25),
            attacks: vec![AttackName::Pgd, AttackName::ApgdCe],
            epsilons: None,
            noise_deviation: 0.4,
            samples: CountOr::new(300),
        }
    }
}

/// One way to train one network.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub(super) network: NetworkName,
    pub(super) training: TrainingName,
    pub(super) start_k: usize,
    pub(super) repeat: usize,
}

impl Config {
    /// Fills in the sizes that suit images of this `kind`.
    pub(super) fn settle(&mut self, kind: ImageKind) {
        self.train_epsilon.get_or_insert(Fraction(kind.epsilon(self.norm)));
        self.epsilons.get_or_insert_with(|| match (kind, self.norm) {
            (ImageKind::Strokes, NormName::Linf) => [0.1, 0.2, 0.3].map(Fraction).into(),
            _ => kind.epsilons(self.norm),
        });
    }

    /// The sizes to attack at, once they are settled.
    pub(super) fn epsilons(&self) -> &[Fraction] {
        self.epsilons.as_deref().unwrap_or_default()
    }

    /// Until ε is settled, it is 0.
    pub(super) fn objective(&self, training: TrainingName) -> Objective {
        Objective {
            training,
            norm: self.norm,
            epsilon: self.train_epsilon.map_or(0.0, |epsilon| epsilon.0),
            ramp_share: self.ramp_share,
            steps: self.train_steps,
            trades_beta: self.trades_beta,
            sigma: self.sigma.0,
        }
    }

    pub(super) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        check_attacks(&self.attacks, self.norm, self.epsilons.as_deref())?;
        check_pixel_sizes(self.norm, self.epsilons.as_deref())?;
        Invalid::axis("networks", &self.networks)?;
        Invalid::axis("trainings", &self.trainings)?;
        Invalid::axis("start_k", &self.start_k)?;
        Invalid::grid(&[self.networks.len(), self.trainings.len(), self.start_k.len()], self.repeats)?;
        self.start_k.iter().try_for_each(|k| Invalid::within("start_k", *k, 1..=1024))?;
        let counts = [
            ("per_class", self.per_class.count().unwrap_or(1)),
            ("samples", self.samples.count().unwrap_or(1)),
            ("batch_size", self.batch_size),
        ];
        counts.into_iter().try_for_each(|(key, count)| Invalid::count(key, count))?;
        Invalid::within("epochs", self.epochs, 1..=1_000_000)?;
        Invalid::within("image_size", self.image_size, 1..=512)?;
        Invalid::within("star_d", self.star_d, 0..=100)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::amount("noise_deviation", self.noise_deviation)?;
        self.objective(TrainingName::Pgd).check()?;

        let mut trials = Vec::new();
        for (&network, &training) in self
            .networks
            .iter()
            .flat_map(|network| self.trainings.iter().map(move |training| (network, training)))
        {
            training.check_use("networks", network, self.norm)?;
            let problem = format_args!("lists {training}, which needs start_k = 1 and star_d = 0");
            Invalid::unless(
                !training.is_bounded() || self.start_k == [1] && self.star_d == 0,
                "trainings",
                problem,
            )?;
            trials.extend(self.start_k.iter().flat_map(|&start_k| {
                (0..self.repeats).map(move |repeat| Trial { network, training, start_k, repeat })
            }));
        }
        Ok(trials)
    }
}
