//! The updates in plain Burn calls.

use burn::tensor::Tensor;

use super::{Decay, Optimizer, Update};

/// Returns the new weight, and brings `moments` up to date.
pub(super) fn apply<const D: usize>(
    update: Update,
    weight: Tensor<D>,
    gradient: Tensor<D>,
    moments: &mut Vec<Tensor<1>>,
) -> Tensor<D> {
    let Decay { in_gradient, apart } = update.rule.decay();
    let gradient = if in_gradient > 0.0 { gradient + weight.clone() * in_gradient } else { gradient };
    let weight = if apart > 0.0 { weight * (1.0 - update.rate * apart) } else { weight };
    let gradient: Tensor<1> = gradient.reshape([weight.shape().num_elements()]);
    let direction = match update.rule {
        Optimizer::Sgd { momentum: 0.0, .. } => gradient,
        Optimizer::Sgd { momentum, nesterov, .. } => {
            let velocity = moments.remove(0) * momentum + gradient.clone();
            moments.push(velocity.clone());
            if nesterov { gradient + velocity * momentum } else { velocity }
        }
        Optimizer::Burn(_) => unreachable!("Burn takes its own steps"),
        Optimizer::Adam { betas: [first, second], epsilon, .. }
        | Optimizer::AdamW { betas: [first, second], epsilon, .. } => {
            let mean = moments.remove(0) * first + gradient.clone() * (1.0 - first);
            let square = moments.remove(0) * second + gradient.square() * (1.0 - second);
            moments.extend([mean.clone(), square.clone()]);
            mean / update.warmth(first) / (square.sqrt() / update.warmth(second).sqrt() + epsilon)
        }
    };
    let change = direction.reshape(weight.shape()) * update.rate;
    weight - change
}
