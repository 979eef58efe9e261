//! No kernel's result depends on the number of threads. The sizes are large enough to be shared among many.

use burn::module::Module;
use burn::tensor::Tensor;
use fuzzy_nn::{CMeansConfig, Rfnn, RfnnConfig};
use temper_nets::{LeNet, LeNetConfig, Mlp, MlpConfig, WideResNet, WideResNetConfig};
use temper_testing::{numbers, random, weight_gradients};
use temper_train::Targets;
use tproduct::{TNet, TNetConfig, Transform, nuclear_norm};

use crate::cpu;

/// The loss, and the gradients of the inputs and the weights.
fn pass<M: Module, const D: usize>(
    network: M,
    forward: fn(&M, Tensor<D>) -> Tensor<2>,
    shape: [usize; D],
) -> Vec<f64> {
    let network = network.train();
    let inputs = random(shape, 1, &cpu()).autodiff().require_grad();
    let targets =
        Targets::classes(&Vec::from_iter((0..shape[0] as u32).map(|row| row % 10)), 10, &cpu()).unwrap();
    let loss = targets.loss(forward(&network, inputs.clone())).unwrap();
    let gradients = loss.backward();
    let of_weights = weight_gradients(&network, &gradients).iter().flat_map(numbers).collect();
    [numbers(&loss), numbers(&inputs.grad(&gradients).unwrap()), of_weights].concat()
}

fn results() -> Vec<(&'static str, Vec<f64>)> {
    let device = cpu();
    let dct = Transform::dct(28).unwrap();
    let mlp =
        |norm| MlpConfig::new([20, 50, 33, 10]).with_batch_norm(norm).with_seed(0).init(&device).unwrap();
    let lenet = LeNetConfig::new([1, 28, 28], 10).with_seed(0).init(&device).unwrap();
    let resnet = WideResNetConfig::new(10, 1, 10).with_seed(0).init(&device).unwrap();
    let tnn = |rank| {
        TNetConfig::new(28, 40, &dct).with_rank(rank).with_outputs(10).with_seed(0).init(&device).unwrap()
    };
    let rfnn = RfnnConfig::new(6, 10).with_rules(7).with_seed(0).init(&device).unwrap();
    let clusters = CMeansConfig::new(5).with_iterations(3).fit(&random([3000, 12], 1, &device)).unwrap();
    vec![
        ("MLP", pass(mlp(false), Mlp::forward, [3001, 20])),
        ("MLP with batch norm", pass(mlp(true), Mlp::forward, [3001, 20])),
        ("LeNet", pass(lenet, LeNet::forward, [67, 1, 28, 28])),
        ("WideResNet", pass(resnet, WideResNet::forward, [13, 3, 32, 32])),
        ("t-NN", pass(tnn(None), TNet::forward, [101, 28, 28])),
        ("factorised t-NN", pass(tnn(Some(28)), TNet::forward, [101, 28, 28])),
        ("RFNN", pass(rfnn, Rfnn::forward, [3001, 6])),
        ("c-means", [numbers(&clusters.centres), numbers(&clusters.widths)].concat()),
        ("nuclear norm", numbers(&nuclear_norm(random([40, 40, 28], 1, &device), &dct).unwrap())),
    ]
}

#[test]
fn results_are_the_same_on_1_to_64_threads() {
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(results);
    let alone = on(1);
    for threads in [2, 3, 16, 64] {
        for ((name, found), (_, expected)) in on(threads).iter().zip(&alone) {
            assert!(found == expected, "{name} on {threads} threads");
        }
    }
}
