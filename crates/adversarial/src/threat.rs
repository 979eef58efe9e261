//! What the attacker may do, and the step that stays within it.

use burn::tensor::{DType, Tensor, TensorData};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, all_within, on_host, threads};

use crate::search::{Ball, read};
use crate::{Error, Norm, Result};
use temper_kernels::require;

/// The allowed inputs: within `epsilon` of the clean one in a norm, and within the bounds of valid values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threat {
    norm: Norm,
    epsilon: f64,
    low: f64,
    high: f64,
    grid: Option<u32>,
}

impl Threat {
    /// Changes of at most `epsilon` in `norm`, to values from 0 to 1.
    ///
    /// # Errors
    /// If `epsilon` is negative or not finite.
    pub fn new(norm: Norm, epsilon: f64) -> Result<Self> {
        require(epsilon.is_finite() && epsilon >= 0.0, "epsilon", epsilon, "finite and at least 0")?;
        Ok(Self { epsilon, ..Self::unlimited(norm) })
    }

    /// [`new`](Self::new) with [`Norm::Linf`].
    pub fn linf(epsilon: f64) -> Result<Self> {
        Self::new(Norm::Linf, epsilon)
    }

    /// [`new`](Self::new) with [`Norm::L2`].
    pub fn l2(epsilon: f64) -> Result<Self> {
        Self::new(Norm::L2, epsilon)
    }

    /// [`new`](Self::new) with [`Norm::L1`].
    pub fn l1(epsilon: f64) -> Result<Self> {
        Self::new(Norm::L1, epsilon)
    }

    /// Changes of any size, for the attacks that look for the smallest: [`Fab`](crate::Fab),
    /// [`CarliniWagner`](crate::CarliniWagner) and [`DeepFool`](crate::DeepFool).
    pub fn unlimited(norm: Norm) -> Self {
        Self { norm, epsilon: f64::INFINITY, low: 0.0, high: 1.0, grid: None }
    }

    pub(crate) fn check_limited(&self) -> Result<()> {
        Ok(require(
            self.epsilon.is_finite(),
            "epsilon",
            self.epsilon,
            "finite, unless the attack looks for the smallest change",
        )?)
    }

    /// Other bounds of valid values. Either may be infinite, as for a table's columns.
    ///
    /// # Errors
    /// Unless `low` is below `high`.
    pub fn with_bounds(self, low: f64, high: f64) -> Result<Self> {
        require(low < high, "the lower bound", low, "below the upper bound")?;
        Ok(Self { low, high, ..self })
    }

    /// Keeps attacks to whole multiples of `1 / steps`, which with 255 are the values of an 8-bit file. The inputs must
    /// be such too. Training does not follow it.
    ///
    /// # Errors
    /// If `steps` is 0.
    pub fn with_grid(self, steps: u32) -> Result<Self> {
        require(steps > 0, "the grid's number of steps", steps, "at least 1")?;
        Ok(Self { grid: Some(steps), ..self })
    }

    /// The steps of its [grid](Self::with_grid) in a unit, if it has one.
    pub fn grid(&self) -> Option<u32> {
        self.grid
    }

    /// The norm.
    pub fn norm(&self) -> Norm {
        self.norm
    }

    /// The largest allowed change.
    pub fn epsilon(&self) -> f64 {
        self.epsilon
    }

    /// The lowest and highest valid value.
    pub fn bounds(&self) -> (f64, f64) {
        (self.low, self.high)
    }

    /// Checks that `inputs`, `[batch, ...]`, are not empty and lie within the bounds. On a GPU this
    /// waits for the device.
    pub fn check<const D: usize>(&self, inputs: &Tensor<D>) -> Result<()> {
        let Self { low, high, .. } = *self;
        let len = inputs.shape().num_elements();
        if len == 0 {
            return Err(Error::Empty);
        }
        if all_within(inputs, low, high) {
            return Ok(());
        }
        // A value on a bound that its own type cannot hold exactly is inside.
        let rounded = |bound: f64| if inputs.dtype() == DType::F64 { bound } else { f64::from(bound as f32) };
        let outside =
            |(_, value): &(usize, f64)| !value.is_finite() || !(rounded(low)..=rounded(high)).contains(value);
        let (index, value) =
            inputs.to_data().iter::<f64>().enumerate().find(outside).unwrap_or((0, f64::NAN));
        Err(Error::OutOfBounds { sample: index / (len / inputs.dims()[0]), value, low, high })
    }

