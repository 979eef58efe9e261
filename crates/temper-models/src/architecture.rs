//! The list of architectures that a model file can hold.

use burn::module::Module;
use burn::tensor::{Device, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use temper_nets::{
    Layer, LeNet, LeNetConfig, Mlp, MlpConfig, SmallCnn, SmallCnnConfig, WideResNet, WideResNetConfig,
};
use tproduct::{Domain, TLinear, TNet, TNetConfig, Transform};

use crate::error::check_fit;
use crate::{Error, OnnxNetwork, OnnxShape, Result};

/// All that is needed to make a network again, except its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Architecture {
    /// A WideResNet.
    WideResNet(WideResNetConfig),
    /// A LeNet.
    LeNet(LeNetConfig),
    /// The small CNN.
    SmallCnn(SmallCnnConfig),
    /// An MLP on the flattened image.
    Mlp(MlpConfig),
    /// A t-NN whose tubes are the pixel rows of all channels.
    TNet(TNetShape),
    /// The network of an ONNX file.
    Onnx(OnnxShape),
}

/// The architecture of a [`TNet`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TNetShape {
    inputs: usize,
    width: usize,
    depth: usize,
    outputs: usize,
    rank: Option<usize>,
    transformed_weights: bool,
    tube_len: usize,
    transform: String,
    /// Row-major, for a transform that is not built in.
    matrix: Option<Vec<f64>>,
    #[serde(skip)]
    seed: u64,
}

impl TNetShape {
    /// Three layers of full rank under the DCT, as wide as an image is high.
    pub(crate) fn standard([channels, height, width]: [usize; 3], outputs: usize, seed: u64) -> Self {
        Self {
            inputs: channels * height,
            width: height,
            depth: 3,
            outputs,
            rank: None,
            transformed_weights: false,
            tube_len: width,
            transform: "dct".into(),
            matrix: None,
            seed,
        }
    }

    /// The shape of `net`.
    ///
    /// # Errors
    /// If its layers differ in rank, as they may after compression by energy.
    pub fn of(net: &TNet) -> Result<Self> {
        let (first, depth) = (&net.layers()[0], net.layers().len());
        check_fit(
            net.layers().iter().all(|layer| layer.rank() == first.rank()),
            "a model file holds only t-NNs whose layers have one rank",
        )?;
        let ([inputs, width], transform) = (first.widths(), first.transform());
        Ok(Self {
            inputs,
            width,
            depth,
            outputs: net.head().dims()[0],
            rank: first.rank(),
            transformed_weights: first.domain() == Domain::Transformed,
            tube_len: transform.tube_len(),
            transform: transform.name().to_owned(),
            matrix: transform.matrix().map(|matrix| matrix.iter().collect()),
            seed: 0,
        })
    }

    fn init(&self, device: &Device) -> Result<TNet> {
        let c = self.tube_len;
        let transform = match (&self.matrix, self.transform.as_str()) {
            (Some(matrix), _) if Some(matrix.len()) == c.checked_mul(c) => {
                Transform::from_matrix(TensorData::new(matrix.clone(), [c, c]))
            }
            (None, "dct") => Transform::dct(c),
            (None, "fourier") => Transform::fourier(c),
            (None, "haar") => Transform::haar(c),
            (None, "identity") => Transform::identity(c),
            (_, other) => {
                return Err(Error::Mismatch(format!(
                    "the transform `{other}` is unknown or lacks its matrix"
                )));
            }
        }?;
        let config = TNetConfig::new(self.inputs, self.width, &transform)
            .with_depth(self.depth)
            .with_outputs(self.outputs);
        let domain = if self.transformed_weights { Domain::Transformed } else { Domain::Original };
        Ok(config.with_rank(self.rank).with_domain(domain).with_seed(self.seed).init(device)?)
    }
}

