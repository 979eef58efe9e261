//! The bounds that training uses, and their gradients.

use burn::tensor::activation::relu;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Int, Tensor};
use certify::{CertifiedTraining, Layer, Norm, Region, Result, Window, initialize};
use temper_nets::SmallCnnConfig;
use temper_testing::{assert_near, devices, numbers, random};

use crate::cpu;

const WINDOWS: [Window; 2] = [Window { stride: 2, padding: 1 }, Window { stride: 3, padding: 0 }];

fn layers(device: &Device) -> Vec<Layer> {
    let conv = |shape: [usize; 4], index: usize| Layer::Conv {
        weight: random(shape, index as u64, device) * 0.4,
        bias: Some(random([shape[0]], 2, device) * 0.2),
        window: WINDOWS[index],
    };
    let linear = |shape: [usize; 2]| Layer::Linear {
        weight: random(shape, 3, device) * 0.5,
        bias: Some(random([shape[1]], 4, device) * 0.2),
    };
    let normalize = Layer::Normalize { mean: vec![0.5, 0.4], deviation: vec![0.5, 2.0] };
    vec![
        normalize,
        conv([3, 2, 4, 3], 0),
        Layer::Relu,
        conv([4, 3, 2, 2], 1),
        Layer::Relu,
        linear([16, 6]),
        Layer::Relu,
        linear([6, 3]),
    ]
}

/// In Burn's own operations.
fn forward(layers: &[Layer], images: Tensor<4>) -> Tensor<2> {
    let through = |x: Tensor<4>, layer: &Layer| match layer.clone() {
        Layer::Normalize { mean, deviation } => {
            let [mean, deviation] = [mean, deviation]
                .map(|all| Tensor::<1>::from_data(&all[..], &x.device()).reshape([1, 2, 1, 1]));
            (x - mean) / deviation
        }
        Layer::Conv { weight, bias, window } => {
            conv2d(x, weight, bias, ConvOptions::new([window.stride; 2], [window.padding; 2], [1; 2], 1))
        }
        Layer::Linear { weight, bias } => {
            (x.flatten::<2>(1, 3).matmul(weight) + bias.unwrap().unsqueeze()).unsqueeze_dims(&[2, 3])
        }
        _ => relu(x),
    };
    layers.iter().fold(images, through).flatten(1, 3)
}

fn batch(device: &Device) -> (Tensor<4>, Tensor<1, Int>) {
    (random([3, 2, 12, 11], 5, device) * 0.4 + 0.5, Tensor::from_data([2, 0, 1], device))
}

fn trainings(epsilon: f64) -> Result<[CertifiedTraining; 2]> {
    let region = Region::new(Norm::Linf, epsilon)?;
    Ok([CertifiedTraining::ibp(region)?, CertifiedTraining::crown_ibp(region)?])
}

#[test]
fn margins_are_the_true_leads_at_zero_and_below_them_beyond() -> Result<()> {
    for device in devices!(all) {
        let layers = layers(&device);
        let (images, labels) = batch(&device);
        let leads = |images| {
            let logits = forward(&layers, images);
            numbers(&(logits.clone().gather(1, labels.clone().unsqueeze_dim(1)) - logits))
        };
        let margins = |training: CertifiedTraining| {
            numbers(&training.margins(&layers, images.clone(), labels.clone()).unwrap())
        };
        for found in trainings(0.0)?.map(margins) {
            assert_near(&found, &leads(images.clone()), 1e-4, "at ε = 0");
        }
        let [intervals, crown] = trainings(0.02)?.map(margins);
        assert!(crown.iter().sum::<f64>() > intervals.iter().sum());
        for seed in 0..5 {
            let leads = leads(images.clone() + random(images.dims(), seed, &device).sign() * 0.02);
            assert!((0..9).all(|place| intervals[place].max(crown[place]) <= leads[place] + 1e-5));
        }
    }
    Ok(())
}

#[test]
fn the_losses_gradients_match_finite_differences() -> Result<()> {
    let (images, labels) = batch(&cpu());
    let direction = random([3, 2, 4, 3], 9, &cpu());
    for training in trainings(0.02)? {
        let loss = |step: Tensor<1>| {
            let mut layers = layers(&cpu());
            if let Layer::Conv { weight, .. } = &mut layers[1] {
                *weight = weight.clone() + direction.clone() * step.unsqueeze();
            }
            training.loss(&layers, images.clone(), labels.clone(), 0.6)
        };
        let step = Tensor::<1>::zeros([1], &cpu()).autodiff().require_grad();
        let slope = numbers(&step.grad(&loss(step.clone())?.backward()).unwrap())[0];
        let [above, below] = [1e-4, -1e-4].map(|size| numbers(&loss(step.clone() + size).unwrap())[0]);
        assert!(((above - below) / 2e-4 - slope).abs() < 0.05 * slope.abs(), "{above} {below} {slope}");
    }
    Ok(())
}

#[test]
fn starting_weights_keep_the_intervals_width() {
    let network = initialize(SmallCnnConfig::new([1, 8, 8], 3).with_seed(0).init(&cpu()).unwrap());
    let gain = |layer: Layer| match layer {
        Layer::Conv { weight, .. } => numbers(&weight.abs().flatten::<2>(1, 3).sum_dim(1).mean()),
        Layer::Linear { weight, .. } => numbers(&weight.abs().sum_dim(0).mean()),
        _ => Vec::new(),
    };
    // ReLU halves it again.
    assert_near(&Vec::from_iter(network.layers().into_iter().flat_map(gain)), &[2.0; 4], 1e-4, "the gains");
}

#[test]
fn layers_that_do_not_fit_are_an_error() -> Result<()> {
    let (images, labels) = batch(&cpu());
    let [training, _] = trainings(0.1)?;
    let refusal = |layers: &[Layer]| {
        training.loss(layers, images.clone(), labels.clone(), 1.0).unwrap_err().to_string()
    };
    assert_eq!(refusal(&layers(&cpu())[..3]), "the last layer must be linear");
    assert_eq!(refusal(&layers(&cpu())[3..]), "a convolution does not fit its input of 2 × 12 × 11");
    Ok(())
}
