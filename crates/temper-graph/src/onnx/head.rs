//! Taking a classifier's last layer off.

use std::collections::{HashMap, HashSet};

use onnx_ir::NodeProto;

use super::OnnxModel;

impl OnnxModel {
    /// The model up to the input of its last linear layer, which is where a classifier has its features. A model
    /// that does not end in such a layer, but for a bias and a Softmax or the like, stays as it is.
    pub fn without_head(&self) -> Self {
        let shortened = self.head_input().and_then(|features| {
            let mut proto = self.proto.clone();
            let output = &mut proto.graph.mut_or_insert_default().output[0];
            output.name = features.to_owned();
            output.type_.mut_or_insert_default().mut_tensor_type().shape.clear();
            Self::of_proto(proto, None).ok()
        });
        shortened.unwrap_or_else(|| self.clone())
    }

    fn head_input(&self) -> Option<&str> {
        let mut computed = HashSet::from([self.input.name.as_str()]);
        let mut makers = HashMap::<&str, &NodeProto>::new();
        for node in &self.proto.graph.node {
            // A shape does not depend on the input's values.
            if node.op_type != "Shape" && node.input.iter().any(|name| computed.contains(name.as_str())) {
                computed.extend(node.output.iter().map(String::as_str));
                makers.extend(node.output.iter().map(|name| (name.as_str(), node)));
            }
        }
        let mut name = self.output.as_str();
        // A malformed file may have a cycle.
        for _ in 0..makers.len() {
            let node = makers.get(name)?;
            let inputs = node.input.iter().map(String::as_str).filter(|name| computed.contains(name));
            let [input] = Vec::from_iter(inputs)[..] else { return None };
            match node.op_type.as_str() {
                "Gemm" | "MatMul" => return makers.contains_key(input).then_some(input),
                "Softmax" | "LogSoftmax" | "Sigmoid" | "Add" | "Identity" | "Cast" | "Reshape"
                | "Squeeze" => {
                    name = input;
                }
                _ => return None,
            }
        }
        None
    }
}
