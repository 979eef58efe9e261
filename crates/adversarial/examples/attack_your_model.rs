//! Train a model of your own, and find out how much of its accuracy survives an attack.

use adversarial::{AutoAttack, Classifier, Threat, check_gradients, cross_entropy, evaluate_epsilons};
use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Distribution, Int, Tensor};
use temper_train::{Flow, Optimizer, TrainConfig};

#[derive(Module, Debug)]
struct Net {
    hidden: Linear,
    head: Linear,
}

impl Net {
    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        // Normalisation belongs in here, so that ε is in the inputs' own units.
        self.head.forward(relu(self.hidden.forward(inputs * 2.0 - 1.0)))
    }
}

/// Eight values from 0 to 1. The class is the place of the largest of the first three.
fn examples(count: usize, device: &Device) -> (Tensor<2>, Tensor<1, Int>) {
    let inputs = Tensor::<2>::random([count, 8], Distribution::Default, device);
    (inputs.clone(), inputs.narrow(1, 0, 3).argmax(1).squeeze_dim(1))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::default();
    let net =
        Net { hidden: LinearConfig::new(8, 32).init(&device), head: LinearConfig::new(32, 3).init(&device) };
    let ((inputs, labels), mut trainer) =
        (examples(2000, &device), TrainConfig::new(Optimizer::adam(), 0.01).init(net)?);
    trainer.fit(
        2000,
        |net, batch| Ok(cross_entropy(net.forward(batch.of(&inputs)), batch.labels(&labels)).mean()),
        |_, _| Ok::<_, temper_train::Error>(Flow::Continue),
    )?;

    let ((inputs, labels), classifier) =
        (examples(200, &device), Classifier::new(trainer.model(), Net::forward));
    let (epsilons, attack_at) =
        ([0.0, 0.02, 0.05, 0.1], |epsilon| Ok(AutoAttack::new(Threat::linf(epsilon)?)));
    let accuracies =
        evaluate_epsilons(&classifier, (&epsilons, attack_at), inputs.clone(), labels.clone(), 200)?;
    for (epsilon, accuracy) in epsilons.iter().zip(accuracies) {
        println!("ε = {epsilon}: {:.1} % correct", 100.0 * accuracy);
    }
    for sign in check_gradients(&classifier, Threat::linf(0.1)?, inputs, labels)? {
        println!("The gradients may be masked: {sign}.");
    }
    Ok(())
}
