//! The standard networks.

use temper_graph::{Attribute, OnnxWriter, Wire};
use temper_nets::ops::Window;
use temper_nets::{LeNet, Mlp, SmallCnn, WideResNet};

use super::Weights;

/// Writes the layers of one network.
struct Layers<'a> {
    writer: &'a OnnxWriter,
    weights: Weights,
}

impl Layers<'_> {
    fn wires(&self, input: Wire, layer: &str, parts: &[&str]) -> Vec<Wire> {
        let paths = parts.iter().map(|part| format!("{layer}.{part}")).filter(|path| self.weights.has(path));
        [input].into_iter().chain(paths.map(|path| self.weights.wire(self.writer, &path))).collect()
    }

    fn linear(&self, layer: &str, input: Wire) -> Wire {
        self.writer.op("Gemm", &self.wires(input, layer, &["weight", "bias"]))
    }

    fn conv(&self, layer: &str, input: Wire, window: Window) -> Wire {
        let attributes = [
            ("strides", Attribute::Ints(vec![window.stride as i64; 2])),
            ("pads", Attribute::Ints(vec![window.padding as i64; 4])),
        ];
        self.writer.op_with("Conv", &self.wires(input, layer, &["weight", "bias"]), attributes)
    }

    /// Batch norm, if the network has that layer, and ReLU. Burn's epsilon is ONNX's default.
    fn norm_relu(&self, layer: &str, input: Wire) -> Wire {
        let wires = self.wires(input, layer, &["gamma", "beta", "running_mean", "running_var"]);
        self.relu(if wires.len() > 1 { self.writer.op("BatchNormalization", &wires) } else { input })
    }

    fn relu(&self, input: Wire) -> Wire {
        self.writer.op("Relu", &[input])
    }

    fn flatten(&self, input: Wire) -> Wire {
        self.writer.op("Flatten", &[input])
    }

    /// The paths `list.0`, `list.1` and so on, as far as they have `part`.
    fn items(&self, list: &'static str, part: &'static str) -> impl Iterator<Item = String> {
        (0..)
            .map(move |index| format!("{list}.{index}"))
            .take_while(move |item| self.weights.has(&format!("{item}.{part}")))
    }
}

pub(super) fn mlp(writer: &OnnxWriter, network: &Mlp, input: Wire) -> Wire {
    let layers = Layers { writer, weights: Weights::of(network) };
    let hidden = layers.items("hidden", "linear.weight").fold(layers.flatten(input), |features, layer| {
        layers.norm_relu(&format!("{layer}.norm"), layers.linear(&format!("{layer}.linear"), features))
    });
    layers.linear("head", hidden)
}

pub(super) fn lenet(writer: &OnnxWriter, network: &LeNet, images: Wire) -> Wire {
    let layers = Layers { writer, weights: Weights::of(network) };
    let features = layers.items("convs", "weight").fold(images, |features, layer| {
        let sums = layers.conv(&layer, features, Window { stride: 1, padding: 0 });
        let halving = ["kernel_shape", "strides"].map(|name| (name, Attribute::Ints(vec![2, 2])));
        layers.relu(writer.op_with("MaxPool", &[sums], halving))
    });
    let hidden = layers
        .items("hidden", "weight")
        .fold(layers.flatten(features), |features, layer| layers.relu(layers.linear(&layer, features)));
    layers.linear("head", hidden)
}

pub(super) fn small_cnn(writer: &OnnxWriter, network: &SmallCnn, images: Wire) -> Wire {
    let layers = Layers { writer, weights: Weights::of(network) };
    let halve = |features, layer| layers.relu(layers.conv(layer, features, Window { stride: 2, padding: 1 }));
    let features = layers.flatten(["conv1", "conv2"].into_iter().fold(images, halve));
    layers.linear("fc2", layers.relu(layers.linear("fc1", features)))
}

pub(super) fn wide_resnet(writer: &OnnxWriter, network: &WideResNet, images: Wire) -> Wire {
    const SAME: Window = Window { stride: 1, padding: 1 };
    let layers = Layers { writer, weights: Weights::of(network) };
    let blocks = layers.items("blocks", "conv1.weight").enumerate();
    let features = blocks.fold(layers.conv("stem", images, SAME), |input, (index, block)| {
        let part = |name: &str| format!("{block}.{name}");
        let widens = layers.weights.has(&part("shortcut.weight"));
        // The second and the third group start by widening and halving.
        let stride = if widens && index > 0 { 2 } else { 1 };
        let active = layers.norm_relu(&part("norm1"), input);
        let skip = if widens {
            layers.conv(&part("shortcut"), active, Window { stride, padding: 0 })
        } else {
            input
        };
        let inner =
            layers.norm_relu(&part("norm2"), layers.conv(&part("conv1"), active, Window { stride, ..SAME }));
        writer.op("Add", &[layers.conv(&part("conv2"), inner, SAME), skip])
    });
    layers
        .linear("head", layers.flatten(writer.op("GlobalAveragePool", &[layers.norm_relu("norm", features)])))
}
