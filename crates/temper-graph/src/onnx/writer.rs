//! Writing an ONNX file, node by node.

use std::cell::{Cell, RefCell};

use onnx_ir::{
    AttributeProto, AttributeType, GraphProto, Message, ModelProto, NodeProto, TensorProto, ValueInfoProto,
};

use super::{Element, OnnxModel};
use crate::{Error, Result};

pub(super) const PRODUCER: &str = "temper";
/// The versions that runtimes have read since 2022.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
const ML_OPSET: i64 = 2;
const ML_DOMAIN: &str = "ai.onnx.ml";

/// A tensor of the graph that an [`OnnxWriter`] is writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire(usize);

/// The value of a node's attribute.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// A whole number.
    Int(i64),
    /// Several.
    Ints(Vec<i64>),
    /// A number.
    Float(f32),
    /// A string.
    Text(&'static str),
    /// Strings.
    Texts(Vec<String>),
}

/// Builds a model of opset 17. Its methods take `&self`, so that calls can be nested as in a formula.
#[derive(Debug, Default)]
pub struct OnnxWriter {
    graph: RefCell<GraphProto>,
    names: RefCell<Vec<String>>,
    embedded: Cell<Option<Embedded>>,
}

/// What a model that is embedded demands of the whole file.
#[derive(Clone, Copy, Debug)]
struct Embedded {
    ir_version: i64,
    opset: i64,
    rows: Option<usize>,
}

impl OnnxWriter {
    fn wire(&self, name: Option<&str>) -> (Wire, String) {
        let mut names = self.names.borrow_mut();
        let name = name.map_or_else(|| format!("/temper/{}", names.len()), String::from);
        names.push(name.clone());
        (Wire(names.len() - 1), name)
    }

    /// An input, whose `shape` follows an open number of `rows`.
    pub fn input(&self, name: &str, element: Element, shape: &[usize]) -> Wire {
        self.graph.borrow_mut().input.push(info(name, element, shape));
        self.wire(Some(name)).0
    }

    /// Makes `wire` an output, whose `shape` follows the number of `rows`.
    pub fn output(&self, name: &str, wire: Wire, element: Element, shape: &[usize]) {
        self.node("Identity", &[wire], Vec::new(), Some(name));
        self.graph.borrow_mut().output.push(info(name, element, shape));
    }

    fn constant(&self, element: Element, shape: &[usize], tensor: TensorProto) -> Wire {
        let (wire, name) = self.wire(None);
        let dims = shape.iter().map(|size| *size as i64).collect();
        self.graph.borrow_mut().initializer.push(TensorProto {
            name,
            dims,
            data_type: element as i32,
            ..tensor
        });
        wire
    }

    fn raw(&self, element: Element, shape: &[usize], bytes: impl Iterator<Item = u8>) -> Wire {
        self.constant(element, shape, TensorProto { raw_data: bytes.collect(), ..TensorProto::default() })
    }

    /// A constant of `f32`, row-major.
    pub fn floats(&self, shape: &[usize], values: impl IntoIterator<Item = f32>) -> Wire {
        // Weights are many, and bytes that are collected one by one would be slow.
        let raw_data = Vec::from_iter(values.into_iter().map(f32::to_le_bytes)).into_flattened().into();
        self.constant(Element::Float, shape, TensorProto { raw_data, ..TensorProto::default() })
    }

    /// A scalar of `f32`.
    pub fn float(&self, value: f32) -> Wire {
        self.floats(&[], [value])
    }

