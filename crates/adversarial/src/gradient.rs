//! The gradient loop: FGSM (Goodfellow et al. 2015), BIM (Kurakin et al. 2017) and PGD (Madry et al. 2018).

use burn::tensor::{Int, Tensor};

use crate::error::{check_finite, require};
use crate::norm::Noise;
use crate::{Attack, Classifier, Goal, Result, Threat};

/// Steps up the gradient, each projected back to the allowed inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientAttack {
    threat: Threat,
    steps: usize,
    step_size: f64,
    random_start: bool,
    restarts: usize,
    seed: u64,
    stop_when_met: bool,
}

impl GradientAttack {
    /// One step of size ε.
    pub fn fgsm(threat: Threat) -> Self {
        Self {
            threat,
            steps: 1,
            step_size: threat.epsilon(),
            random_start: false,
            restarts: 1,
            seed: 0,
            stop_when_met: false,
        }
    }

    /// `steps` steps of `step_size` from the clean input. The result is the last point.
    ///
    /// # Errors
    /// If `steps` is 0, or `step_size` is negative or not finite.
    pub fn bim(threat: Threat, steps: usize, step_size: f64) -> Result<Self> {
        require(steps > 0, "the number of steps", steps, "at least 1")?;
        require(
            step_size.is_finite() && step_size >= 0.0,
            "the step size",
            step_size,
            "finite and at least 0",
        )?;
        Ok(Self { steps, step_size, ..Self::fgsm(threat) })
    }

    /// As [`bim`](Self::bim), from a random start. A sample leaves the batch at the first point
    /// that meets the goal.
    pub fn pgd(threat: Threat, steps: usize, step_size: f64) -> Result<Self> {
        Ok(Self { random_start: true, stop_when_met: true, ..Self::bim(threat, steps, step_size)? })
    }

    /// Tries `restarts` random starts in all, each on the samples that withstood the ones before.
    ///
    /// # Errors
    /// If `restarts` is 0.
    pub fn with_restarts(self, restarts: usize) -> Result<Self> {
        require(restarts > 0, "the number of restarts", restarts, "at least 1")?;
        Ok(Self { restarts, random_start: true, ..self })
    }

    /// The seed of the random starts; 0 by default. Training draws them from Burn's generator instead.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// What the attack may do.
    pub fn threat(&self) -> &Threat {
        &self.threat
    }

    /// Takes every step on every sample. Unless `checked`, nothing is read back from the device.
    pub(crate) fn training_examples<const D: usize>(
        &self,
        classifier: &Classifier<'_, D>,
        clean: Tensor<D>,
        goal: &Goal,
        checked: bool,
    ) -> Result<Tensor<D>> {
        let search = Search { samples: Vec::new(), point: clean.clone(), clean, goal: goal.clone() };
        let attack = Self { stop_when_met: false, ..*self };
        Ok(attack.climb(classifier, search, Noise::Device, checked, &mut Vec::new())?.point)
    }

    /// One run from one start. Samples that stop early move from the search to `done`.
    fn climb<const D: usize>(
        &self,
        classifier: &Classifier<'_, D>,
        mut search: Search<D>,
        noise: Noise,
        checked: bool,
        done: &mut Vec<Search<D>>,
    ) -> Result<Search<D>> {
        if self.random_start {
            search.point = self.threat.start(search.clean.clone(), noise);
        }
        for step in 0..self.steps {
            let (logits, gradient) = classifier.gradient(search.point.clone(), |logits| {
                if checked && step == 0 {
                    search.goal.check_classes(&logits)?;
                }
                Ok(search.goal.gain(logits))
            })?;
            if checked {
                check_finite("logits", &logits)?;
                check_finite("gradients", &gradient)?;
            }
            if self.threat.epsilon() == 0.0 {
                break;
            }
            let next = self.threat.step(search.point.clone(), gradient, search.clean.clone(), self.step_size);
            if !self.stop_when_met {
                search.point = next;
                continue;
            }
            let met = search.met(logits);
            if met.iter().all(|met| *met) {
                break;
            }
            done.extend(search.part(&met, true));
            search.point = next;
            search = search.part(&met, false).expect("some sample has not met the goal");
        }
        Ok(search)
    }
}

impl<const D: usize> Attack<D> for GradientAttack {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        let (clean, count) = (inputs.clone().without_autodiff(), inputs.dims()[0]);
        self.threat.check(&clean)?;
        goal.check_count(count)?;

        let mut done = Vec::new();
        let mut remaining =
            Some(Search { samples: (0..count).collect(), point: clean.clone(), clean, goal: goal.clone() });
        for restart in 0..self.restarts {
            let Some(search) = remaining.take() else { break };
            let search =
                self.climb(classifier, search, Noise::Shared { seed: self.seed, restart }, true, &mut done)?;
            if restart + 1 == self.restarts {
                done.push(search);
            } else {
                let met = search.met(classifier.logits(search.point.clone())?);
                done.extend(search.part(&met, true));
                remaining = search.part(&met, false);
            }
        }
        Ok(Search::in_order(done))
    }
}

/// The samples that an attack is working on.
#[derive(Clone)]
struct Search<const D: usize> {
    /// Their places in the caller's batch.
    samples: Vec<usize>,
    clean: Tensor<D>,
    point: Tensor<D>,
    goal: Goal,
}

impl<const D: usize> Search<D> {
    fn met(&self, logits: Tensor<2>) -> Vec<bool> {
        self.goal.is_met(logits).into_data().iter().collect()
    }

    /// The samples whose flag equals `wanted`, if there are any.
    fn part(&self, flags: &[bool], wanted: bool) -> Option<Self> {
        let rows: Vec<usize> = (0..flags.len()).filter(|row| flags[*row] == wanted).collect();
        if rows.len() == flags.len() {
            return Some(self.clone());
        }
        let indices = (!rows.is_empty()).then(|| self.indices(&rows))?;
        Some(Self {
            samples: rows.iter().map(|row| self.samples[*row]).collect(),
            clean: self.clean.clone().select(0, indices.clone()),
            point: self.point.clone().select(0, indices.clone()),
            goal: self.goal.select(indices),
        })
    }

    fn indices(&self, rows: &[usize]) -> Tensor<1, Int> {
        Tensor::from_data(
            rows.iter().map(|row| *row as i64).collect::<Vec<_>>().as_slice(),
            &self.point.device(),
        )
    }

    /// The points of all parts, in the order of the caller's batch.
    fn in_order(parts: Vec<Self>) -> Tensor<D> {
        if let [whole] = parts.as_slice() {
            return whole.point.clone();
        }
        let samples: Vec<usize> = parts.iter().flat_map(|part| part.samples.iter().copied()).collect();
        let mut rows: Vec<usize> = (0..samples.len()).collect();
        rows.sort_by_key(|row| samples[*row]);
        let rows = parts[0].indices(&rows);
        Tensor::cat(parts.into_iter().map(|part| part.point).collect(), 0).select(0, rows)
    }
}