impl Architecture {
    /// An untrained network.
    ///
    /// # Errors
    /// If a setting is out of range, or it is an ONNX file's, which only [`OnnxClassifier`](crate::OnnxClassifier) makes.
    pub fn init(&self, device: &Device) -> Result<Network> {
        Ok(match self {
            Self::WideResNet(config) => Network::WideResNet(config.init(device)?),
            Self::LeNet(config) => Network::LeNet(config.init(device)?),
            Self::SmallCnn(config) => Network::SmallCnn(config.init(device)?),
            Self::Mlp(config) => Network::Mlp(config.init(device)?),
            Self::TNet(shape) => Network::TNet(shape.init(device)?),
            Self::Onnx(_) => {
                return Err(Error::Mismatch("an ONNX network cannot be made without its file".into()));
            }
        })
    }

    /// The number of the network's outputs.
    pub(crate) fn logits(&self) -> usize {
        match self {
            Self::WideResNet(config) => config.classes,
            Self::LeNet(config) => config.classes,
            Self::SmallCnn(config) => config.classes,
            Self::Mlp(config) => config.widths.last().copied().unwrap_or(0),
            Self::TNet(net) => net.outputs,
            Self::Onnx(net) => net.logits,
        }
    }

    /// Checks that the network takes images of `shape` and tells `classes` classes apart.
    pub(crate) fn check_fit(&self, shape: [usize; 3], classes: usize) -> Result<()> {
        let [channels, height, width] = shape;
        let takes_them = match self {
            Self::WideResNet(config) => config.channels == channels,
            Self::LeNet(config) => config.image == shape,
            Self::SmallCnn(config) => config.image == shape,
            Self::Mlp(config) => config.widths.first() == Some(&(channels * height * width)),
            Self::TNet(net) => [net.inputs, net.tube_len] == [channels * height, width],
            Self::Onnx(net) => net.image == shape,
        };
        let logits = self.logits();
        check_fit(takes_them, format_args!("the network does not take images of shape {shape:?}"))?;
        check_fit(
            logits.max(2) == classes,
            format_args!("the network has {logits} logits, but there are {classes} classes"),
        )
    }
}

/// A network of any [`Architecture`].
#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one per model, and Burn's modules cannot be boxed")]
pub enum Network {
    /// A WideResNet.
    WideResNet(WideResNet),
    /// A LeNet.
    LeNet(LeNet),
    /// The small CNN.
    SmallCnn(SmallCnn),
    /// An MLP.
    Mlp(Mlp),
    /// A t-NN.
    TNet(TNet),
    /// The network of an ONNX file.
    Onnx(OnnxNetwork),
}

impl Network {
    /// What [`forward`](Self::forward) does, layer by layer and with gradients, unless it is a WideResNet or an ONNX
    /// file. A t-layer becomes the matrix that it stands for.
    pub fn layers(&self) -> Option<Vec<Layer>> {
        match self {
            Self::LeNet(net) => Some(net.layers()),
            Self::SmallCnn(net) => Some(net.layers()),
            Self::Mlp(net) => net.layers(),
            Self::TNet(net) => {
                let head = net.head();
                let matrix = |layer: &TLinear| {
                    let shape = [layer.widths()[0], layer.transform().tube_len()];
                    let len = shape[0] * shape[1];
                    let basis = Tensor::<2>::eye(len, &head.device()).reshape([len, shape[0], shape[1]]);
                    [Layer::Linear { weight: layer.forward(basis).flatten(1, 2), bias: None }, Layer::Relu]
                };
                let last = Layer::Linear { weight: head.clone().flatten::<2>(1, 2).transpose(), bias: None };
                Some(net.layers().iter().flat_map(matrix).chain([last]).collect())
            }
            Self::WideResNet(_) | Self::Onnx(_) => None,
        }
    }

    /// The logits.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`, normalised. Output: `[batch, logits]`.
    ///
    /// # Panics
    /// If the images do not fit the architecture.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        match self {
            Self::WideResNet(net) => net.forward(images),
            Self::LeNet(net) => net.forward(images),
            Self::SmallCnn(net) => net.forward(images),
            Self::Mlp(net) => net.forward(images.flatten(1, 3)),
            Self::TNet(net) => net.forward(images.flatten(1, 2)),
            Self::Onnx(net) => net.forward(images),
        }
    }
}
