//! The robust fuzzy network on a table.

use fuzzy_nn::RfnnConfig;
use serde::{Deserialize, Serialize};
use temper_models::{Members, MembersConfig, TableRfnns};
use temper_nets::TableInputs;
use temper_train::Batch;

use super::TableModel;
use super::rules::distil;
use super::stacking::{Blend, Folded, Job, RampCounts, Schedule, Thresholds, Trained, WEIGHT_DECAY};
use crate::fit::Observer;
use crate::settings::{Auto, CountOr, Invalid};
use crate::{Dataset, Device, Event, Fit, Flow, Result};

/// The share of the work that is done when the networks are trained.
const TRAINED: f64 = 0.9;
/// The paper's width follows the features, which makes time grow as their square.
const HIDDEN: usize = 16;
const RAMPS: RampCounts = RampCounts { steps: 16, edges: 0 };

/// The parameters of robust fuzzy networks, one for each fold, and of a few plain rules that imitate them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FuzzyParams {
    /// The numbers of a network's fuzzy rules to try. The one with the lowest out-of-fold loss is kept.
    pub rules: Vec<usize>,
    /// The most passes over a network's rows.
    pub epochs: CountOr<Auto>,
    /// Rows per network and step.
    pub batch_size: CountOr<Auto>,
    /// AdamW's rate.
    pub learning_rate: f64,
    /// The share of the rows that each network is watched on. The folds are about one over it, from 2 to 20.
    pub validation_share: f64,
    /// The share of new rows whose target a regression's interval should hold.
    pub coverage: f64,
    /// The seed of the starting weights, the folds and the training.
    #[serde(skip)]
    pub seed: u64,
    /// Where to train; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for FuzzyParams {
    fn default() -> Self {
        Self {
            rules: vec![4],
            epochs: CountOr::new(None),
            batch_size: CountOr::new(None),
            learning_rate: 0.006,
            validation_share: 0.2,
            coverage: 0.9,
            seed: 0,
            device: None,
        }
    }
}

/// Those numbers of `rules`, the value of `key`, that so many `rows` can support.
///
/// # Errors
/// If there is none.
pub fn fitting_rules(
    key: &'static str,
    rules: &[usize],
    rows: usize,
) -> std::result::Result<Vec<usize>, Invalid> {
    let fitting = Vec::from_iter(rules.iter().copied().filter(|rules| *rules <= rows));
    let problem = format_args!("asks for more rules than the {rows} rows that there are to train on");
    Invalid::unless(!fitting.is_empty(), key, problem)?;
    Ok(fitting)
}

impl FuzzyParams {
    fn folds(&self) -> usize {
        // 0 asks for no more validation than is needed, and the networks need the usual.
        let share = if self.validation_share > 0.0 {
            self.validation_share
        } else {
            Self::default().validation_share
        };
        (share.recip().round() as usize).clamp(2, 20)
    }

    fn schedule(&self, rows: usize) -> Schedule {
        Schedule {
            learning_rate: self.learning_rate,
            weight_decay: WEIGHT_DECAY,
            batch_size: self.batch_size.count().unwrap_or((rows / 32).clamp(32, 256)),
            epochs: self.epochs.count(),
        }
    }
}

/// Untrained networks, whose rules are clusters of their own training rows.
fn clustered(folded: &Folded<'_>, inputs: &TableInputs, network: RfnnConfig) -> Result<Members> {
    /// More rows would hardly move the centres.
    const MAX_ROWS: usize = 1000;
    let member = |fold: usize| {
        let own = folded.folds.kept(fold);
        let step = (own.len() / MAX_ROWS.max(network.rules)).max(1);
        let rows =
            Batch { samples: &Vec::from_iter(own.into_iter().step_by(step)), seed: 0 }.of(&folded.inputs);
        let alone = TableInputs { ramps: vec![inputs.ramps[fold].clone()], ..*inputs };
        let features = alone.forward(rows.unsqueeze_dim(0)).squeeze_dim(0);
        Ok(network.with_seed(folded.seed.wrapping_add(fold as u64)).init_from(&features)?)
    };
    let networks = (0..folded.folds.count()).map(member).collect::<Result<_>>()?;
    Ok(Members::Rfnns(TableRfnns::new(inputs.clone(), networks)?))
}

/// The networks of one number of rules, calibrated.
struct Candidate {
    rules: usize,
    trained: Trained,
    blend: Blend,
}

impl Fit for FuzzyParams {
    type Data = Dataset;
    type Model = TableModel;

    fn check(&self) -> Result<()> {
        Invalid::axis("rules", &self.rules)?;
        self.rules.iter().try_for_each(|rules| Invalid::within("rules", *rules, 1..=10_000))?;
        Invalid::count("epochs", self.epochs.count().unwrap_or(1))?;
        Invalid::count("batch_size", self.batch_size.count().unwrap_or(1))?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::probability("coverage", self.coverage)?;
        Ok(Invalid::share("validation_share", self.validation_share)?)
    }

    fn fit_observed(
        &self,
        dataset: &Dataset,
        observer: &mut dyn FnMut(Event<'_>) -> Flow,
    ) -> Result<TableModel> {
        self.check()?;
        dataset.check_features_vary()?;
        let observer = &mut Observer::new(observer);
        let folded = Folded::new(dataset, self.folds(), self.seed, self.device.clone().unwrap_or_default())?;
        folded.tell_wild(observer)?;
        let largest_fold =
            (0..folded.folds.count()).map(|fold| folded.folds.held(fold).len()).fold(0, usize::max);
        let candidates = fitting_rules("rules", &self.rules, folded.rows() - largest_fold)?;
        let inputs = Thresholds::new(&folded).ramps(RAMPS).inputs;
        let priors = folded.priors();

        let mut best = None::<Candidate>;
        let mut done = 0.0;
        for rules in candidates.iter().copied() {
            let network =
                RfnnConfig::new(inputs.features(), folded.outputs()).with_rules(rules).with_hidden(HIDDEN);
            let work = TRAINED * rules as f64 / candidates.iter().sum::<usize>() as f64;
            let job = Job {
                members: clustered(&folded, &inputs, network)?,
                config: MembersConfig::Rfnns { inputs: inputs.clone(), network },
                schedule: self.schedule(folded.rows()),
                offsets: &priors,
                stretch: done..done + work,
            };
            done += work;
            let trained = folded.train(job, observer)?;
            let blend = Blend::fit(&priors, &[&trained.outputs], &folded.truths);
            best = best.filter(|best| best.blend.loss <= blend.loss).or(Some(Candidate {
                rules,
                trained,
                blend,
            }));
        }
        let Candidate { rules, trained, blend } = best.expect("`fitting_rules` leaves a candidate");
        observer.tell(Event::RulesChosen { rules, candidates: &candidates })?;
        folded.tell_score(&blend.outputs, observer)?;

        let interval = folded.interval(&blend.outputs, self.coverage, TRAINED..1.0, observer)?;
        let mut stack = folded.stack(vec![trained.weighted(blend.weights[0])], interval);
        stack.rules = Some(distil(&folded, &folded.model(stack.clone())?)?);
        folded.model(stack)
    }
}
