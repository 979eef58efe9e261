//! The one loop of all attacks. Each sample has a [`Strategy`], which names a point and a loss, is shown the
//! model's answer there, and moves on. The model runs on its device, on the samples that are not finished.
//! The strategies run on the host in `f64`, each on its own, so no sample depends on its neighbours.
//!
//! An attack of your own is a [`Strategy`] and a call of [`search`]. It then has the input's checks, batching,
//! randomised models and [`evaluate`](crate::evaluate) for free:
//!
//! ```
//! use adversarial::search::{Loss, Sample, Seen, Strategy, search};
//! use adversarial::{Attack, Classifier, Goal, Result, Threat};
//! use burn::tensor::{Device, Tensor};
//!
//! /// Steps up the margin, each half as long as the one before.
//! struct Halving(Threat);
//!
//! struct Walk {
//!     point: Vec<f64>,
//!     step: f64,
//! }
//!
//! impl Strategy for Walk {
//!     fn point(&self) -> &[f64] {
//!         &self.point
//!     }
//!     fn loss(&self) -> Loss {
//!         Loss::Margin(None)
//!     }
//!     fn step(&mut self, sample: &Sample<'_>, seen: Seen<'_>) -> bool {
//!         if !seen.met {
//!             sample.ball.advance(&mut self.point, seen.gradient, self.step);
//!             sample.ball.project(&mut self.point);
//!             self.step /= 2.0;
//!         }
//!         seen.met || self.step < 1e-3
//!     }
//!     fn finish(self) -> Option<Vec<f64>> {
//!         Some(self.point)
//!     }
//! }
//!
//! impl<const D: usize> Attack<D> for Halving {
//!     fn threat(&self) -> &Threat {
//!         &self.0
//!     }
//!     fn perturb(&self, model: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
//!         let step = self.0.epsilon() / 2.0;
//!         search(&self.0, model, inputs, goal, |sample| Some(Walk { point: sample.ball.clean.to_vec(), step }))
//!     }
//! }
//!
//! let device = Device::default();
//! let model = Classifier::from_fn(|x: Tensor<2>| x - 0.5);
//! let inputs = Tensor::from_data([[0.6], [0.9]], &device);
//! let score = adversarial::evaluate(&model, &Halving(Threat::linf(0.25)?), inputs, Tensor::from_data([1, 1], &device), 2)?;
//! assert_eq!(score.robust, [false, true]);
//! # Ok::<(), adversarial::Error>(())
//! ```

mod ball;
mod grid;
mod loss;
mod sparse;

pub use ball::Ball;
pub(crate) use ball::total;
use burn::tensor::{DType, Tensor, TensorData};
pub(crate) use loss::ranking;
pub use loss::{Aim, Loss};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use temper_kernels::{Buffer, HostTensor, Parameter, threads};

use crate::error::check_finite;
use crate::{Classifier, Error, Goal, Result, Threat};

/// What an attack does for one sample.
pub trait Strategy: Send {
    /// Whether it needs gradients.
    const WHITE_BOX: bool = true;

    /// Where the model is asked next.
    fn point(&self) -> &[f64];
    /// What is to be climbed there.
    fn loss(&self) -> Loss;
    /// Moves on, and returns whether it is finished.
    fn step(&mut self, sample: &Sample<'_>, seen: Seen<'_>) -> bool;
    /// The allowed point to return, or `None` for the clean one.
    fn finish(self) -> Option<Vec<f64>>;
}

/// The model's answer at a strategy's point. For a randomised model, all of it is the mean over draws.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    /// The strategy's [`Loss`].
    pub loss: f64,
    /// The loss's gradient, flat like the point. It is empty for a black box.
    pub gradient: &'a [f64],
    /// Whether the goal is met. For a randomised model, on every draw.
    pub met: bool,
}

/// One sample's task.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// The points that are allowed.
    pub ball: Ball<'a>,
    /// The class to leave or reach.
    pub aim: Aim,
    /// The logits at the clean point. There are at least two.
    pub logits: &'a [f64],
    /// Whether a point that met the goal may fail to next time, so that the search should go on.
    pub randomized: bool,
}

