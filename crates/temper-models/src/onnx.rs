//! An image classifier from an ONNX file.

use std::sync::Arc;

use burn::module::Module;
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use temper_graph::{Element, Graph, OnnxModel};

use crate::error::check_fit;
use crate::export::CLASSES_KEY;
use crate::{Architecture, Error, ImageInput, Model, Network, Result};

/// How a file takes an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageLayout {
    /// `[channels, height, width]`, as PyTorch has it.
    ChannelsFirst,
    /// `[height, width, channels]`, as Keras has it.
    ChannelsLast,
    /// `[height, width]`, in grey.
    Plane,
    /// `[channels · height · width]`.
    Flat,
}

impl ImageLayout {
    /// The shape in this layout of an image of `[channels, height, width]`.
    pub fn sample_shape(self, [channels, height, width]: [usize; 3]) -> Vec<usize> {
        match self {
            Self::ChannelsFirst => vec![channels, height, width],
            Self::ChannelsLast => vec![height, width, channels],
            Self::Plane => vec![height, width],
            Self::Flat => vec![channels * height * width],
        }
    }

    /// The values of `images`, `[batch, channels, height, width]`, in this layout's order, with four axes.
    pub fn arrange(self, images: Tensor<4>) -> Tensor<4> {
        if self == Self::ChannelsLast { images.permute([0, 2, 3, 1]) } else { images }
    }

    /// Undoes [`arrange`](Self::arrange) for the `values` of one image of `[channels, height, width]`.
    pub fn restore(self, values: Tensor<1>, [channels, height, width]: [usize; 3]) -> Tensor<3> {
        if self == Self::ChannelsLast {
            values.reshape([height, width, channels]).permute([2, 0, 1])
        } else {
            values.reshape([channels, height, width])
        }
    }
}

/// The architecture of an [`OnnxNetwork`], apart from its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OnnxShape {
    /// How the file takes an image.
    pub layout: ImageLayout,
    /// `[channels, height, width]`.
    pub image: [usize; 3],
    /// The number of logits.
    pub logits: usize,
}

/// An ONNX file that takes images, before their size is settled.
#[derive(Clone, Debug)]
pub struct OnnxClassifier {
    file: Arc<OnnxModel>,
    layout: ImageLayout,
    channels: usize,
    size: Option<[usize; 2]>,
}

impl OnnxClassifier {
    /// Finds the images' layout in the input's shape.
    ///
    /// # Errors
    /// If that is not the shape of grey or colour images.
    pub fn new(file: OnnxModel) -> Result<Self> {
        let declared = file.input_shape();
        let square = |len: usize, channels: usize| {
            let side = (len / channels).isqrt();
            (side * side * channels == len).then_some((ImageLayout::Flat, channels, Some([side; 2])))
        };
        let size = |height: Option<usize>, width: Option<usize>| Some([height?, width?]);
        let found = match declared[..] {
            [_, Some(channels @ (1 | 3)), height, width] => {
                Some((ImageLayout::ChannelsFirst, channels, size(height, width)))
            }
            [_, height, width, Some(channels @ (1 | 3))] => {
                Some((ImageLayout::ChannelsLast, channels, size(height, width)))
            }
            [_, None, height, width] => Some((ImageLayout::ChannelsFirst, 3, size(height, width))),
            [_, height, width] => Some((ImageLayout::Plane, 1, size(height, width))),
            [_, Some(len)] => square(len, 1).or(square(len, 3)),
            _ => None,
        };
        let (layout, channels, size) = found.ok_or_else(|| {
            let sizes = Vec::from_iter(
                declared.iter().map(|size| size.map_or("any".into(), |size| size.to_string())),
            );
            Error::Mismatch(format!(
                "its input has the shape [{}], which is no batch of grey or colour images",
                sizes.join(", ")
            ))
        })?;
        Ok(Self { file: file.into(), layout, channels, size })
    }

    /// The file.
    pub fn file(&self) -> &OnnxModel {
        &self.file
    }

    pub(crate) fn layout(&self) -> ImageLayout {
        self.layout
    }

    /// The number of channels that its images must have.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Their height and width, if the file fixes them.
    pub fn size(&self) -> Option<[usize; 2]> {
        self.size
    }

    /// The classes' names, if Temper exported the file. It then has its normalisation inside too.
    pub fn classes(&self) -> Option<Vec<String>> {
        serde_json::from_str(self.file.metadata(CLASSES_KEY).filter(|_| self.file.is_ours())?).ok()
    }

    /// The model for images of `shape`, `[channels, height, width]`. Without [`classes`](Self::classes), each is
    /// named by its output's number. Images are not normalised, but a file that takes bytes is given 0 to 255.
    ///
    /// # Errors
    /// If the file takes other images, cannot be run, or has far too many outputs for a classifier.
    pub fn model(&self, shape: [usize; 3]) -> Result<Model> {
        let mut input = ImageInput::raw(shape);
        input.check()?;
        if self.file.input_element() == Some(Element::Byte) {
            input.deviation.fill(255f32.recip());
        }
        self.model_of(self.file.logits(&self.layout.sample_shape(shape))?, input)
    }

    /// The model whose `graph` gives the file's logits.
    pub(crate) fn model_of(&self, graph: Graph, input: ImageInput) -> Result<Model> {
        const MAX_CLASSES: usize = 100_000;
        let logits = graph.outputs();
        check_fit(
            logits <= MAX_CLASSES,
            format_args!("it has {logits} outputs for an image, so it is no classifier"),
        )?;
        let classes =
            self.classes().unwrap_or_else(|| (0..logits.max(2)).map(|output| output.to_string()).collect());
        let network = Network::Onnx(OnnxNetwork { graph, layout: self.layout, file: self.file.clone() });
        Model::new(
            Architecture::Onnx(OnnxShape { layout: self.layout, image: input.shape, logits }),
            &network,
            input,
            classes,
        )
    }
}

/// The logits of an ONNX file.
#[derive(Module, Debug)]
pub struct OnnxNetwork {
    pub(crate) graph: Graph,
    #[module(skip)]
    layout: ImageLayout,
    #[module(skip)]
    pub(crate) file: Arc<OnnxModel>,
}

impl OnnxNetwork {
    /// `[batch, channels, height, width]` to `[batch, logits]`.
    pub(crate) fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let logits = match self.layout {
            ImageLayout::Plane => self.graph.forward(images.flatten::<3>(1, 2)),
            ImageLayout::Flat => self.graph.forward(images.flatten::<2>(1, 3)),
            layout => self.graph.forward(layout.arrange(images)),
        };
        logits.unwrap_or_else(|error| panic!("{error}"))
    }
}
