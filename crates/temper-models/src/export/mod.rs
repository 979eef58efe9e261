//! Models as ONNX files that need nothing of Temper.

mod columns;
mod images;
mod layers;
mod tables;
mod tnet;

use std::collections::HashMap;

use burn::module::Module;
use burn::tensor::{Tensor, TensorData};
use star_ensemble::Blend;
use temper_graph::{Attribute, Element, OnnxWriter, Wire};
use temper_train::Archive;

use crate::file::Joining;

/// The entry of a file's metadata that has the classes' names, as a JSON list.
pub(crate) const CLASSES_KEY: &str = "classes";
const PREDICTION: &str = "prediction";
const PROBABILITIES: &str = "probabilities";

/// A module's weights, by the paths that they have in a model file.
struct Weights(HashMap<String, TensorData>);

impl Weights {
    fn of(module: &impl Module) -> Self {
        let mut archive = Archive::default();
        archive.put_module("", module);
        Self(
            archive
                .tensors()
                .map(|(name, data)| (name.trim_start_matches('/').to_owned(), data.clone()))
                .collect(),
        )
    }

    fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    fn shape(&self, path: &str) -> &[usize] {
        self.0[path].shape().as_slice()
    }

    fn values(&self, path: &str) -> impl Iterator<Item = f32> {
        self.0[path].iter::<f32>()
    }

    fn wire(&self, writer: &OnnxWriter, path: &str) -> Wire {
        writer.floats(self.shape(path), self.values(path))
    }

    /// Number `member` along the first axis.
    fn member_wire(&self, writer: &OnnxWriter, path: &str, member: usize) -> Wire {
        let shape = &self.shape(path)[1..];
        let len = shape.iter().product();
        writer.floats(shape, self.values(path).skip(member * len).take(len))
    }
}

pub(crate) fn constant<const D: usize>(writer: &OnnxWriter, tensor: Tensor<D>) -> Wire {
    let data = tensor.into_data().convert::<f32>();
    writer.floats(data.shape().as_slice(), data.as_slice::<f32>().expect("it was converted").iter().copied())
}

/// The sum of `terms`, each times its weight.
fn weighted_sum(writer: &OnnxWriter, terms: impl IntoIterator<Item = (Wire, f32)>) -> Wire {
    let scaled = terms.into_iter().map(|(term, weight)| writer.op("Mul", &[term, writer.float(weight)]));
    writer.op("Sum", &Vec::from_iter(scaled))
}

/// An ensemble's outputs from its `members`', as [`Blend::join`] gives them.
fn joined(writer: &OnnxWriter, members: Vec<Wire>, joining: &Joining) -> Wire {
    let members = members.into_iter().zip(joining.weights.iter().copied());
    if joining.blend == Blend::Outputs {
        return weighted_sum(writer, members);
    }
    let logarithm = |(logits, weight): (Wire, f32)| {
        writer.op("Add", &[writer.op("LogSoftmax", &[logits]), writer.float(weight.ln())])
    };
    let terms = Vec::from_iter(members.map(logarithm));
    let largest = writer.op("Max", &terms);
    let shares =
        Vec::from_iter(terms.iter().map(|term| writer.op("Exp", &[writer.op("Sub", &[*term, largest])])));
    writer.op("Add", &[writer.op("Log", &[writer.op("Sum", &shares)]), largest])
}

fn write_probabilities(writer: &OnnxWriter, logits: Wire, classes: &[String]) {
    writer.output(PROBABILITIES, writer.op("Softmax", &[logits]), Element::Float, &[classes.len()]);
}

fn write_label(writer: &OnnxWriter, logits: Wire, classes: &[String]) {
    let best =
        writer.op_with("ArgMax", &[logits], [("axis", Attribute::Int(1)), ("keepdims", Attribute::Int(0))]);
    writer.output(PREDICTION, writer.op("Gather", &[writer.texts(classes), best]), Element::Text, &[]);
}

fn class_metadata(classes: &[String]) -> (&'static str, String) {
    (CLASSES_KEY, serde_json::Value::from(classes).to_string())
}
