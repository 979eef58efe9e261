//! Scoring a model of images or of a table under attack, and under corruptions.

mod attacks;
mod corruptions;
mod examples;
mod results;
mod shown;
mod sizes;
mod subject;
mod table;

pub use adversarial::Masking;
use adversarial::Threat;
pub use adversarial::corruption::Benchmark;
pub use attacks::{AttackName, Budget, NormName, check_attacks, check_pixel_sizes};
pub use corruptions::{CorruptionName, CorruptionResult, Score};
pub use examples::Examples;
pub use results::{AttackResult, Audit, marks, median, unmarked};
pub use shown::Shown;
pub use sizes::{ImageKind, TABLE_EPSILONS};
pub use subject::{FreshMixing, Subject, Tally};
pub use table::{AttackedRows, Change, OnnxTable, TableSubject};
use temper_data::table::ColumnName;

use crate::fit::Observer;
use crate::settings::{Fraction, Invalid};
use crate::{Event, Flow, ImageModel, Result, Split};

/// The parameters of an audit: which attacks, at which sizes, on how many images or rows.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditParams {
    /// The attacks.
    pub attacks: Vec<AttackName>,
    /// How a change is measured.
    pub norm: NormName,
    /// The sizes of the change, on pixels from 0 to 1 or as shares of a column's standard deviation. By default they are
    /// [those that suit the images](ImageKind::epsilons), or [`TABLE_EPSILONS`].
    pub epsilons: Option<Vec<Fraction>>,
    /// The corruptions, each of which is tried at five severities.
    pub corruptions: Vec<CorruptionName>,
    /// Whether attacked images keep to 8 bits.
    pub quantize: bool,
    /// The most categories of a row that may change.
    pub category_changes: usize,
    /// The columns that may not change.
    pub fixed: Vec<ColumnName>,
    /// The most images or rows. If they are sorted by class, they are shuffled first.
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
            corruptions: Vec::new(),
            quantize: false,
            category_changes: 1,
            fixed: Vec::new(),
            samples: 200,
            budget: Budget::default(),
            batch_size: 128,
            mixing: None,
            check_gradients: true,
            seed: 0,
        }
    }
}

impl AuditParams {
    /// Checks all that can be checked without a model.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        if !self.corruptions.is_empty() {
            Invalid::axis("corruptions", &self.corruptions)?;
        }
        if self.corruptions.is_empty() || !self.attacks.is_empty() {
            check_attacks(&self.attacks, self.norm, self.epsilons.as_deref())?;
        }
        Invalid::count("samples", self.samples)?;
        Invalid::count("batch_size", self.batch_size)?;
        self.budget.check()?;
        self.mixing.map_or(Ok(()), FreshMixing::check)
    }

    /// What an attack on images may do at `epsilon`, which may be infinite.
    ///
    /// # Errors
    /// If that is negative.
    pub fn threat(&self, epsilon: f64) -> Result<Threat> {
        let threat = self.norm.threat(epsilon)?;
        Ok(if self.quantize { threat.with_grid(255)? } else { threat })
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
        self.check_keys()?;
        let subject = Subject::new(model, &model.known(data)?.images, &data.train, self)?;
        let epsilons =
            self.epsilons.clone().unwrap_or_else(|| ImageKind::of(subject.images()).epsilons(self.norm));
        let attack = |name: AttackName, epsilon: f64, progress: Progress<'_>| {
            let attack = name.build(self.threat(epsilon)?, self.budget, self.seed)?;
            let mut tally = Tally::default();
            while subject.attack_next(&attack, self.batch_size, self.seed, &mut tally)?.is_some() {
                progress(subject.share_done(&tally))?;
            }
            let robust = unmarked(&tally.robust);
            Ok(AttackResult {
                attack: name,
                epsilon,
                clean_correct: tally.clean_correct,
                robust,
                shifts: Vec::new(),
            })
        };
        let parts = Parts {
            epsilons: &epsilons,
            corruptions: CorruptionName::resolve(&self.corruptions, false)?,
            attack: &attack,
            corrupt: &|corruption, severity| subject.corrupted(corruption, severity, self.seed),
            check: &|epsilon| subject.masking(self.threat(epsilon)?, self.seed),
        };
        self.run(parts, Observer::new(&mut |event| observer(event).into()))
    }

    /// Attacks a model of a table. `subject` must have been made with these parameters.
    ///
    /// # Errors
    /// If a parameter is out of range, or `observer` stops it.
    pub fn audit_table<A: Into<Flow>>(
        &self,
        subject: &TableSubject,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Audit> {
        self.check_keys()?;
        let attack = |name: AttackName, epsilon: f64, progress: Progress<'_>| {
            let mut rows = AttackedRows::default();
            while let Some(done) = subject.attack_next((name, epsilon), self.budget, self.seed, &mut rows)? {
                progress(done)?;
            }
            let clean_correct =
                if let Score::Correct(right) = subject.score(subject.answers()) { right } else { 0 };
            Ok(AttackResult {
                attack: name,
                epsilon,
                clean_correct,
                robust: subject.robust(&rows),
                shifts: subject.shifts(&rows),
            })
        };
        let parts = Parts {
            epsilons: self.epsilons.as_deref().unwrap_or(&TABLE_EPSILONS),
            corruptions: CorruptionName::resolve(&self.corruptions, true)?,
            attack: &attack,
            corrupt: &|corruption, severity| subject.corrupted(corruption, severity, self.seed),
            check: &|epsilon| subject.masking(epsilon),
        };
        self.run(parts, Observer::new(&mut |event| observer(event).into()))
    }

    fn run(&self, parts: Parts<'_>, mut observer: Observer<'_>) -> Result<Audit> {
        let trials = (self.attacks.len() * parts.epsilons.len() + parts.corruptions.len()) as f64;
        let mut audit = Audit::default();
        for &name in &self.attacks {
            for &Fraction(epsilon) in parts.epsilons {
                let finished = audit.results.len() as f64;
                let mut progress = |share: f64| observer.tell(Event::Progress((finished + share) / trials));
                audit.results.push((parts.attack)(name, epsilon, &mut progress)?);
            }
        }
        for (finished, corruption) in (audit.results.len() + 1..).zip(parts.corruptions) {
            for severity in 1..=CorruptionName::SEVERITIES {
                audit.corruptions.push((parts.corrupt)(corruption, severity)?);
            }
            observer.tell(Event::Progress(finished as f64 / trials))?;
        }
        if self.check_gradients && !self.attacks.is_empty() {
            audit.masking =
                (parts.check)(parts.epsilons.iter().fold(0.0, |largest, epsilon| epsilon.0.max(largest)))?;
        }
        Ok(audit)
    }
}

/// Is told the share of an attack that is done.
type Progress<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

/// What an audit does, on images or on a table.
struct Parts<'a> {
    epsilons: &'a [Fraction],
    corruptions: Vec<CorruptionName>,
    attack: &'a dyn Fn(AttackName, f64, Progress<'_>) -> Result<AttackResult>,
    corrupt: &'a dyn Fn(CorruptionName, usize) -> Result<CorruptionResult>,
    check: &'a dyn Fn(f64) -> Result<Vec<Masking>>,
}