impl Sample<'_> {
    /// Whether the clean point already meets the goal for certain.
    pub fn is_met(&self) -> bool {
        !self.randomized && self.aim.is_met(self.logits)
    }

    /// A generator that follows from the sample's values, not from its place in the batch.
    pub fn generator(&self, seed: u64) -> ChaCha8Rng {
        let mix = |hash: u64, value: &f64| {
            (hash.rotate_left(23) ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(self.ball.clean.iter().fold(0, mix));
        generator
    }

    /// The margins to climb one after the other: the goal's own if it is targeted, else towards each of
    /// the `count` likeliest other classes.
    pub fn rivals(&self, count: usize) -> Vec<Option<usize>> {
        if self.aim.targeted {
            return vec![None];
        }
        ranking(self.logits)
            .into_iter()
            .filter(|class| *class != self.aim.class)
            .take(count)
            .map(Some)
            .collect()
    }
}

/// Checks the input, and runs the strategy that `start` makes for each sample. One without a strategy stays as it is.
///
/// # Shapes
/// `inputs` and the output: `[batch, ...]`.
///
/// # Errors
/// As [`Attack::perturb`](crate::Attack::perturb), and if a strategy names a point of another length than its sample.
pub fn search<R: Strategy, const D: usize>(
    threat: &Threat,
    classifier: &Classifier<'_, D>,
    inputs: Tensor<D>,
    goal: &Goal,
    start: impl Fn(&Sample<'_>) -> Option<R> + Sync,
) -> Result<Tensor<D>> {
    let (inputs, count) = (inputs.clone().without_autodiff(), inputs.dims()[0]);
    threat.check(&inputs)?;
    goal.check_count(count)?;
    let logits = classifier.logits(inputs.clone())?;
    goal.check_classes(&logits)?;
    let logits = read_logits(logits)?;
    if threat.epsilon() == 0.0 {
        return Ok(inputs);
    }
    let (clean, randomized) = (read(inputs.clone()), classifier.draws() > 1);
    if let Some(steps) = threat.grid().map(f64::from) {
        let stray = clean.iter().find(|value| (*value * steps - (*value * steps).round()).abs() > 1e-3);
        stray
            .map_or(Ok(()), |value| Err(Parameter::new("an input's value", value, "on the threat's grid")))?;
    }
    let rows = clean.chunks(clean.len() / count).zip(logits.chunks(logits.len() / count)).zip(goal.aims());
    let samples = Vec::from_iter(rows.map(|((clean, logits), aim)| Sample {
        ball: Ball { threat: *threat, clean },
        aim,
        logits,
        randomized,
    }));
    let mut strategies = threads::map(&samples, &start);

    let mut active = Vec::from_iter(
        samples
            .iter()
            .zip(&mut strategies)
            .filter_map(|(sample, strategy)| Some((sample, strategy.as_mut()?))),
    );
    while !active.is_empty() {
        let points =
            write_allowed(active.iter().map(|(sample, strategy)| (&sample.ball, strategy.point())), &inputs)?;
        let (losses, met, gradient) = ask(classifier, points, &active)?;
        let (len, gradient) = (clean.len() / count, gradient.map(Values::new));
        let finished = threads::map(active.iter_mut().enumerate(), |(row, (sample, strategy))| {
            let gradient =
                gradient.as_ref().map_or(Vec::new(), |gradient| gradient.part(row * len..(row + 1) * len));
            strategy.step(sample, Seen { loss: losses[row], gradient: &gradient, met: met[row] })
        });
        let mut finished = finished.into_iter();
        active.retain(|_| finished.next() == Some(false));
    }
    let found = Vec::from_iter(strategies.into_iter().map(|strategy| strategy.and_then(Strategy::finish)));
    let points = found
        .iter()
        .zip(&samples)
        .map(|(found, sample)| (&sample.ball, found.as_deref().unwrap_or(sample.ball.clean)));
    write_allowed(points, &inputs)
}

/// Each strategy's loss and whether its goal is met, and the losses' gradient.
#[allow(clippy::type_complexity, reason = "the three are used once, side by side")]
fn ask<R: Strategy, const D: usize>(
    classifier: &Classifier<'_, D>,
    points: Tensor<D>,
    active: &[(&Sample<'_>, &mut R)],
) -> Result<(Vec<f64>, Vec<bool>, Option<Tensor<D>>)> {
    let (mut losses, mut met, mut sum) =
        (vec![0.0; active.len()], vec![true; active.len()], None::<Tensor<D>>);
    let (classes, share) = (active[0].0.logits.len(), (classifier.draws() as f64).recip());
    for _ in 0..classifier.draws() {
        // Scores the logits, and returns the losses' slopes in them.
        let mut score = |logits: Tensor<2>| {
            let (width, values) = (logits.dims()[1], read_logits(logits)?);
            if width.max(2) != classes {
                return Err(Error::Unsteady);
            }
            let mut slopes = vec![0.0; values.len()];
            for (row, ((sample, strategy), (logits, slopes))) in
                active.iter().zip(values.chunks(classes).zip(slopes.chunks_mut(classes))).enumerate()
            {
                losses[row] += share * strategy.loss().evaluate(sample.aim, logits, slopes);
                met[row] &= sample.aim.is_met(logits);
            }
            let slopes = slopes
                .chunks(classes)
                .flat_map(|slopes| &slopes[classes - width..])
                .map(|slope| share * slope);
            Ok(TensorData::new(slopes.collect(), [active.len(), width]))
        };
        if !R::WHITE_BOX {
            score(classifier.logits(points.clone())?)?;
            continue;
        }
        let weighted = |logits: Tensor<2>| {
            Ok(Tensor::from_data(score(logits.clone())?, (&logits.device(), logits.dtype())) * logits)
        };
        let (_, gradient) = classifier.gradient(points.clone(), weighted)?;
        sum = Some(sum.into_iter().fold(gradient, |gradient, sum| gradient + sum));
    }
    sum.iter().try_for_each(|gradient| check_finite("gradients", gradient))?;
    Ok((losses, met, sum))
}

/// A tensor's values on the host, without a copy where they are there already.
enum Values {
    Single(HostTensor),
    Double(TensorData),
}

impl Values {
    fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        if tensor.dtype() == DType::F64 {
            Self::Double(tensor.into_data())
        } else {
            Self::Single(HostTensor::new(tensor))
        }
    }

    fn part(&self, range: std::ops::Range<usize>) -> Vec<f64> {
        match self {
            Self::Single(values) => values[range].iter().map(|value| f64::from(*value)).collect(),
            Self::Double(values) => values.as_slice().expect("the values are f64")[range].to_vec(),
        }
    }
}

pub(crate) fn read<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    let len = tensor.shape().num_elements();
    Values::new(tensor).part(0..len)
}

/// `[batch, classes]`, where a single logit gets a 0 in front of it.
pub(crate) fn read_logits(logits: Tensor<2>) -> Result<Vec<f64>> {
    let (is_single, values) = (logits.dims()[1] == 1, read(logits));
    if !values.iter().all(|value| value.is_finite()) {
        return Err(Error::NonFinite("logits"));
    }
    Ok(if is_single { values.into_iter().flat_map(|logit| [0.0, logit]).collect() } else { values })
}

/// [`write`], for points that their threat's grid may have to move. A strategy goes on from its own point, so that
/// small steps add up.
fn write_allowed<'a, const D: usize>(
    points: impl Iterator<Item = (&'a Ball<'a>, &'a [f64])>,
    like: &Tensor<D>,
) -> Result<Tensor<D>> {
    let points = Vec::from_iter(points);
    if points.iter().all(|(ball, point)| ball.threat.grid().is_none() || point.len() != ball.clean.len()) {
        return write(&Vec::from_iter(points.iter().map(|(_, point)| *point)), like);
    }
    let moved = threads::map(points, |(ball, point)| ball.on_grid(point));
    write(&Vec::from_iter(moved.iter().map(Vec::as_slice)), like)
}

/// `rows` as samples like those of `like`.
fn write<const D: usize>(rows: &[&[f64]], like: &Tensor<D>) -> Result<Tensor<D>> {
    let mut shape = like.dims();
    let len = shape[1..].iter().product();
    if let Some(row) = rows.iter().find(|row| row.len() != len) {
        return Err(Parameter::new("the length of a strategy's point", row.len(), len).into());
    }
    shape[0] = rows.len();
    let data = if like.dtype() == DType::F64 {
        TensorData::new(rows.concat(), shape)
    } else {
        let (mut values, share) =
            (Buffer::dirty(rows.len() * len), threads::stream_chunk(rows.len() * len).div_ceil(len));
        threads::for_each(values.chunks_mut(share * len).zip(rows.chunks(share)), |(values, rows)| {
            for (values, row) in values.chunks_exact_mut(len).zip(rows) {
                values.iter_mut().zip(*row).for_each(|(value, exact)| *value = *exact as f32);
            }
        });
        values.into_data(shape)
    };
    Ok(Tensor::from_data(data, (&like.device(), like.dtype())))
}
