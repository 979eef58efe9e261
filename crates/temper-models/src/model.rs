//! A trained image classifier, with all that it needs to be applied.

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};
use star_ensemble::Ensemble;
use sumaug::{Partners, TestTimeMixing};
use temper_data::ImageSet;
use temper_data::photos::{Framing, Levels};
use temper_graph::{Graph, OnnxModel};
use temper_nets::Layer;
use temper_train::class_logits;

use crate::error::check_fit;
use crate::file::Joining;
use crate::{Architecture, ImageLayout, Network, Result};

const MAX_SIDE: usize = 4096;

/// The images that a model takes, and how their values from 0 to 1 are normalised for its network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageInput {
    /// `[channels, height, width]`, with 1 or 3 channels.
    pub shape: [usize; 3],
    /// What is subtracted from each channel.
    pub mean: Vec<f32>,
    /// What each channel is then divided by.
    pub deviation: Vec<f32>,
}

impl ImageInput {
    /// Images that are not normalised.
    pub fn raw(shape: [usize; 3]) -> Self {
        Self { shape, mean: vec![0.0; shape[0]], deviation: vec![1.0; shape[0]] }
    }

    /// Normalises `[batch, channels, height, width]`.
    pub fn normalize(&self, images: Tensor<4>) -> Tensor<4> {
        if *self == Self::raw(self.shape) {
            return images;
        }
        let (device, dtype) = (images.device(), images.dtype());
        let per_channel = |values: &[f32]| {
            Tensor::<1>::from_data(values, (&device, dtype)).reshape([1, values.len(), 1, 1])
        };
        (images - per_channel(&self.mean)) / per_channel(&self.deviation)
    }

    /// What [`normalize`](Self::normalize) does, as a layer.
    pub fn layer(&self) -> Layer {
        Layer::Normalize { mean: self.mean.clone(), deviation: self.deviation.clone() }
    }

    pub(crate) fn check_images(&self, images: &Tensor<4>) -> Result<()> {
        let dims = images.dims();
        let shape = self.shape;
        check_fit(
            dims[0] > 0 && dims[1..] == shape,
            format_args!(
                "the images have shape {dims:?}, but the model takes one or more of shape {shape:?}"
            ),
        )
    }

    pub(crate) fn check(&self) -> Result<()> {
        let [channels, height, width] = self.shape;
        let sized =
            [1, 3].contains(&channels) && [height, width].iter().all(|side| (1..=MAX_SIDE).contains(side));
        check_fit(
            sized,
            format_args!(
                "images need 1 or 3 channels and sides of 1 to {MAX_SIDE}, not the shape {:?}",
                self.shape
            ),
        )?;
        let scaled = self.mean.len() == channels
            && self.deviation.len() == channels
            && self.deviation.iter().all(|value| *value > 0.0);
        check_fit(scaled, "each channel needs a mean and a deviation above 0")
    }
}

/// A trained image classifier, in evaluation mode.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) architecture: Architecture,
    /// One network, or an ensemble's members.
    pub(crate) networks: Vec<Network>,
    pub(crate) joining: Option<Joining>,
    pub(crate) input: ImageInput,
    pub(crate) classes: Vec<String>,
    /// The weight of the image in test-time mixing, and the pool of its partners.
    pub(crate) mixing: Option<(f64, Tensor<4>)>,
    pub(crate) levels: Option<Levels>,
    pub(crate) framing: Option<Framing>,
    pub(crate) class_shares: Option<Vec<f64>>,
}

impl Model {
    /// A snapshot of `network`, which has `architecture`. With one logit, positive means the second class.
    ///
    /// # Errors
    /// If the architecture does not fit the images or the number of classes.
    pub fn new(
        architecture: Architecture,
        network: &Network,
        input: ImageInput,
        classes: Vec<String>,
    ) -> Result<Self> {
        input.check()?;
        architecture.check_fit(input.shape, classes.len())?;
        Ok(Self {
            architecture,
            networks: vec![network.valid()],
            joining: None,
            input,
            classes,
            mixing: None,
            levels: None,
            framing: None,
            class_shares: None,
        })
    }

    /// As [`new`](Self::new), for an ensemble whose members are all [`Network`]s of `architecture`.
    pub fn of_ensemble(
        architecture: Architecture,
        ensemble: &Ensemble<4>,
        input: ImageInput,
        classes: Vec<String>,
    ) -> Result<Self> {
        let (networks, joining) = Joining::take_apart::<Network, 4>(ensemble)?;
        let first = Self::new(architecture, &networks[0], input, classes)?;
        Ok(Self { networks, joining: Some(joining), ..first })
    }

    /// Makes every prediction the mean over mixtures with each image of `pool`, at the weight
    /// `lambda` for the image itself.
    ///
    /// # Shapes
    /// `pool`: `[draws, channels, height, width]`, from 0 to 1.
    ///
    /// # Errors
    /// If `lambda` is not above 0 and at most 1, or `pool` does not fit the model.
    pub fn with_test_time_mixing(self, lambda: f64, pool: Tensor<4>) -> Result<Self> {
        self.input.check_images(&pool)?;
        TestTimeMixing::new(lambda, pool.dims()[0])?;
        Ok(Self { mixing: Some((lambda, pool.without_autodiff())), ..self })
    }

