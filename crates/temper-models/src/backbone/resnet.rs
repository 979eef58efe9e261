//! The ResNet of He et al. (2016), with the weights' names of timm and torchvision.

use burn::module::{Module, Param};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use temper_graph::{Attribute, OnnxWriter, Wire};
use temper_nets::ops::{Window, channels_last, conv, conv_relu, global_average_pool, max_pool};

use super::folder::Weights;
use crate::Result;
use crate::error::check_fit;
use crate::export::constant;

const POOL_SIZE: usize = 3;
const POOL: Window = Window { stride: 2, padding: 1 };
const NORM_EPSILON: f32 = 1e-5;

/// A pretrained ResNet without its head. Its batch norms keep the statistics that they were trained with, since a
/// few images would give worse ones.
#[derive(Module, Debug)]
pub struct ResNet {
    stem: NormedConv,
    blocks: Vec<Block>,
}

#[derive(Module, Debug)]
struct Block {
    /// Each is followed by ReLU.
    inner: Vec<NormedConv>,
    last: NormedConv,
    shortcut: Option<NormedConv>,
}

/// A convolution and its batch norm.
#[derive(Module, Debug)]
struct NormedConv {
    /// `[outputs, inputs, size, size]`.
    weight: Param<Tensor<4>>,
    gamma: Param<Tensor<1>>,
    beta: Param<Tensor<1>>,
    /// The statistics are no parameters, so that they are not trained.
    mean: Tensor<1>,
    precision: Tensor<1>,
    stride: usize,
}

struct Loader<'a> {
    weights: Weights,
    device: &'a Device,
}

impl Loader<'_> {
    fn layer(&mut self, conv: &str, norm: &str, stride: usize) -> Result<NormedConv> {
        let weight = Tensor::<4>::from_data(self.weights.take(&format!("{conv}.weight"), 4)?, self.device);
        let mut vector = |part: &str| {
            let values =
                Tensor::<1>::from_data(self.weights.take(&format!("{norm}.{part}"), 1)?, self.device);
            let problem = format_args!("`{norm}.{part}` does not fit `{conv}.weight`");
            check_fit(values.dims()[0] == weight.dims()[0], problem).map(|()| values)
        };
        Ok(NormedConv {
            gamma: Param::from_tensor(vector("weight")?),
            beta: Param::from_tensor(vector("bias")?),
            mean: vector("running_mean")?,
            precision: (vector("running_var")? + NORM_EPSILON).sqrt().recip(),
            weight: Param::from_tensor(weight),
            stride,
        })
    }

    fn block(&mut self, block: &str, stride: usize) -> Result<Block> {
        let is_bottleneck = self.weights.has(&format!("{block}.conv3.weight"));
        // The first 3 × 3 convolution has the stride.
        let inner_strides = if is_bottleneck { vec![1, stride] } else { vec![stride] };
        let mut numbered = |number: usize, stride| {
            self.layer(&format!("{block}.conv{number}"), &format!("{block}.bn{number}"), stride)
        };
        let last = numbered(inner_strides.len() + 1, 1)?;
        let inner = (1..)
            .zip(inner_strides)
            .map(|(number, stride)| numbered(number, stride))
            .collect::<Result<_>>()?;
        let shortcut = format!("{block}.downsample");
        let has_shortcut = self.weights.has(&format!("{shortcut}.0.weight"));
        let shortcut =
            has_shortcut.then(|| self.layer(&format!("{shortcut}.0"), &format!("{shortcut}.1"), stride));
        Ok(Block { inner, last, shortcut: shortcut.transpose()? })
    }
}

impl ResNet {
    pub(super) fn load(weights: Weights, device: &Device) -> Result<Self> {
        let mut loader = Loader { weights, device };
        let stem = loader.layer("conv1", "bn1", 2)?;
        let mut blocks = Vec::new();
        for stage in 1..=4 {
            for place in 0.. {
                let block = format!("layer{stage}.{place}");
                if !loader.weights.has(&format!("{block}.conv1.weight")) {
                    break;
                }
                blocks.push(loader.block(&block, if stage > 1 && place == 0 { 2 } else { 1 })?);
            }
        }
        loader.weights.finish(|name| name.starts_with("fc.") || name.ends_with("num_batches_tracked"))?;
        Ok(Self { stem, blocks })
    }

    /// The features.
    ///
    /// # Shapes
    /// `images`: `[batch, 3, height, width]`, normalised. Output: `[batch, features]`.
    ///
    /// # Panics
    /// If the images have other channels.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let mut features = max_pool(self.stem.forward(channels_last(images), conv_relu), POOL_SIZE, POOL);
        for block in &self.blocks {
            let inner =
                block.inner.iter().fold(features.clone(), |inner, layer| layer.forward(inner, conv_relu));
            let skip = block.shortcut.iter().fold(features, |skip, layer| layer.forward(skip, conv));
            features = relu(block.last.forward(inner, conv) + skip);
        }
        global_average_pool(features)
    }

    /// [`forward`](Self::forward) as nodes.
    pub(super) fn write(&self, writer: &OnnxWriter, images: Wire) -> Wire {
        let activated = |input, layer: &NormedConv| writer.op("Relu", &[layer.write(writer, input)]);
        let [strides, pads] = attributes(POOL);
        let size = ("kernel_shape", Attribute::Ints(vec![POOL_SIZE as i64; 2]));
        let mut features = writer.op_with("MaxPool", &[activated(images, &self.stem)], [size, strides, pads]);
        for block in &self.blocks {
            let inner = block.inner.iter().fold(features, activated);
            let skip = block.shortcut.iter().fold(features, |skip, layer| layer.write(writer, skip));
            features = writer.op("Relu", &[writer.op("Add", &[block.last.write(writer, inner), skip])]);
        }
        writer.op("Flatten", &[writer.op("GlobalAveragePool", &[features])])
    }
}

type Convolution = fn(Tensor<4>, Tensor<4>, Option<Tensor<1>>, Window) -> Tensor<4>;

impl NormedConv {
    /// The filters and the bias of one convolution that does both.
    fn folded(&self) -> (Tensor<4>, Tensor<1>) {
        let scale = self.gamma.val() * self.precision.clone();
        let bias = self.beta.val() - self.mean.clone() * scale.clone();
        (self.weight.val() * scale.reshape([-1, 1, 1, 1]), bias)
    }

    fn window(&self) -> Window {
        Window { stride: self.stride, padding: self.weight.dims()[2] / 2 }
    }

    fn forward(&self, features: Tensor<4>, convolve: Convolution) -> Tensor<4> {
        let (filters, bias) = self.folded();
        convolve(features, filters, Some(bias), self.window())
    }

    fn write(&self, writer: &OnnxWriter, input: Wire) -> Wire {
        let (filters, bias) = self.folded();
        writer.op_with(
            "Conv",
            &[input, constant(writer, filters), constant(writer, bias)],
            attributes(self.window()),
        )
    }
}

fn attributes(window: Window) -> [(&'static str, Attribute); 2] {
    [
        ("strides", Attribute::Ints(vec![window.stride as i64; 2])),
        ("pads", Attribute::Ints(vec![window.padding as i64; 4])),
    ]
}
