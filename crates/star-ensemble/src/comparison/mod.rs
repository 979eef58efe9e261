//! Any of the nine methods, on members that are trained once.

mod job;
mod training;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use burn::module::{Module, ModuleDisplay, Param};
use burn::tensor::Tensor;
use job::Job;
use temper_train::{Archive, Batch, ForwardError, Outputs, Targets};
pub use training::Progress;

use crate::member::stacked;
use crate::{Blend, Ensemble, Error, Member, Method, Result, Star, StarConfig};
use temper_kernels::require;

/// The most frozen members.
const MAX_D: usize = 1000;

type Forward<M, const D: usize> = Arc<dyn Fn(&M, Tensor<D>) -> Result<Tensor<2>> + Send + Sync>;

/// Trains ensembles of one architecture `M` on one set of samples, and keeps every network for the
/// methods that share it. What a method gives does not depend on which others were asked for.
pub struct Comparison<M, const D: usize> {
    config: StarConfig,
    make: Box<dyn Fn(u64) -> Result<M>>,
    forward: Forward<M, D>,
    inputs: Tensor<D>,
    targets: Targets,
    finished: HashMap<Job, Finished<M>>,
    /// A member's outputs on the samples, and the seconds that they took.
    outputs: HashMap<Job, (Tensor<2>, f64)>,
    resumed: Option<Archive>,
}

/// A job's result, in evaluation mode.
struct Finished<M> {
    trained: Trained<M>,
    seconds: f64,
}

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant, reason = "Burn's modules cannot be boxed")]
enum Trained<M> {
    Alone(M),
    Star(Star<M>),
    Joint(Joint<M>),
}

/// The networks of `big-nn`, with free weights.
#[derive(Module, Debug)]
struct Joint<M> {
    networks: Vec<M>,
    weights: Param<Tensor<1>>,
}

/// A method's result.
#[derive(Clone, Debug)]
pub struct Fitted<const D: usize> {
    /// The ensemble.
    pub ensemble: Ensemble<D>,
    /// What its training would take if nothing were shared.
    pub seconds: f64,
}