    /// Makes every prediction that of the image alone.
    pub fn without_test_time_mixing(self) -> Self {
        Self { mixing: None, ..self }
    }

    /// Keeps what later calls need to know of the training images: the scale on which deep ones became bytes,
    /// and the classes' shares.
    ///
    /// # Panics
    /// If a label is not one of the model's classes.
    pub fn with_training_images(self, images: &ImageSet) -> Self {
        self.with_training_labels(images.labels(), images.levels())
    }

    /// [`with_training_images`](Self::with_training_images), for images that are not in memory.
    pub fn with_training_labels(self, labels: &[u32], levels: Option<Levels>) -> Self {
        Self { levels, class_shares: Some(temper_data::class_shares(labels, self.classes.len())), ..self }
    }

    /// The same network with another normalisation.
    ///
    /// # Errors
    /// If `input` does not fit it.
    pub fn with_input(self, input: ImageInput) -> Result<Self> {
        input.check()?;
        check_fit(input.shape == self.input.shape, "the model takes images of another shape")?;
        Ok(Self { input, ..self })
    }

    /// The same network with other names for its classes.
    ///
    /// # Errors
    /// If their number differs.
    pub fn with_classes(self, classes: Vec<String>) -> Result<Self> {
        self.architecture.check_fit(self.input.shape, classes.len())?;
        Ok(Self { classes, ..self })
    }

    /// How its network's own file takes images. [`logits`](Self::logits) always takes them channels first.
    pub fn layout(&self) -> ImageLayout {
        if let Architecture::Onnx(shape) = self.architecture {
            shape.layout
        } else {
            ImageLayout::ChannelsFirst
        }
    }

    /// The most images that a pass with gradients should take at once, to stay within about 2 GB. Only a network
    /// from an ONNX file has such a limit.
    pub fn largest_batch(&self) -> usize {
        const VALUES: usize = 1 << 29;
        let Network::Onnx(network) = &self.networks[0] else { return usize::MAX };
        // An attack holds a few copies of each image too.
        let own = 16 * self.input.shape.iter().product::<usize>();
        1 << (VALUES / (network.graph.values_per_sample() + own)).max(1).ilog2()
    }

    /// Each class's share of the training images, if the model knows them.
    pub fn class_shares(&self) -> Option<&[f64]> {
        self.class_shares.as_deref()
    }

    /// The scale on which deep image files are to be read for it.
    pub fn levels(&self) -> Option<Levels> {
        self.levels
    }

    /// How its backbone has images of another size scaled and cropped, if it has one.
    pub fn framing(&self) -> Option<Framing> {
        self.framing
    }

    /// The network, unless it is an ensemble or mixes at test time.
    pub fn sole_network(&self) -> Option<&Network> {
        self.networks.first().filter(|_| self.joining.is_none() && self.mixing.is_none())
    }

    /// The logits as a graph on images in the model's [`layout`](Self::layout), and the normalisation that they
    /// need first.
    ///
    /// # Errors
    /// If it cannot be [exported](Self::to_onnx).
    pub fn graph(&self) -> Result<(Graph, ImageInput)> {
        if let Some(Network::Onnx(network)) = self.sole_network() {
            return Ok((network.graph.clone(), self.input.clone()));
        }
        let graph = OnnxModel::from_bytes(self.to_onnx()?)?.logits(&self.input.shape)?;
        Ok((graph, ImageInput::raw(self.input.shape)))
    }

    /// The architecture.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The images that it takes.
    pub fn input(&self) -> &ImageInput {
        &self.input
    }

    /// The classes' names, in the order of the probabilities.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The logits. They are differentiable in `images`, and an image's do not depend on its batch.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`, from 0 to 1. Output: `[batch, logits]`.
    ///
    /// # Errors
    /// If there is no image, or they have another shape than the model's.
    pub fn logits(&self, images: Tensor<4>) -> Result<Tensor<2>> {
        self.input.check_images(&images)?;
        let forward = |networks: &Vec<Network>, images| {
            let images = self.input.normalize(images);
            let Some(Joining { weights, blend }) = &self.joining else { return networks[0].forward(images) };
            let outputs = networks.iter().map(|network| network.forward(images.clone()));
            blend.join(Tensor::stack(outputs.collect(), 1), Tensor::from_data(&weights[..], &images.device()))
        };
        let Some((lambda, pool)) = &self.mixing else { return Ok(forward(&self.networks, images)) };
        Ok(TestTimeMixing::new(*lambda, pool.dims()[0])?.logits(
            &self.networks,
            forward,
            images,
            &Partners::Pool(pool.clone()),
        )?)
    }

    /// As [`logits`](Self::logits), but each class's probability: `[batch, classes]`.
    pub fn probabilities(&self, images: Tensor<4>) -> Result<Tensor<2>> {
        Ok(softmax(class_logits(self.logits(images)?), 1))
    }
}
