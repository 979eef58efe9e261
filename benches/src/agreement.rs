//! Holds a backend to flex's results, with the same weights and inputs on both.

use adversarial::{Attack, Classifier, Goal, GradientAttack, Threat};
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use fuzzy_nn::{Rfnn, RfnnConfig};
use temper_lab::Failure;
use temper_nets::{
    LeNet, LeNetConfig, Mlp, MlpConfig, SmallCnn, SmallCnnConfig, WideResNet, WideResNetConfig,
};
use temper_testing::{numbers, random, weight_gradients};
use tproduct::{TNet, TNetConfig, Transform, product, robust_pca};

/// Arrays that are computed on a device.
pub type Results = fn(&Device) -> Result<Vec<Vec<f64>>, Failure>;

/// What is compared.
pub const CASES: [(&str, Results); 8] = [
    ("mlp", mlp),
    ("tnn", tnn),
    ("lenet", lenet),
    ("pgd", pgd),
    ("rfnn", rfnn),
    ("wrn", wide_resnet),
    ("nuclear", nuclear),
    ("robust-pca", recovery),
];

/// The largest distance between an array on `device` and on `reference`, over the norm of the second.
pub fn difference(results: Results, device: &Device, reference: &Device) -> Result<f64, Failure> {
    let relative = |(found, expected): (Vec<f64>, Vec<f64>)| {
        let squares: f64 =
            found.iter().zip(&expected).map(|(found, expected)| (found - expected).powi(2)).sum();
        (squares / expected.iter().map(|value| value * value).sum::<f64>()).sqrt()
    };
    let distances = results(device)?.into_iter().zip(results(reference)?).map(relative);
    // Unlike `f64::max`, this order keeps NaN.
    Ok(distances.map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN))
}

/// A network's outputs in training, and the gradients of its inputs and of all its weights together.
fn pass<M: Module, const D: usize>(
    network: M,
    forward: impl Fn(&M, Tensor<D>) -> Tensor<2>,
    shape: [usize; D],
    device: &Device,
) -> Result<Vec<Vec<f64>>, Failure> {
    let network = network.train();
    let inputs = random(shape, 1, device).autodiff().require_grad();
    let outputs = forward(&network, inputs.clone());
    let gradients = (outputs.clone() * random(outputs.dims(), 2, device)).sum().backward();
    let of_inputs = inputs.grad(&gradients).ok_or("the inputs have no gradient")?;
    let of_weights = weight_gradients(&network, &gradients).iter().flat_map(numbers).collect();
    Ok(vec![numbers(&outputs), numbers(&of_inputs), of_weights])
}

fn mlp(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let network = MlpConfig::new([13, 128, 64, 1]).with_batch_norm(true).with_seed(0).init(device)?;
    pass(network, Mlp::forward, [32, 13], device)
}

fn tnn(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let network = TNetConfig::new(28, 28, &Transform::dct(28)?).with_seed(0).init(device)?;
    pass(network, TNet::forward, [50, 28, 28], device)
}

fn lenet(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    pass(LeNetConfig::new([1, 28, 28], 10).with_seed(0).init(device)?, LeNet::forward, [8, 1, 28, 28], device)
}

fn rfnn(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let network =
        RfnnConfig::new(24, 6).with_rules(10).with_seed(0).init_from(&random([256, 24], 3, device))?;
    pass(network, Rfnn::forward, [256, 24], device)
}

fn wide_resnet(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let network = WideResNetConfig::new(10, 1, 10).with_seed(0).init(device)?;
    pass(network, WideResNet::forward, [4, 3, 16, 16], device)
}

/// The logits at the examples of an attack.
fn pgd(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let network = SmallCnnConfig::new([1, 28, 28], 10).with_seed(0).init(device)?;
    let classifier = Classifier::new(&network, SmallCnn::forward);
    let images = random([8, 1, 28, 28], 1, device).abs();
    let goal = Goal::Untargeted(classifier.logits(images.clone())?.argmax(1).squeeze_dim(1));
    let examples = GradientAttack::pgd(Threat::linf(0.01)?, 5, 0.003)?.perturb(&classifier, images, &goal)?;
    Ok(vec![numbers(&classifier.logits(examples)?)])
}

fn nuclear(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let weight = random([32, 24, 8], 1, device).autodiff().require_grad();
    let norm = tproduct::nuclear_norm(weight.clone(), &Transform::dct(8)?)?;
    Ok(vec![numbers(&norm), numbers(&weight.grad(&norm.backward()).ok_or("the norm has no gradient")?)])
}

fn recovery(device: &Device) -> Result<Vec<Vec<f64>>, Failure> {
    let dct = Transform::dct(8)?;
    let clean = product(random([30, 2, 8], 1, device), random([2, 30, 8], 2, device), &dct)?;
    let errors = random([30, 30, 8], 3, device).greater_elem(0.9).float() * 5.0;
    Ok(vec![numbers(&robust_pca(clean + errors, &dct)?.low_rank)])
}