impl<M: Module + ModuleDisplay + Sync + 'static, const D: usize> Comparison<M, D> {
    /// `make` gives an untrained network for a seed, and `forward` is its forward function.
    ///
    /// # Shapes
    /// `inputs`: `[samples, ...]`. `forward` gives values or logits, `[batch, outputs]`.
    ///
    /// # Errors
    /// If a setting is out of range, or inputs and targets differ in number.
    pub fn new<O: Outputs>(
        config: StarConfig,
        make: impl Fn(u64) -> M + 'static,
        forward: impl Fn(&M, Tensor<D>) -> O + Send + Sync + 'static,
        samples: (&Tensor<D>, &Targets),
    ) -> Result<Self> {
        Self::try_new(config, move |seed| Ok::<_, Error>(make(seed)), forward, samples)
    }

    /// As [`new`](Self::new), for a `make` that may fail.
    pub fn try_new<O: Outputs, E: std::fmt::Display>(
        config: StarConfig,
        make: impl Fn(u64) -> std::result::Result<M, E> + 'static,
        forward: impl Fn(&M, Tensor<D>) -> O + Send + Sync + 'static,
        (inputs, targets): (&Tensor<D>, &Targets),
    ) -> Result<Self> {
        config.check()?;
        targets.check_samples(inputs.dims()[0])?;
        Ok(Self {
            config,
            make: Box::new(move |seed| Ok(make(seed).map_err(|error| ForwardError(error.to_string()))?)),
            forward: Arc::new(move |network, inputs| Ok(forward(network, inputs).into_result()?)),
            inputs: inputs.clone().without_autodiff(),
            targets: targets.clone(),
            finished: HashMap::new(),
            outputs: HashMap::new(),
            resumed: None,
        })
    }

    /// The epochs of one network that all of `wanted`, each a method and its d, cost together.
    pub fn work(&self, wanted: impl IntoIterator<Item = (Method, usize)>) -> usize {
        let jobs: HashSet<Job> = wanted
            .into_iter()
            .flat_map(|(method, d)| Job::plan(method, d.min(MAX_D), &self.config))
            .collect();
        jobs.iter().map(|job| job.work(&self.config)).sum()
    }

    /// Trains what `method` with `d` frozen members still needs.
    ///
    /// # Errors
    /// If `d` is not from 1 to 1,000, the outputs do not fit the targets, or training diverges.
    pub fn fit(&mut self, method: Method, d: usize) -> Result<Fitted<D>> {
        self.fit_observed(method, d, |_| Ok(()))
    }

    /// [`fit`](Self::fit), which shows every epoch to `observe` and stops at its first error.
    pub fn fit_observed<E: From<Error>>(
        &mut self,
        method: Method,
        d: usize,
        mut observe: impl FnMut(Progress<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Fitted<D>, E> {
        require((1..=MAX_D).contains(&d), "d", d, "from 1 to 1000").map_err(Error::from)?;
        let (plan, mut seconds) = (Job::plan(method, d, &self.config), 0.0);
        let members =
            &plan[..plan.iter().take_while(|job| matches!(job, Job::Independent(_) | Job::Cycle(_))).count()];
        for job in &plan {
            let is_star = matches!(job, Job::Last(..)) && method.is_star();
            if !self.finished.contains_key(job) {
                let frozen = is_star
                    .then(|| stacked(members.iter().map(|job| self.outputs_of(*job)).collect::<Result<_>>()?))
                    .transpose()?;
                let finished = self.train(*job, frozen, &mut observe)?;
                self.finished.insert(*job, finished);
            }
            seconds += self.finished[job].seconds;
        }
        if method.is_star() {
            seconds += members.iter().map(|job| self.outputs[job].1).sum::<f64>();
        }
        Ok(Fitted { ensemble: self.ensemble(members, plan[plan.len() - 1])?, seconds })
    }

    fn member(&self, network: &M) -> Member<D> {
        let forward = self.forward.clone();
        Member::new(network, move |network, inputs| forward(network, inputs))
    }

    fn network_of(&self, job: Job) -> &M {
        match &self.finished[&job].trained {
            Trained::Alone(network) | Trained::Star(Star { network, .. }) => network,
            Trained::Joint(joint) => &joint.networks[0],
        }
    }

    fn outputs_of(&mut self, job: Job) -> Result<Tensor<2>> {
        if !self.outputs.contains_key(&job) {
            let started = Instant::now();
            let outputs = self.member(self.network_of(job)).outputs(&self.inputs)?;
            self.outputs.insert(job, (outputs, started.elapsed().as_secs_f64()));
        }
        Ok(self.outputs[&job].0.clone())
    }

    fn ensemble(&self, members: &[Job], last: Job) -> Result<Ensemble<D>> {
        let members = Vec::from_iter(members.iter().map(|job| self.member(self.network_of(*job))));
        match &self.finished[&last].trained {
            Trained::Alone(_) if self.targets.are_classes() => Ensemble::mean(members, Blend::Probabilities),
            Trained::Alone(_) => Ensemble::mean(members, Blend::Outputs),
            Trained::Star(star) => {
                let forward = self.forward.clone();
                star.ensemble(&members, move |network, inputs| forward(network, inputs))
            }
            Trained::Joint(Joint { networks, weights }) => {
                let members = networks.iter().map(|network| self.member(network)).collect();
                Ensemble::new(members, weights.val().into_data().iter().collect(), Blend::Outputs)
            }
        }
    }

    /// What `job` starts from. `valid` gives a copy statistics of its own.
    fn start_of(&self, job: Job) -> Result<Trained<M>> {
        let device = self.inputs.device();
        let fresh =
            |job: Job, part| (self.make)(job.seed(self.config.seed, part)).map(|network| network.valid());
        let star = |network, d| Trained::Star(Star::new(network, d, &device));
        Ok(match job {
            Job::Cycle(number @ 1..) => Trained::Alone(self.network_of(Job::Cycle(number - 1)).valid()),
            Job::Independent(_) | Job::Cycle(_) | Job::WarmUp => Trained::Alone(fresh(job, 1)?),
            Job::SnapWarmUp => Trained::Alone(fresh(Job::WarmUp, 1)?),
            Job::Last(Method::SnapStarShot, d) => star(self.network_of(Job::Cycle(d - 1)).valid(), d),
            Job::Last(Method::BigNn, d) => Trained::Joint(Joint {
                networks: (1..=d + 1).map(|part| fresh(job, part)).collect::<Result<_>>()?,
                weights: Param::from_tensor(Tensor::full([d + 1], 1.0 / (d + 1) as f64, &device)),
            }),
            Job::Last(method, d) if method.warms_up() => {
                star(self.network_of(Job::warm_up(method, &self.config)).valid(), d)
            }
            // The same start as the warm methods', so that the warm-up is all that differs.
            Job::Last(_, d) => star(fresh(Job::WarmUp, 1)?, d),
        })
    }

    fn loss(&self, trained: &Trained<M>, frozen: Option<&Tensor<3>>, batch: Batch<'_>) -> Result<Tensor<1>> {
        let inputs = batch.of(&self.inputs).autodiff();
        let outputs = match (trained, frozen) {
            (Trained::Star(star), Some(frozen)) => {
                star.join(batch.of(frozen), (self.forward)(&star.network, inputs)?)?
            }
            (Trained::Alone(network) | Trained::Star(Star { network, .. }), _) => {
                (self.forward)(network, inputs)?
            }
            (Trained::Joint(Joint { networks, weights }), _) => {
                let outputs = networks.iter().map(|network| (self.forward)(network, inputs.clone()));
                Blend::Outputs.join(stacked(outputs.collect::<Result<_>>()?)?, weights.val())
            }
        };
        Ok(self.targets.of(batch).loss(outputs)?)
    }
}

impl<M, const D: usize> std::fmt::Debug for Comparison<M, D> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Comparison").field("config", &self.config).finish_non_exhaustive()
    }
}
