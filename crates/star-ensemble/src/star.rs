//! The star: `Σᵢ wᵢ fᵢ(x)` with `w = softmax(θ)`, where only the last `fᵢ` and `θ` are trained.

use burn::module::{Module, Param};
use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use temper_kernels::{HostTensor, Input, Kernel, Outputs, apply, on_host};

use crate::error::check_shape;
use crate::member::stacked;
use crate::{Blend, Ensemble, Member, Result};

/// The trainable part of a star: its last network, and a convex weight for every member. The frozen
/// members stay outside, so no optimiser can reach them. Use it in a training loop of your own,
/// as with augmentation; [`StarConfig::fit`](crate::StarConfig::fit) is the usual one.
#[derive(Module, Debug)]
pub struct Star<M> {
    /// The last network.
    pub network: M,
    /// `θ`, `[frozen + 1]`.
    logits: Param<Tensor<1>>,
}

impl<M: Module> Star<M> {
    /// A star of `network` beside `frozen` members, with equal weights.
    pub fn new(network: M, frozen: usize, device: &Device) -> Self {
        Self { network, logits: Param::from_tensor(Tensor::zeros([frozen + 1], device)) }
    }

    /// The weights, `[frozen + 1]`: at least 0, with the sum 1, and the last network's last.
    pub fn weights(&self) -> Tensor<1> {
        softmax(self.logits.val(), 0)
    }

    /// The weighted sum of the frozen members' outputs and the last network's `own`.
    ///
    /// # Shapes
    /// `frozen`: `[batch, frozen, outputs]`. `own` and the output: `[batch, outputs]`.
    ///
    /// # Errors
    /// If the shapes do not agree.
    pub fn join(&self, frozen: Tensor<3>, own: Tensor<2>) -> Result<Tensor<2>> {
        let (logits, [batch, outputs], found) = (self.logits.val(), own.dims(), frozen.dims());
        let needed = [batch, logits.dims()[0] - 1, outputs];
        check_shape(
            found == needed,
            format_args!(
                "the frozen members' outputs have shape {found:?}, but the last network's need {needed:?}"
            ),
        )?;
        if on_host(&frozen) && on_host(&own) && on_host(&logits) {
            return Ok(apply(Join, [Input::from(frozen), own.into(), logits.into()]));
        }
        Ok(Blend::Outputs.join(Tensor::cat(vec![frozen, own.unsqueeze_dim(1)], 1), self.weights()))
    }

    /// [`join`](Self::join) for `inputs`, `[batch, ...]`, that are not known beforehand. The `frozen` members are
    /// run on them, and the result is differentiable in them, as adversarial training needs.
    ///
    /// # Errors
    /// If the shapes do not agree.
    pub fn forward<O: Outputs, const D: usize>(
        &self,
        frozen: &[Member<D>],
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
    ) -> Result<Tensor<2>> {
        if frozen.is_empty() && self.logits.dims() == [1] {
            return Ok(forward(&self.network, inputs).into_result()?);
        }
        self.join(
            stacked(frozen.iter().map(|member| member.forward(inputs.clone())).collect::<Result<_>>()?)?,
            forward(&self.network, inputs).into_result()?,
        )
    }

    /// The finished ensemble of the `frozen` members and this network, whose forward function is `forward`.
    ///
    /// # Errors
    /// If the star was made for another number of members.
    pub fn ensemble<O: Outputs, const D: usize>(
        &self,
        frozen: &[Member<D>],
        forward: impl Fn(&M, Tensor<D>) -> O + Send + Sync + 'static,
    ) -> Result<Ensemble<D>>
    where
        M: Sync + 'static,
    {
        let members = frozen.iter().cloned().chain([Member::new(&self.network, forward)]).collect();
        Ensemble::new(members, self.weights().into_data().iter().collect(), Blend::Outputs)
    }
}

/// The softmax and the sum as one operation, which keeps a star's step as cheap as one network's.
struct Join;

/// Each sample's outputs of `member`, which is the last network after the frozen ones.
fn rows_of(inputs: &[HostTensor], member: usize) -> impl Iterator<Item = &[f32]> {
    let [_, frozen, outputs] = inputs[0].dims();
    let (values, stride) = if member < frozen {
        (&inputs[0][member * outputs..], frozen * outputs)
    } else {
        (&*inputs[1], outputs)
    };
    values.chunks(stride).map(move |row| &row[..outputs])
}

impl Kernel for Join {
    /// The inputs and the weights.
    type Saved = (Vec<HostTensor>, Vec<f32>);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let (shape @ [_, outputs], largest) =
            (inputs[1].dims(), inputs[2].iter().copied().fold(f32::MIN, f32::max));
        let mut weights = Vec::from_iter(inputs[2].iter().map(|logit| (logit - largest).exp()));
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let mut sums = vec![0.0; inputs[1].len()];
        for (member, weight) in weights.iter().enumerate() {
            for (sums, row) in sums.chunks_exact_mut(outputs).zip(rows_of(&inputs, member)) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        (TensorData::new(sums, shape), (inputs, weights))
    }

    fn backward(
        &self,
        (inputs, weights): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let shape @ [_, frozen, outputs] = inputs[0].dims();
        let scaled = |weights: &[f32]| {
            let rows = gradient
                .chunks_exact(outputs)
                .flat_map(|row| weights.iter().map(move |weight| (row, weight)));
            let mut values = Vec::with_capacity(gradient.len() * weights.len());
            rows.for_each(|(row, weight)| values.extend(row.iter().map(|value| value * weight)));
            values
        };
        let of_logits = || {
            let slope = |member| -> f32 {
                let pairs = gradient.chunks_exact(outputs).zip(rows_of(inputs, member));
                pairs.map(|(gradient, row)| gradient.iter().zip(row).map(|(a, b)| a * b).sum::<f32>()).sum()
            };
            let slopes = Vec::from_iter((0..=frozen).map(slope));
            let mean: f32 = slopes.iter().zip(weights).map(|(slope, weight)| slope * weight).sum();
            Vec::from_iter(slopes.iter().zip(weights).map(|(slope, weight)| weight * (slope - mean)))
        };
        vec![
            wanted[0].then(|| TensorData::new(scaled(&weights[..frozen]), shape)),
            wanted[1].then(|| TensorData::new(scaled(&weights[frozen..]), inputs[1].shape().clone())),
            wanted[2].then(|| TensorData::new(of_logits(), [frozen + 1])),
        ]
    }
}