    /// A constant of `f64`, row-major.
    pub fn doubles(&self, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Wire {
        self.raw(Element::Double, shape, values.into_iter().flat_map(f64::to_le_bytes))
    }

    /// A list of `i64`, such as a shape or some axes.
    pub fn ints(&self, values: &[i64]) -> Wire {
        self.raw(Element::Int64, &[values.len()], values.iter().flat_map(|value| value.to_le_bytes()))
    }

    /// A list of strings.
    pub fn texts(&self, values: &[String]) -> Wire {
        let string_data = values.iter().map(|text| text.clone().into()).collect();
        self.constant(Element::Text, &[values.len()], TensorProto { string_data, ..TensorProto::default() })
    }

    /// A node without attributes.
    pub fn op(&self, operator: &str, inputs: &[Wire]) -> Wire {
        self.op_with(operator, inputs, [])
    }

    /// A node with one output. An `operator` of traditional machine learning starts with `ai.onnx.ml.`.
    pub fn op_with<const N: usize>(
        &self,
        operator: &str,
        inputs: &[Wire],
        attributes: [(&str, Attribute); N],
    ) -> Wire {
        self.node(operator, inputs, attributes.map(|(name, value)| attribute(name, value)).into(), None)
    }

    /// `wire` as another type.
    pub fn cast(&self, wire: Wire, element: Element) -> Wire {
        self.op_with("Cast", &[wire], [("to", Attribute::Int(element as i64))])
    }

    /// `wire` in this `shape`, in which −1 is the size that is left.
    pub fn reshape(&self, wire: Wire, shape: &[i64]) -> Wire {
        self.op("Reshape", &[wire, self.ints(shape)])
    }

    /// `wire` with its axes in this `order`.
    pub fn transpose(&self, wire: Wire, order: &[i64]) -> Wire {
        self.op_with("Transpose", &[wire], [("perm", Attribute::Ints(order.into()))])
    }

    /// A node whose only attribute is its `axis`.
    pub fn along(&self, operator: &str, inputs: &[Wire], axis: i64) -> Wire {
        self.op_with(operator, inputs, [("axis", Attribute::Int(axis))])
    }

    /// Copies in `model`, gives it the floats `input`, and returns its output as floats.
    ///
    /// The file takes over that model's opset, and its number of rows if it fixes one. All other nodes must then mean
    /// the same in that opset.
    pub fn embed(&self, model: &OnnxModel, input: Wire) -> Wire {
        let element =
            model.input_element().filter(|element| element.is_float() && *element != Element::Float);
        let input = element.map_or(input, |element| self.cast(input, element));
        let (_, prefix) = self.wire(None);
        let input_name = self.names.borrow()[input.0].clone();
        let renamed = |name: &String| match name.as_str() {
            "" => String::new(),
            _ if *name == model.input.name => input_name.clone(),
            _ => format!("{prefix}/{name}"),
        };
        let own = &model.proto.graph;
        let weights = own
            .initializer
            .iter()
            .map(|tensor| TensorProto { name: renamed(&tensor.name), ..tensor.clone() });
        self.graph.borrow_mut().initializer.extend(weights);
        self.graph.borrow_mut().node.extend(own.node.iter().map(|node| NodeProto {
            name: renamed(&node.name),
            input: node.input.iter().map(renamed).collect(),
            output: node.output.iter().map(renamed).collect(),
            ..node.clone()
        }));
        self.embedded.set(Some(Embedded {
            ir_version: model.proto.ir_version.max(IR_VERSION),
            opset: model.opset(),
            rows: model.input_shape().first().copied().flatten(),
        }));
        self.cast(self.wire(Some(&renamed(&model.output))).0, Element::Float)
    }

    fn node(
        &self,
        operator: &str,
        inputs: &[Wire],
        attribute: Vec<AttributeProto>,
        name: Option<&str>,
    ) -> Wire {
        let (wire, output) = self.wire(name);
        let (domain, op_type) = operator.rsplit_once('.').unwrap_or(("", operator));
        self.graph.borrow_mut().node.push(NodeProto {
            input: inputs.iter().map(|input| self.names.borrow()[input.0].clone()).collect(),
            output: vec![output],
            op_type: op_type.into(),
            domain: domain.into(),
            attribute,
            ..NodeProto::default()
        });
        wire
    }

    /// The file's bytes, with these entries of `metadata`.
    ///
    /// # Errors
    /// If it would be larger than the format's 2 GB.
    pub fn finish(self, metadata: &[(&str, String)]) -> Result<Vec<u8>> {
        self.into_proto(metadata)?.write_to_bytes().map_err(|cause| Error::File(cause.to_string()))
    }

    /// The model that reading the [finished](Self::finish) file would give.
    ///
    /// # Errors
    /// As `finish` and [`OnnxModel::from_bytes`].
    pub fn into_model(self, metadata: &[(&str, String)]) -> Result<OnnxModel> {
        OnnxModel::of_proto(self.into_proto(metadata)?, None)
    }

    fn into_proto(self, metadata: &[(&str, String)]) -> Result<ModelProto> {
        let Embedded { ir_version, opset, rows } =
            self.embedded.get().unwrap_or(Embedded { ir_version: IR_VERSION, opset: OPSET, rows: None });
        let mut graph = GraphProto { name: PRODUCER.into(), ..self.graph.into_inner() };
        if let Some(rows) = rows {
            for info in graph.input.iter_mut().chain(&mut graph.output) {
                let tensor = info.type_.mut_or_insert_default().mut_tensor_type();
                tensor.shape.mut_or_insert_default().dim[0].set_dim_value(rows as i64);
            }
        }
        let uses_ml = graph.node.iter().any(|node| node.domain == ML_DOMAIN);
        let mut model = ModelProto {
            ir_version,
            producer_name: PRODUCER.into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(graph).into(),
            ..ModelProto::default()
        };
        for (domain, version) in [("", opset)].into_iter().chain(uses_ml.then_some((ML_DOMAIN, ML_OPSET))) {
            let opset = appended(&mut model.opset_import);
            opset.domain = domain.into();
            opset.version = version;
        }
        for (key, value) in metadata {
            let entry = appended(&mut model.metadata_props);
            entry.key = (*key).into();
            entry.value.clone_from(value);
        }
        if model.compute_size() > i32::MAX as u64 {
            return Err(Error::File("the model is over ONNX's limit of 2 GB".into()));
        }
        Ok(model)
    }
}

/// A new last item, for the messages whose types onnx-ir does not name.
fn appended<T: Default>(items: &mut Vec<T>) -> &mut T {
    items.push_mut(T::default())
}

fn info(name: &str, element: Element, shape: &[usize]) -> ValueInfoProto {
    let mut info = ValueInfoProto { name: name.into(), ..ValueInfoProto::default() };
    let tensor = info.type_.mut_or_insert_default().mut_tensor_type();
    tensor.elem_type = element as i32;
    let dims = &mut tensor.shape.mut_or_insert_default().dim;
    appended(dims).set_dim_param("rows".into());
    shape.iter().for_each(|size| appended(dims).set_dim_value(*size as i64));
    info
}

fn attribute(name: &str, value: Attribute) -> AttributeProto {
    let of = |kind: AttributeType| AttributeProto {
        name: name.into(),
        type_: kind.into(),
        ..AttributeProto::default()
    };
    match value {
        Attribute::Int(i) => AttributeProto { i, ..of(AttributeType::INT) },
        Attribute::Ints(ints) => AttributeProto { ints, ..of(AttributeType::INTS) },
        Attribute::Float(f) => AttributeProto { f, ..of(AttributeType::FLOAT) },
        Attribute::Text(text) => AttributeProto { s: text.into(), ..of(AttributeType::STRING) },
        Attribute::Texts(texts) => AttributeProto {
            strings: texts.into_iter().map(Into::into).collect(),
            ..of(AttributeType::STRINGS)
        },
    }
}
