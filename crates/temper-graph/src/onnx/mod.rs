//! Reading and writing ONNX files. onnx-ir supplies the format's messages. The operators are lowered here, where
//! every size is checked before it is allocated and a sample's shapes are kept apart from the batch.

mod element;
mod head;
mod lower;
mod tensors;
mod writer;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

pub use element::Element;
use onnx_ir::{Message, ModelProto, NodeProto, ValueInfoProto};
pub use writer::{Attribute, OnnxWriter, Wire};

use crate::program::{Node, Op, Program, Unary};
use crate::{Error, Graph, Result};

/// An ONNX model with one input, of which the first output of floats is wanted.
#[derive(Clone)]
pub struct OnnxModel {
    /// With only the nodes and weights that the output needs.
    proto: ModelProto,
    input: ValueInfoProto,
    output: String,
}

impl std::fmt::Debug for OnnxModel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} nodes from `{}` to `{}`",
            self.proto.graph.node.len(),
            self.input.name,
            self.output
        )
    }
}

impl OnnxModel {
    /// Reads the file at `path`, and the weights that it keeps in other files of its folder.
    ///
    /// # Errors
    /// If a file is unreadable or malformed, the model has several inputs, or its output needs an operator that is
    /// not supported.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let unreadable = |cause: std::io::Error| Error::File(cause.to_string());
        let path = std::path::absolute(path).map_err(unreadable)?;
        let bytes = std::fs::read(&path).map_err(unreadable)?;
        let folder = path.parent().unwrap_or(&path).canonicalize().map_err(unreadable)?;
        Self::of_proto(parse_proto(bytes)?, Some(&folder))
    }

    /// As [`read`](Self::read), from the contents of a file that holds its own weights.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::of_proto(parse_proto(bytes.into())?, None)
    }

    fn of_proto(mut proto: ModelProto, folder: Option<&Path>) -> Result<Self> {
        let graph = proto.graph.mut_or_insert_default();
        let is_float = |info: &&ValueInfoProto| element_of(info).is_some_and(Element::is_float);
        let output =
            graph.output.iter().find(is_float).ok_or(Error::File("it has no output of floats".into()))?;
        graph.output = vec![output.clone()];
        let output = graph.output[0].name.clone();

        let mut needed = HashSet::from([output.clone()]);
        let is_needed = |node: &NodeProto| {
            let is_needed = node.output.iter().any(|name| !name.is_empty() && needed.contains(name));
            needed.extend(node.input.iter().filter(|_| is_needed).cloned());
            is_needed
        };
        graph.node = std::mem::take(&mut graph.node).into_iter().rev().filter(is_needed).collect();
        graph.node.reverse();
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        let unsupported = BTreeSet::from_iter(graph.node.iter().filter_map(lower::unsupported));
        if !unsupported.is_empty() {
            return Err(Error::Unsupported(unsupported.into_iter().collect()));
        }

        // Old files list their weights among the inputs.
        let weights = HashSet::<_>::from_iter(graph.initializer.iter().map(|tensor| &tensor.name));
        let is_input = |info: &&ValueInfoProto| needed.contains(&info.name) && !weights.contains(&info.name);
        let input = match Vec::from_iter(graph.input.iter().filter(is_input))[..] {
            [input] => input.clone(),
            ref inputs => {
                let names = Vec::from_iter(inputs.iter().map(|input| &input.name).take(10));
                return Err(Error::File(format!(
                    "it must have one input, but has {}: {names:?}",
                    inputs.len()
                )));
            }
        };
        let in_nodes =
            graph.node.iter_mut().flat_map(|node| &mut node.attribute).filter_map(|it| it.t.as_mut());
        for tensor in graph.initializer.iter_mut().chain(in_nodes) {
            tensors::fetch(tensor, folder).map_err(Error::File)?;
        }
        Ok(Self { proto, input, output })
    }

    /// The input's shape, with `None` for a size that the file leaves open. The first is the batch's.
    pub fn input_shape(&self) -> Vec<Option<usize>> {
        let dims = &self.input.type_.tensor_type().shape.dim;
        dims.iter().map(|dim| usize::try_from(dim.dim_value()).ok().filter(|size| *size > 0)).collect()
    }

    /// The type of the input in the file. A [`Graph`] takes the same numbers as floats.
    pub fn input_element(&self) -> Option<Element> {
        element_of(&self.input)
    }

    fn opset(&self) -> i64 {
        let standard = self.proto.opset_import.iter().find(|opset| lower::is_standard(&opset.domain));
        standard.map_or(1, |opset| opset.version)
    }

    /// The entry `key` of the model's metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.proto.metadata_props.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }

    /// Whether an [`OnnxWriter`] wrote it.
    pub fn is_ours(&self) -> bool {
        self.proto.producer_name == writer::PRODUCER
    }

    /// The model with all its weights inside, for [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Vec<u8> {
        self.proto.write_to_bytes().expect("a vector takes any message")
    }

    /// The network, for samples of `sample_shape`, which is the [input's](Self::input_shape) without the batch.
    ///
    /// # Errors
    /// If the file fixes another shape, or a node is malformed, too large or has an option that is not supported.
    pub fn graph(&self, sample_shape: &[usize]) -> Result<Graph> {
        self.lowered(sample_shape, |_, output| output)
    }

    /// As [`graph`](Self::graph), but without a final Softmax or Sigmoid, whose gradients vanish where it is sure.
    pub fn logits(&self, sample_shape: &[usize]) -> Result<Graph> {
        self.lowered(sample_shape, |nodes, output| match nodes[output].op {
            Op::Softmax { .. } | Op::Unary(Unary::Sigmoid) => nodes[output].inputs[0],
            _ => output,
        })
    }

    fn lowered(&self, sample_shape: &[usize], last: fn(&[Node], usize) -> usize) -> Result<Graph> {
        let declared = self.input_shape();
        let shape = [&[declared.first().copied().flatten().unwrap_or(1)], sample_shape].concat();
        let agrees = |(declared, size): (&Option<usize>, &usize)| declared.is_none_or(|fixed| fixed == *size);
        if !declared.is_empty() && (declared.len() != shape.len() || !declared.iter().zip(&shape).all(agrees))
        {
            let sizes = Vec::from_iter(
                declared[1..].iter().map(|size| size.map_or("any".into(), |size| size.to_string())),
            );
            return Err(Error::Shape(format!(
                "it takes samples of shape [{}], not {sample_shape:?}",
                sizes.join(", ")
            )));
        }
        let (nodes, output) = lower::lower(self, &shape)?;
        let last = last(&nodes, output.node);
        Ok(Graph::new(Program::new(nodes, last), shape, output.shape))
    }
}

/// Whether `bytes` are a model that an [`OnnxWriter`] wrote.
pub fn is_written_here(bytes: impl Into<Vec<u8>>) -> bool {
    parse_proto(bytes.into()).is_ok_and(|proto| proto.producer_name == writer::PRODUCER)
}

fn parse_proto(bytes: Vec<u8>) -> Result<ModelProto> {
    let proto = ModelProto::parse_from_tokio_bytes(&bytes::Bytes::from(bytes)).ok();
    let proto = proto.filter(|proto| proto.ir_version > 0 && proto.graph.is_some());
    proto.ok_or(Error::File("it is truncated, damaged or no ONNX model".into()))
}

fn element_of(info: &ValueInfoProto) -> Option<Element> {
    Element::of(info.type_.tensor_type().elem_type)
}
