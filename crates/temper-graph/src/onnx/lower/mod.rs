//! ONNX's operators in terms of a program's few.

mod arithmetic;
mod call;
mod layers;
mod resize;
mod shapes;
mod windows;

use std::collections::HashMap;
use std::sync::Arc;

use call::Call;
use onnx_ir::{NodeProto, TensorProto};

use super::{OnnxModel, tensors};
use crate::builder::{Builder, Value};
use crate::error::{Checked, ensure};
use crate::program::Node;
use crate::{Error, Result};

const IN_TRAINING: &str = "it is in training mode; export the model in evaluation mode";

/// How one operator is lowered.
#[derive(Clone, Copy)]
enum Rule {
    One(fn(&mut Builder, &Call<'_>) -> Checked<Value>),
    Several(fn(&mut Builder, &Call<'_>) -> Checked<Vec<Value>>),
}

fn rule_of(node: &NodeProto) -> Option<Rule> {
    let families = [arithmetic::rule, layers::rule, shapes::rule, windows::rule, resize::rule];
    families.into_iter().find_map(|rule| rule(&node.op_type)).filter(|_| is_standard(&node.domain))
}

pub(super) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// The operator of `node`, if it cannot be lowered.
pub(super) fn unsupported(node: &NodeProto) -> Option<String> {
    let domain = if is_standard(&node.domain) { String::new() } else { format!("{}.", node.domain) };
    rule_of(node).is_none().then(|| domain + &node.op_type)
}

fn constant(builder: &mut Builder, tensor: &TensorProto) -> Checked<Value> {
    let (values, is_whole) = tensors::values_of(tensor)?;
    builder.allow_for_weights(values.len());
    builder.constant(&tensors::shape_of(tensor)?, values, is_whole)
}

/// The nodes of `model` for an input of `shape`, and its output.
pub(super) fn lower(model: &OnnxModel, shape: &[usize]) -> Result<(Vec<Node>, Value)> {
    let graph = &model.proto.graph;
    let opset = model.opset();
    let (mut builder, input) = Builder::new(shape).map_err(Error::Shape)?;
    let mut values = HashMap::from([(model.input.name.as_str(), input)]);
    for tensor in &graph.initializer {
        let weight = constant(&mut builder, tensor);
        values.insert(
            &tensor.name,
            weight.map_err(|problem| Error::File(format!("its weight `{}`: {problem}", tensor.name)))?,
        );
    }
    for node in &graph.node {
        let first = builder.nodes.len();
        let outputs = lower_node(&mut builder, node, &values, opset).map_err(|problem| Error::Node {
            operator: node.op_type.clone(),
            name: [&node.name]
                .into_iter()
                .chain(&node.output)
                .find(|name| !name.is_empty())
                .cloned()
                .unwrap_or_default(),
            problem,
        })?;
        let operator = Arc::<str>::from(node.op_type.as_str());
        builder.nodes[first..].iter_mut().for_each(|part| part.operator = Some(operator.clone()));
        values.extend(node.output.iter().map(String::as_str).zip(outputs));
    }
    let output = finish(&mut builder, values.get(model.output.as_str()), shape[0]).map_err(Error::File)?;
    Ok((builder.nodes, output))
}

fn lower_node(
    builder: &mut Builder,
    node: &NodeProto,
    values: &HashMap<&str, Value>,
    opset: i64,
) -> Checked<Vec<Value>> {
    let input = |name: &String| match values.get(name.as_str()) {
        _ if name.is_empty() => Ok(None),
        None => Err(format!("nothing that is supported gives its input `{name}`")),
        value => Ok(value.cloned()),
    };
    let call = Call { node, inputs: node.input.iter().map(input).collect::<Checked<_>>()?, opset };
    match rule_of(node).ok_or("it is not supported")? {
        Rule::One(rule) => Ok(vec![rule(builder, &call)?]),
        Rule::Several(rule) => rule(builder, &call),
    }
}

/// The `output` row-major, with a row for each of the file's `batch`.
fn finish(builder: &mut Builder, output: Option<&Value>, batch: usize) -> Checked<Value> {
    let output = output.ok_or("nothing that is supported gives its output")?;
    ensure(!builder.is_constant(output), "its output does not depend on its input")?;
    ensure(
        batch == 1 || output.shape.first() == Some(&batch),
        format_args!(
            "its output has the shape {:?}, which has no row for each of {batch} samples",
            output.shape
        ),
    )?;
    builder.row_major(output)
}
