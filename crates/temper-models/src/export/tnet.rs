//! A t-product network as matrix products.

use burn::tensor::Tensor;
use temper_graph::{OnnxWriter, Wire};
use tproduct::{TLinear, TNet};

use super::constant;
use crate::Result;

pub(super) fn tnet(writer: &OnnxWriter, network: &TNet, images: Wire) -> Result<Wire> {
    let [outputs, width, tube_len] = network.head().dims();
    let inputs = network.layers()[0].widths()[0];
    let mut tubes = writer.reshape(images, &[-1, inputs as i64, tube_len as i64]);
    for layer in network.layers() {
        tubes = writer.op("Relu", &[t_product(writer, layer, tubes)?]);
    }
    let head = network.head().reshape([outputs, width * tube_len]).transpose();
    Ok(writer.op("MatMul", &[writer.op("Flatten", &[tubes]), constant(writer, head)]))
}

/// `[rows, inputs, c]` to `[rows, outputs, c]`: the transform, a product for each slice, and the way back.
fn t_product(writer: &OnnxWriter, layer: &TLinear, tubes: Wire) -> Result<Wire> {
    let transform = layer.transform();
    let len = transform.tube_len();
    let weights = transform.to_slices(layer.weight())?.transpose();
    let identity = Tensor::<2>::eye(len, &weights.device()).cast(weights.dtype());
    let forth = transform.to_slices(identity.clone().unsqueeze_dim(0))?.squeeze_dim::<2>(1).transpose();
    let back = transform.from_slices(identity.unsqueeze_dim(1))?.squeeze_dim::<2>(0);
    let slices = writer.transpose(writer.op("MatMul", &[tubes, constant(writer, forth)]), &[2, 0, 1]);

    let pairs = if transform.name() == "fourier" { (len - 1) / 2 } else { 0 };
    let product = if pairs == 0 {
        writer.op("MatMul", &[slices, constant(writer, weights)])
    } else {
        // The real slices come first, then the complex ones' real parts, then their imaginary parts.
        let real = len - 2 * pairs;
        let [plain, re, im] = [(0, real), (real, pairs), (real + pairs, pairs)]
            .map(|(first, count)| weights.clone().narrow(0, first, count));
        let own = Tensor::cat(vec![plain.clone(), re.clone(), re], 0);
        let crossed = Tensor::cat(vec![plain.zeros_like(), -im.clone(), im], 0);
        let partners = Vec::from_iter(
            (0..real).chain(real + pairs..len).chain(real..real + pairs).map(|slice| slice as i64),
        );
        let exchanged = writer.op("Gather", &[slices, writer.ints(&partners)]);
        let terms = [(slices, own), (exchanged, crossed)]
            .map(|(left, right)| writer.op("MatMul", &[left, constant(writer, right)]));
        writer.op("Add", &terms)
    };
    Ok(writer.op("MatMul", &[writer.transpose(product, &[1, 2, 0]), constant(writer, back)]))
}
