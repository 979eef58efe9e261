//! The updates in plain Burn calls.

use burn::tensor::Tensor;

use super::{Optimizer, Update};

/// Returns the new weight, and brings `moments` up to date.
pub(super) fn apply<const D: usize>(
    update: Update,
    weight: Tensor<D>,
    gradient: Tensor<D>,
    moments: &mut Vec<Tensor<1>>,
) -> Tensor<D> {
    let (Optimizer::Sgd { weight_decay, .. } | Optimizer::Adam { weight_decay, .. }) = update.rule;
    let gradient = if weight_decay > 0.0 { gradient + weight.clone() * weight_decay } else { gradient };
    let gradient: Tensor<1> = gradient.reshape([weight.shape().num_elements()]);
    let direction = match update.rule {
        Optimizer::Sgd { momentum: 0.0, .. } => gradient,
        Optimizer::Sgd { momentum, nesterov, .. } => {
            let velocity = moments.remove(0) * momentum + gradient.clone();
            moments.push(velocity.clone());
            if nesterov { gradient + velocity * momentum } else { velocity }
        }
        Optimizer::Adam { betas: [first, second], epsilon, .. } => {
            let mean = moments.remove(0) * first + gradient.clone() * (1.0 - first);
            let square = moments.remove(0) * second + gradient.square() * (1.0 - second);
            moments.extend([mean.clone(), square.clone()]);
            mean / update.warmth(first) / (square.sqrt() / update.warmth(second).sqrt() + epsilon)
        }
    };
    let change = direction.reshape(weight.shape()) * update.rate;
    weight - change
}
