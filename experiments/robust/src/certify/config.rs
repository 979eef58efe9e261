//! The settings of `certify`, and its grid.

use serde::{Deserialize, Serialize};
use temper::audit::{AttackName, ImageKind, NormName, check_pixel_sizes};
use temper::images::ClassName;
use temper::proof::MethodName;
use temper::settings::or_auto;
use temper::{CertifyParams, ImageSet};
use temper_lab::data::ImageSetName;
use temper_lab::{All, Auto, CountOr, Fraction, Invalid};

use crate::attack;

/// The settings. `docs/certify.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    model: String,
    arch: String,
    prefix: String,
    classes: Vec<ClassName>,
    #[serde(with = "or_auto")]
    mean: Option<Vec<f32>>,
    #[serde(with = "or_auto")]
    deviation: Option<Vec<f32>>,
    image_size: CountOr<Auto>,
    #[serde(with = "or_auto")]
    dataset: Option<ImageSetName>,
    samples: CountOr<All>,
    pub(super) methods: Vec<MethodName>,
    #[serde(with = "or_auto")]
    norm: Option<NormName>,
    #[serde(with = "or_auto")]
    epsilons: Option<Vec<Fraction>>,
    pub(super) sigma: Fraction,
    pub(super) draws: usize,
    pub(super) attacks: Vec<AttackName>,
    steps: CountOr<Auto>,
    restarts: usize,
    targets: usize,
    queries: usize,
    batch_size: usize,
    pub(super) fail_below: f64,
}

impl Default for Config {
    fn default() -> Self {
        let attack::Config {
            model,
            arch,
            prefix,
            classes,
            mean,
            deviation,
            image_size,
            dataset,
            samples,
            steps,
            restarts,
            targets,
            queries,
            batch_size,
            fail_below,
            ..
        } = attack::Config::default();
        let CertifyParams { sigma, draws, .. } = CertifyParams::new(MethodName::Smoothing, NormName::L2, 0.0);
        Self {
            model,
            arch,
            prefix,
            classes,
            mean,
            deviation,
            image_size,
            dataset,
            samples,
            methods: vec![MethodName::Ibp, MethodName::Crown],
            norm: None,
            epsilons: None,
            sigma: Fraction(sigma),
            draws,
            attacks: vec![AttackName::ApgdCe],
            steps,
            restarts,
            targets,
            queries,
            batch_size,
            fail_below,
        }
    }
}

/// One part of the work.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    /// One method at one ε, or at all if it gives radii.
    Proof { method: MethodName, norm: NormName, epsilon: Option<f64> },
    /// One attack at one ε, for the upper bound.
    Attack(attack::Trial),
}

impl Config {
    /// By default it is L2 if a method gives radii, which are in L2.
    pub(super) fn norm(&self) -> NormName {
        let has_radii = self.methods.iter().any(|method| method.gives_radii());
        self.norm.unwrap_or(if has_radii { NormName::L2 } else { NormName::Linf })
    }

    /// The sizes, once they are settled.
    pub(super) fn epsilons(&self) -> impl Iterator<Item = f64> {
        self.epsilons.iter().flatten().map(|epsilon| epsilon.0)
    }

    pub(super) fn settle(&mut self, images: &ImageSet) {
        let norm = self.norm();
        self.norm = Some(norm);
        self.epsilons.get_or_insert_with(|| {
            // No radius of smoothing is more than a few times its noise.
            if self.methods.contains(&MethodName::Smoothing) && norm == NormName::L2 {
                [0.5, 1.0, 2.0].map(|share| Fraction(share * self.sigma.0)).into()
            } else {
                ImageKind::of(images).epsilons(norm)
            }
        });
    }

    pub(super) fn params(&self, method: MethodName, epsilon: f64) -> CertifyParams {
        let usual = CertifyParams::new(method, self.norm(), epsilon);
        CertifyParams { sigma: self.sigma.0, draws: self.draws, batch_size: self.batch_size, ..usual }
    }

    /// The same model and images, for `attack`.
    pub(super) fn of_attack(&self) -> attack::Config {
        let Self {
            model,
            arch,
            prefix,
            classes,
            mean,
            deviation,
            image_size,
            dataset,
            samples,
            epsilons,
            attacks,
            steps,
            restarts,
            targets,
            queries,
            batch_size,
            ..
        } = self.clone();
        attack::Config {
            model,
            arch,
            prefix,
            classes,
            mean,
            deviation,
            image_size,
            dataset,
            samples,
            epsilons,
            attacks,
            steps,
            restarts,
            targets,
            queries,
            batch_size,
            norm: self.norm(),
            check_gradients: false,
            ..attack::Config::default()
        }
    }

    pub(super) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        Invalid::axis("methods", &self.methods)?;
        Invalid::within("fail_below", self.fail_below, 0.0..=1.0)?;
        check_pixel_sizes(self.norm(), self.epsilons.as_deref())?;
        // One attack's grid has each ε once, and making it checks the keys that are `attack`'s.
        let sizes = attack::Config { attacks: vec![AttackName::Fgsm], ..self.of_attack() }.trials()?;
        self.params(self.methods[0], 0.0).check_keys()?;
        let mut trials = Vec::new();
        for &method in &self.methods {
            let proof = |epsilon| Trial::Proof { method, norm: self.norm(), epsilon };
            if method.gives_radii() {
                trials.push(proof(None));
            } else {
                trials.extend((0..sizes.len()).map(|place| proof(self.epsilons().nth(place))));
            }
        }
        // An attack on the model says nothing about its smoothed classifier.
        if !self.attacks.is_empty() && self.methods != [MethodName::Smoothing] {
            trials.extend(self.of_attack().trials()?.into_iter().map(Trial::Attack));
        }
        Ok(trials)
    }
}
