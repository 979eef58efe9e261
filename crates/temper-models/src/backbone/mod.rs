//! Pretrained networks that turn an image into features. Each becomes an ONNX graph, so that it runs, is attacked
//! and is exported like any other such file.

mod dinov2;
mod folder;
mod foreign;
mod resnet;

use std::path::Path;

use burn::nn::Linear;
use burn::tensor::{Device, Tensor};
pub use resnet::ResNet;
use temper_data::photos::Framing;
use temper_graph::{Element, Graph, OnnxModel, OnnxWriter, Wire};

use crate::error::check_fit;
use crate::export::constant;
use crate::{Error, ImageInput, Model, OnnxClassifier, Result};

/// The entry of a graph's metadata that marks it as a backbone with a head, from normalised images to logits.
pub(crate) const HEADED_KEY: &str = "headed_backbone";

/// A frozen, pretrained network with its own preprocessing.
#[derive(Clone, Debug)]
pub struct Backbone {
    /// From normalised images to `[rows, features]`.
    file: OnnxModel,
    graph: Graph,
    preprocessing: Preprocessing,
    resnet: Option<ResNet>,
}

/// How a backbone is given its images.
#[derive(Clone, Debug)]
struct Preprocessing {
    input: ImageInput,
    framing: Framing,
    /// Whether the normalisation is only the usual one, since the file does not give its own.
    is_guessed: bool,
}

impl Backbone {
    /// Opens an ONNX file, or a folder with the `config.json` and `model.safetensors` of a DINOv2 of transformers
    /// or a ResNet of timm. With a `side`, it takes square images of about that size in place of its own.
    ///
    /// # Errors
    /// If a file is unreadable, or the network is of another kind or cannot take that size.
    pub fn open(path: impl AsRef<Path>, side: Option<usize>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            folder::open(path, side, device)
        } else {
            foreign::open(OnnxModel::read(path)?, side)
        }
    }

    /// `write` adds the nodes from the normalised images to the features.
    fn new(
        preprocessing: Preprocessing,
        write: impl FnOnce(&OnnxWriter, Wire) -> Result<Wire>,
    ) -> Result<Self> {
        preprocessing.input.check()?;
        let shape = preprocessing.input.shape;
        let writer = OnnxWriter::default();
        let features = write(&writer, writer.input("images", Element::Float, &shape))?;
        writer.output("features", features, Element::Float, &[]);
        let file = writer.into_model(&[])?;
        Ok(Self { graph: file.graph(&shape)?, file, preprocessing, resnet: None })
    }

    fn of_resnet(preprocessing: Preprocessing, resnet: ResNet) -> Result<Self> {
        let backbone = Self::new(preprocessing, |writer, images| Ok(resnet.write(writer, images)))?;
        Ok(Self { resnet: Some(resnet), ..backbone })
    }

    /// The images that it takes, and their normalisation.
    pub fn input(&self) -> &ImageInput {
        &self.preprocessing.input
    }

    /// How an image of another size is scaled and cropped for it.
    pub fn framing(&self) -> Framing {
        self.preprocessing.framing
    }

    /// Whether its normalisation is a guess, as that of most ONNX files is.
    pub fn guesses_normalisation(&self) -> bool {
        self.preprocessing.is_guessed
    }

    /// The same network with a normalisation that is known.
    ///
    /// # Errors
    /// If `input` does not fit it.
    pub fn with_input(mut self, input: ImageInput) -> Result<Self> {
        input.check()?;
        check_fit(input.shape == self.input().shape, "the backbone takes images of another shape")?;
        self.preprocessing = Preprocessing { input, is_guessed: false, ..self.preprocessing };
        Ok(self)
    }

    /// The number of an image's features.
    pub fn width(&self) -> usize {
        self.graph.outputs()
    }

    /// What its own library calls the pooled output: DINOv2's class token, or the mean of a ResNet's last stage.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`, from 0 to 1. Output: `[batch, width]`.
    ///
    /// # Errors
    /// If the images have another shape than its [`input`](Self::input).
    pub fn features(&self, images: Tensor<4>) -> Result<Tensor<2>> {
        self.input().check_images(&images)?;
        Ok(self.graph.forward(self.input().normalize(images))?)
    }

    /// Its weights as a module that can be trained, if it is a ResNet.
    pub fn resnet(&self) -> Option<&ResNet> {
        self.resnet.as_ref()
    }

    /// The backbone with the weights of `resnet`.
    ///
    /// # Errors
    /// If it would be too large.
    pub fn with_resnet(&self, resnet: ResNet) -> Result<Self> {
        Self::of_resnet(self.preprocessing.clone(), resnet)
    }

    /// A model that holds the backbone, and `head`, which has a logit for each of `classes`.
    ///
    /// # Errors
    /// If `head` does not fit the features or the classes.
    pub fn with_head(self, head: &Linear, classes: Vec<String>) -> Result<Model> {
        let Self { file, graph, preprocessing: Preprocessing { input, framing, .. }, .. } = self;
        let writer = OnnxWriter::default();
        let features = writer.embed(&file, writer.input("images", Element::Float, &input.shape));
        let bias = head.bias.as_ref().ok_or(Error::Mismatch("the head needs a bias".into()))?;
        let logits = writer
            .op("Gemm", &[features, constant(&writer, head.weight.val()), constant(&writer, bias.val())]);
        writer.output("logits", logits, Element::Float, &[classes.len()]);
        let classifier = OnnxClassifier::new(writer.into_model(&[(HEADED_KEY, "true".into())])?)?;
        // Lowering the file would give this graph too, but copy all weights again.
        let model = classifier
            .model_of(graph.followed_by(head.weight.val(), bias.val())?, input)?
            .with_classes(classes)?;
        Ok(Model { framing: Some(framing), ..model })
    }
}
