//! A t-product layer inside your own Burn model, trained with Burn's own optimiser.
//!
//! `cargo run --release --example layer_in_a_model`

use std::f64::consts::TAU;

use burn::module::Module;
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::activation::gelu;
use burn::tensor::{Device, Distribution, Int, Tensor};
use tproduct::{TLinear, TLinearConfig, Transform};

/// Reads 8 sensors over 32 time steps. Each sensor's series is a tube.
#[derive(Module, Debug)]
struct Model {
    mix: TLinear,
    output: Linear,
}

impl Model {
    fn forward(&self, series: Tensor<3>) -> Tensor<2> {
        let features = gelu(self.mix.forward(series)); // [batch, 8, 32] to [batch, 16, 32]
        self.output.forward(features.mean_dim(2).squeeze_dim(2))
    }
}

fn main() -> tproduct::Result<()> {
    let device = Device::default().autodiff();
    // Under the Fourier transform the layer is a circular convolution over the whole series.
    let mix = TLinearConfig::new(8, 16, &Transform::fourier(32)?).with_rank(4).init(&device)?;
    let mut model = Model { mix, output: LinearConfig::new(16, 1).init(&device) };
    let mut optimizer = AdamConfig::new().init();

    let time = Tensor::<1, Int>::arange(0..32, &device).float().reshape([1, 1, 32]);
    for step in 0..=300 {
        // The task: how strong is a rhythm that all sensors share, at any phase and under noise?
        let strength = Tensor::<3>::random([64, 1, 1], Distribution::Uniform(0.0, 2.0), &device);
        let phase = strength.random_like(Distribution::Uniform(0.0, TAU));
        let rhythm = (time.clone() * (TAU / 8.0) + phase).sin() * strength.clone();
        let series = Tensor::random([64, 8, 32], Distribution::Normal(0.0, 1.0), &device) + rhythm;
        let target = strength.squeeze_dim(2);

        let loss = MseLoss::new().forward(model.forward(series), target, Reduction::Mean);
        if step % 100 == 0 {
            println!("step {step:3}: loss {:.3}", loss.clone().into_scalar::<f32>());
        }
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(0.003, model, gradients);
    }
    println!("the layer's stable rank is {:.1}", model.mix.spectrum()?.stable_rank());
    Ok(())
}
