//! Scoring an image model under attack.

mod attacks;
mod examples;
mod sizes;
mod subject;

pub use adversarial::Masking;
pub use attacks::{AttackName, Budget, NormName, check_attacks};
pub use examples::Examples;
pub use sizes::ImageKind;
pub use subject::{FreshMixing, Subject, Tally};

use crate::evaluation::Estimate;
use crate::fit::Observer;
use crate::settings::{Fraction, Invalid};
use crate::{Event, Flow, ImageModel, Result, Split};

/// The parameters of an audit: which attacks, at which sizes, on how many images.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditParams {
    /// The attacks.
    pub attacks: Vec<AttackName>,
    /// How a change is measured.
    pub norm: NormName,
    /// The sizes of the change, on pixels from 0 to 1. By default they are [those that suit the images](ImageKind::epsilons).
    pub epsilons: Option<Vec<Fraction>>,
    /// The most images. If they are sorted by class, they are shuffled first.
    pub samples: usize,
    /// What each attack may spend.
    pub budget: Budget,
    /// The most images at a time; a large network takes fewer. It changes memory and time,
    /// but no result of a model that is not randomised.
    pub batch_size: usize,
    /// Mixing with fresh training images in every call, in place of the model's own.
    pub mixing: Option<FreshMixing>,
    /// Whether to look for masked gradients, at the largest ε.
    pub check_gradients: bool,
    /// The seed of the attacks' random starts.
    pub seed: u64,
}

impl Default for AuditParams {
    fn default() -> Self {
        Self {
            attacks: vec![AttackName::Pgd, AttackName::Autoattack],
            norm: NormName::Linf,
            epsilons: None,
            samples: 200,
            budget: Budget::default(),
            batch_size: 128,
            mixing: None,
            check_gradients: true,
            seed: 0,
        }
    }
}

/// What one attack at one ε came to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AttackResult {
    /// The attack.
    pub attack: AttackName,
    /// The size of the change that it was allowed.
    pub epsilon: f64,
    /// The number of images that the model gets right as they are.
    pub clean_correct: usize,
    /// For each image, whether the model is right on it both as it is and attacked.
    pub robust: Vec<bool>,
}

/// What an audit found. An attack that fails proves nothing, so each accuracy is an upper bound.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Audit {
    /// A result for each attack at each ε.
    pub results: Vec<AttackResult>,
    /// The signs that gradients are masked. With any, trust only attacks that need none.
    pub masking: Vec<Masking>,
}

impl Audit {
    /// The share of the images that withstand every attack at `epsilon`, if that was tried.
    pub fn robust_accuracy(&self, epsilon: f64) -> Option<Estimate> {
        let results = Vec::from_iter(self.results.iter().filter(|result| result.epsilon == epsilon));
        let samples = results.first()?.robust.len();
        let robust = (0..samples).filter(|sample| results.iter().all(|result| result.robust[*sample]));
        Some(Estimate::of_share(robust.count(), samples))
    }
}

impl AuditParams {
    /// Checks all that can be checked without a model.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        check_attacks(&self.attacks, self.norm, self.epsilons.as_deref())?;
        Invalid::count("samples", self.samples)?;
        Invalid::count("batch_size", self.batch_size)?;
        self.budget.check()?;
        self.mixing.map_or(Ok(()), FreshMixing::check)
    }

    /// Attacks `model` on the [`known`](ImageModel::known) images of `data`.
    ///
    /// # Errors
    /// If a parameter is out of range, the data are not the model's, or `observer` stops it.
    pub fn audit<A: Into<Flow>>(
        &self,
        model: &ImageModel,
        data: &Split,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Audit> {
        self.audit_observed(model, data, Observer::new(&mut |event| observer(event).into()))
    }

    fn audit_observed(&self, model: &ImageModel, data: &Split, mut observer: Observer<'_>) -> Result<Audit> {
        self.check_keys()?;
        let subject =
            Subject::new(model, model.known(data)?.images.first(self.samples), &data.train, self.mixing);
        let epsilons =
            self.epsilons.clone().unwrap_or_else(|| ImageKind::of(subject.images()).epsilons(self.norm));
        let trials = (self.attacks.len() * epsilons.len()) as f64;
        let mut results = Vec::new();
        for &name in &self.attacks {
            for &Fraction(epsilon) in &epsilons {
                let attack = name.build(self.norm.threat(epsilon)?, self.budget, self.seed)?;
                let mut tally = Tally::default();
                while subject.attack_next(&attack, self.batch_size, self.seed, &mut tally)?.is_some() {
                    observer.tell(Event::Progress(
                        (results.len() as f64 + subject.share_done(&tally)) / trials,
                    ))?;
                }
                results.push(AttackResult {
                    attack: name,
                    epsilon,
                    clean_correct: tally.clean_correct,
                    robust: tally.robust(),
                });
            }
        }
        let largest = epsilons.iter().fold(0.0, |largest, epsilon| epsilon.0.max(largest));
        let masking = if self.check_gradients {
            subject.masking(self.norm.threat(largest)?, self.seed)?
        } else {
            Vec::new()
        };
        Ok(Audit { results, masking })
    }
}
