//! A model of images.

use temper_graph::{Attribute, Element, OnnxWriter, Wire};

use super::{class_metadata, constant, joined, layers, tnet, write_label, write_probabilities};
use crate::backbone::HEADED_KEY;
use crate::{Error, ImageInput, Model, Network, Result};

impl Model {
    /// An ONNX file with the input `images`, `[rows, channels, height, width]` from 0 to 1, and the outputs
    /// `probabilities`, `[rows, classes]`, and `prediction`, which has each row's label.
    ///
    /// # Errors
    /// If it is an ONNX file that was only opened, or the file would be over 2 GB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let writer = OnnxWriter::default();
        let shape = self.input.shape;
        let images = writer.input("images", Element::Float, &shape);
        let logits = match &self.mixing {
            None => self.write_logits(&writer, images)?,
            Some((lambda, pool)) => {
                let [channels, height, width] = shape.map(|size| size as i64);
                let own = writer.op(
                    "Mul",
                    &[
                        writer.reshape(images, &[-1, 1, channels, height, width]),
                        writer.float(*lambda as f32),
                    ],
                );
                let mixtures = writer.op("Add", &[own, constant(&writer, pool.clone() * (1.0 - lambda))]);
                let logits =
                    self.write_logits(&writer, writer.reshape(mixtures, &[-1, channels, height, width]))?;
                let by_draw = writer.reshape(logits, &[-1, pool.dims()[0] as i64, self.classes.len() as i64]);
                writer.op_with(
                    "ReduceMean",
                    &[by_draw],
                    [("axes", Attribute::Ints(vec![1])), ("keepdims", Attribute::Int(0))],
                )
            }
        };
        write_probabilities(&writer, logits, &self.classes);
        write_label(&writer, logits, &self.classes);
        Ok(writer.finish(&[class_metadata(&self.classes)])?)
    }

    /// A logit for each class.
    fn write_logits(&self, writer: &OnnxWriter, images: Wire) -> Result<Wire> {
        let ImageInput { mean, deviation, .. } = &self.input;
        let [mean, deviation] =
            [mean, deviation].map(|values| writer.floats(&[values.len(), 1, 1], values.iter().copied()));
        let images = writer.op("Div", &[writer.op("Sub", &[images, mean]), deviation]);
        let member = |network: &Network| {
            let logits = match network {
                Network::WideResNet(network) => layers::wide_resnet(writer, network, images),
                Network::LeNet(network) => layers::lenet(writer, network, images),
                Network::SmallCnn(network) => layers::small_cnn(writer, network, images),
                Network::Mlp(network) => layers::mlp(writer, network, images),
                Network::TNet(network) => tnet::tnet(writer, network, images)?,
                Network::Onnx(network) if network.file.metadata(HEADED_KEY).is_some() => {
                    writer.embed(&network.file, images)
                }
                Network::Onnx(_) => {
                    return Err(Error::Mismatch("its network is an ONNX file already".into()));
                }
            };
            let is_single = self.architecture.logits() == 1;
            Ok(if is_single {
                writer.op("MatMul", &[logits, writer.floats(&[1, 2], [0.0, 1.0])])
            } else {
                logits
            })
        };
        let members = self.networks.iter().map(member).collect::<Result<Vec<_>>>()?;
        Ok(match &self.joining {
            Some(joining) => joined(writer, members, joining),
            None => members[0],
        })
    }
}