    /// A random allowed point.
    pub(crate) fn start<const D: usize>(&self, clean: Tensor<D>) -> Tensor<D> {
        if self.norm == Norm::L1 {
            return self.step_by_sample(
                self.norm.draw(&clean) + clean.clone(),
                clean.zeros_like(),
                clean,
                0.0,
            );
        }
        let offsets = self.norm.draw(&clean) * self.epsilon;
        self.clamp(clean + offsets)
    }

    /// The allowed point nearest to a step of `size` from `point` up `gradient`.
    pub(crate) fn step<const D: usize>(
        &self,
        point: Tensor<D>,
        gradient: Tensor<D>,
        clean: Tensor<D>,
        size: f64,
    ) -> Tensor<D> {
        if self.norm == Norm::L1 {
            return self.step_by_sample(point, gradient, clean, size);
        }
        if self.norm == Norm::Linf && on_host(&point) {
            return self.sign_step_on_host(point, gradient, clean, size as f32);
        }
        self.clamp(self.norm.project(point + self.norm.steepest(gradient) * size, clean, self.epsilon))
    }

    /// [`step`](Self::step) as attacks take it, on the host.
    fn step_by_sample<const D: usize>(
        &self,
        point: Tensor<D>,
        gradient: Tensor<D>,
        clean: Tensor<D>,
        size: f64,
    ) -> Tensor<D> {
        let like = clean.clone();
        let len = like.shape().num_elements() / like.dims()[0];
        let [mut point, gradient, clean] = [point, gradient, clean].map(read);
        let samples = point.chunks_mut(len).zip(gradient.chunks(len).zip(clean.chunks(len)));
        threads::for_each(samples, |(point, (gradient, clean))| {
            let ball = Ball { threat: *self, clean };
            ball.advance(point, gradient, size);
            ball.project(point);
        });
        Tensor::from_data(TensorData::new(point, like.shape()), (&like.device(), like.dtype()))
    }

    fn clamp<const D: usize>(&self, point: Tensor<D>) -> Tensor<D> {
        let point = if self.low.is_finite() { point.clamp_min(self.low) } else { point };
        if self.high.is_finite() { point.clamp_max(self.high) } else { point }
    }

    /// The L∞ step in one pass over memory.
    fn sign_step_on_host<const D: usize>(
        &self,
        point: Tensor<D>,
        gradient: Tensor<D>,
        clean: Tensor<D>,
        size: f32,
    ) -> Tensor<D> {
        let (device, isa) = (point.device(), Isa::current());
        let [point, gradient, clean] = [point, gradient, clean].map(HostTensor::new);
        let [epsilon, low, high] = [self.epsilon, self.low, self.high].map(|value| value as f32);
        let (mut next, chunk) = (Buffer::dirty(point.len()), threads::stream_chunk(point.len()));
        let sources = point.chunks(chunk).zip(gradient.chunks(chunk)).zip(clean.chunks(chunk));
        threads::for_each(next.chunks_mut(chunk).zip(sources), |(next, ((point, gradient), clean))| {
            isa.vectorize(
                #[inline(always)]
                move || {
                    for (((next, point), gradient), clean) in
                        next.iter_mut().zip(point).zip(gradient).zip(clean)
                    {
                        let step = if gradient.abs() > 0.0 { size.copysign(*gradient) } else { 0.0 };
                        *next = (point + step).max(clean - epsilon).min(clean + epsilon).max(low).min(high);
                    }
                },
            );
        });
        Tensor::from_data(next.into_data(point.shape().clone()), (&device, DType::F32))
    }
}
