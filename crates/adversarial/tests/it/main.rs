//! The tests of `adversarial`.

mod corruption;
mod evaluation;
mod promises;
mod strength;
mod table;
mod training;

use adversarial::*;
use burn::tensor::{Device, Int, Tensor};
use temper_testing::{devices, random};

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn labels(classes: &[i32], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(classes, device)
}

/// A small network on samples of `size` values, of any rank.
fn network<const D: usize>(
    size: usize,
    classes: usize,
    device: &Device,
) -> impl Fn(Tensor<D>) -> Tensor<2> + use<D> {
    let (first, second) = (random([size, 9], 1, device), random([9, classes], 2, device));
    move |x| (x.reshape([-1, size as i32]) - 0.5).matmul(first.clone()).tanh().matmul(second.clone())
}

fn pixels<const D: usize>(shape: [usize; D], seed: u64, device: &Device) -> Tensor<D> {
    (random(shape, seed, device) * 0.6 + 0.5).clamp(0.0, 1.0)
}

const KINDS: usize = 13;

/// Number `kind` of all attacks, with about `steps` steps.
fn attack<const D: usize>(kind: usize, threat: Threat, steps: usize) -> Result<Box<dyn Attack<D>>> {
    let size = 2.5 * threat.epsilon() / steps as f64;
    Ok(match kind {
        0 => Box::new(GradientAttack::fgsm(threat)),
        1 => Box::new(GradientAttack::bim(threat, steps, size)?),
        2 => Box::new(GradientAttack::pgd(threat, steps, 2.0 * size)?),
        3 => Box::new(GradientAttack::pgd(threat, steps, 2.0 * size)?.with_restarts(3)?),
        4 => Box::new(GradientAttack::mi_fgsm(threat, steps, size, 1.0)?),
        5 => Box::new(Apgd::cross_entropy(threat).with_steps(steps)?.with_restarts(2)?),
        6 => Box::new(Apgd::dlr(threat).with_steps(steps)?),
        7 => Box::new(Apgd::targeted(threat).with_steps(steps)?),
        8 => Box::new(Square::new(threat).with_queries(20 * steps)?),
        9 => Box::new(AutoAttack::new(threat).with_budget(steps, 9, 5 * steps)?),
        10 => Box::new(Fab::new(threat).with_steps(steps)?),
        11 if threat.norm() == Norm::L2 => {
            Box::new(CarliniWagner::new(threat)?.with_budget(6, 10 * steps)?.with_learning_rate(0.02)?)
        }
        _ if threat.norm() == Norm::L1 => Box::new(Fab::new(threat).with_steps(steps)?),
        _ => Box::new(DeepFool::new(threat).with_steps(steps)?),
    })
}

fn predicted(logits: Tensor<2>) -> Tensor<1, Int> {
    if logits.dims()[1] == 1 { logits.greater_elem(0.0).int() } else { logits.argmax(1) }.squeeze_dim(1)
}
