//! The one loop of all attacks. Each sample has a [`Rule`], which names a point and a loss, is shown the
//! model's answer there, and moves on. The model runs on its device, on the samples that are not finished.
//! The rules run on the host in `f64`, each on its own, so no sample depends on its neighbours.

mod ball;
mod loss;

pub(crate) use ball::{Ball, total};
use burn::tensor::{DType, Tensor, TensorData};
pub(crate) use loss::{Aim, Loss};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use temper_kernels::{Buffer, HostTensor, threads};

use crate::error::check_finite;
use crate::{Classifier, Error, Goal, Result, Threat};

/// What an attack does for one sample.
pub(crate) trait Rule: Send {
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

/// The model's answer at a rule's point. For a randomised model, all of it is the mean over draws.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a> {
    pub loss: f64,
    /// The loss's. It is empty for a black box.
    pub gradient: &'a [f64],
    /// Whether the goal is met. For a randomised model, on every draw.
    pub met: bool,
}

/// One sample's task.
pub(crate) struct Sample<'a> {
    pub ball: Ball<'a>,
    pub aim: Aim,
    /// At the clean point, and at least two.
    pub logits: &'a [f64],
    /// Whether a point that met the goal may fail to next time, so that the search should go on.
    pub randomized: bool,
}

impl Sample<'_> {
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
        loss::ranking(self.logits)
            .into_iter()
            .filter(|class| *class != self.aim.class)
            .take(count)
            .map(Some)
            .collect()
    }
}

/// Checks the input, and runs the rule that `start` makes for each sample. One without a rule stays as it is.
pub(crate) fn search<R: Rule, const D: usize>(
    threat: &Threat,
    (classifier, inputs, goal): (&Classifier<'_, D>, Tensor<D>, &Goal),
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
    let rows = clean.chunks(clean.len() / count).zip(logits.chunks(logits.len() / count)).zip(goal.aims());
    let samples = Vec::from_iter(rows.map(|((clean, logits), aim)| Sample {
        ball: Ball { threat: *threat, clean },
        aim,
        logits,
        randomized,
    }));
    let mut rules = threads::map(&samples, &start);

    let mut active = Vec::from_iter(
        samples.iter().zip(&mut rules).filter_map(|(sample, rule)| Some((sample, rule.as_mut()?))),
    );
    while !active.is_empty() {
        let points = write(&Vec::from_iter(active.iter().map(|(_, rule)| rule.point())), &inputs);
        let (losses, met, gradient) = ask(classifier, points, &active)?;
        let (len, gradient) = (clean.len() / count, gradient.map(Values::new));
        let finished = threads::map(active.iter_mut().enumerate(), |(row, (sample, rule))| {
            let gradient =
                gradient.as_ref().map_or(Vec::new(), |gradient| gradient.part(row * len..(row + 1) * len));
            rule.step(sample, Seen { loss: losses[row], gradient: &gradient, met: met[row] })
        });
        let mut finished = finished.into_iter();
        active.retain(|_| finished.next() == Some(false));
    }
    let found = Vec::from_iter(rules.into_iter().map(|rule| rule.and_then(Rule::finish)));
    Ok(write(
        &Vec::from_iter(
            found.iter().zip(&samples).map(|(found, sample)| found.as_deref().unwrap_or(sample.ball.clean)),
        ),
        &inputs,
    ))
}

/// Each rule's loss and whether its goal is met, and the losses' gradient.
#[allow(clippy::type_complexity, reason = "the three are used once, side by side")]
fn ask<R: Rule, const D: usize>(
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
            for (row, ((sample, rule), (logits, slopes))) in
                active.iter().zip(values.chunks(classes).zip(slopes.chunks_mut(classes))).enumerate()
            {
                losses[row] += share * rule.loss().evaluate(sample.aim, logits, slopes);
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

fn read<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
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

/// `rows` as samples like those of `like`.
fn write<const D: usize>(rows: &[&[f64]], like: &Tensor<D>) -> Tensor<D> {
    let (mut shape, len) = (like.dims(), rows[0].len());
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
    Tensor::from_data(data, (&like.device(), like.dtype()))
}
