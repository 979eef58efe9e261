//! The operators against onnxruntime (`scripts/make_onnx_fixtures.py`), and what is refused.

use burn::tensor::{Device, Tensor};
use onnx_ir::{Message, ModelProto};
use proptest::prelude::*;
use safetensors::SafeTensors;
use temper_graph::{Attribute, Element, Error, Graph, OnnxModel, OnnxWriter, Wire};
use temper_kernels::portably;
use temper_kernels::simd::Isa;
use temper_testing::{assert_close, assert_near, devices, fixture, gradient, numbers, random, seeded};

const FIXTURES: &[u8] = include_bytes!("fixtures/operators.safetensors");

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

struct Case {
    name: String,
    model: Vec<u8>,
    sample_shape: Vec<usize>,
}

fn cases() -> Vec<Case> {
    let file = SafeTensors::deserialize(FIXTURES).unwrap();
    let case = |name: &str| Case {
        name: name.into(),
        model: file.tensor(&format!("{name}.model")).unwrap().data().to_vec(),
        sample_shape: file.tensor(&format!("{name}.inputs")).unwrap().shape()[1..].to_vec(),
    };
    let mut cases =
        Vec::from_iter(file.names().iter().filter_map(|name| name.strip_suffix(".model")).map(case));
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases
}

impl Case {
    fn graph(&self) -> Graph {
        let graph = OnnxModel::from_bytes(&self.model[..]).and_then(|model| model.graph(&self.sample_shape));
        graph.unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    /// Its `inputs` or `outputs`, as `[3, values]`.
    fn rows(&self, part: &str, device: &Device) -> Tensor<2> {
        let values = Vec::from_iter(fixture(FIXTURES, &format!("{}.{part}", self.name)).iter::<f32>());
        Tensor::<1>::from_data(&values[..], device).reshape([3, -1])
    }
}

fn forward(graph: &Graph, rows: Tensor<2>) -> Tensor<2> {
    let batch = rows.dims()[0];
    match *graph.sample_shape() {
        [a, b] => graph.forward(rows.reshape([batch, a, b])),
        [a, b, c] => graph.forward(rows.reshape([batch, a, b, c])),
        _ => graph.forward(rows),
    }
    .unwrap()
}

/// A sum in which every output has a weight of its own.
fn score(graph: &Graph, rows: Tensor<2>) -> Tensor<1> {
    let outputs = forward(graph, rows);
    (outputs.clone() * random(outputs.dims(), 9, &outputs.device())).sum()
}

#[test]
fn every_operator_gives_onnxruntimes_answers_and_burns_gradients_on_every_backend() {
    for case in cases() {
        let reference = case.graph();
        let expected =
            numbers(&portably(|| gradient(&case.rows("inputs", &cpu()), |rows| score(&reference, rows))));
        let check = |device: &Device, what: &str| {
            let graph = case.graph();
            let what = format!("{} {what} on {device:?}", case.name);
            let inputs = case.rows("inputs", device);
            assert_close(&forward(&graph, inputs.clone()), &case.rows("outputs", device), 2e-5, &what);
            assert_near(&numbers(&gradient(&inputs, |rows| score(&graph, rows))), &expected, 5e-5, &what);
        };
        for device in devices!(all) {
            portably(|| check(&device, "by Burn's operations"));
        }
        for device in devices!(cpu) {
            Isa::available().into_iter().for_each(|isa| isa.scope(|| check(&device, isa.name())));
        }
    }
}

#[test]
fn a_samples_outputs_do_not_depend_on_its_batch() {
    for case in cases() {
        let graph = case.graph();
        let inputs = case.rows("inputs", &cpu());
        let together = forward(&graph, inputs.clone().repeat_dim(0, 7)).narrow(0, 19, 1);
        assert_eq!(numbers(&forward(&graph, inputs.narrow(0, 1, 1))), numbers(&together), "{}", case.name);
    }
}

/// A model of rows of two, whose output `body` gives.
fn written(body: impl FnOnce(&OnnxWriter, Wire) -> Wire) -> Vec<u8> {
    let writer = OnnxWriter::default();
    let output = body(&writer, writer.input("x", Element::Float, &[2]));
    writer.output("y", output, Element::Float, &[2]);
    writer.finish(&[]).unwrap()
}

#[test]
fn logits_lie_behind_a_final_softmax_or_sigmoid() -> Result<(), Error> {
    let inputs = Tensor::<2>::from_data([[30.0, -30.0]], &cpu());
    for last in ["Softmax", "LogSoftmax", "Sigmoid"] {
        let model =
            written(|writer, x| writer.reshape(writer.op(last, &[writer.op("Neg", &[x])]), &[1, 2, 1]));
        let graph = OnnxModel::from_bytes(model)?.logits(&[2])?;
        assert_eq!(numbers(&graph.forward(inputs.clone())?), [-30.0, 30.0]);
        assert!(matches!(graph.forward(inputs.clone().transpose()), Err(Error::Shape(_))));
    }
    Ok(())
}

#[test]
fn what_cannot_run_is_named_and_what_is_too_large_is_not_allocated() {
    let problem =
        |model: Vec<u8>| OnnxModel::from_bytes(model).and_then(|model| model.graph(&[2])).unwrap_err();
    let unsupported = written(|writer, x| {
        writer.op("ArgMax", &[x]);
        writer.op("LSTM", &[writer.op("com.example.Magic", &[x])])
    });
    assert_eq!(problem(unsupported), Error::Unsupported(vec!["LSTM".into(), "com.example.Magic".into()]));
    for (size, words) in [(1 << 20, "over the limit"), (1 << 14, "far more memory")] {
        let huge = written(|writer, x| {
            writer.op("Add", &[x, writer.op("ConstantOfShape", &[writer.ints(&[size, size])])])
        });
        let message = problem(huge).to_string();
        assert!(message.contains("ConstantOfShape") && message.contains(words), "{message}");
    }
    let askew =
        written(|writer, x| writer.op_with("Transpose", &[x], [("perm", Attribute::Ints(vec![0, 0]))]));
    assert!(matches!(problem(askew), Error::Node { operator, .. } if operator == "Transpose"));
    assert!(matches!(problem(b"not a model".into()), Error::File(_)));
}

#[test]
fn external_weights_come_only_from_the_models_own_folder() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("model");
    std::fs::create_dir(&folder).unwrap();
    let weights = [0.0_f32, 3.0, 4.0].map(f32::to_le_bytes).concat();
    for place in [&folder, outer.path()] {
        std::fs::write(place.join("weights"), &weights).unwrap();
    }
    let read = |location: &str, offset: &str| {
        let mut proto = ModelProto::parse_from_bytes(&written(|writer, x| {
            writer.op("Mul", &[x, writer.floats(&[2], [])])
        }))
        .unwrap();
        for (key, value) in [("location", location), ("offset", offset)] {
            let entry =
                proto.graph.mut_or_insert_default().initializer[0].external_data.push_mut(Default::default());
            entry.key = key.into();
            entry.value = value.into();
        }
        std::fs::write(folder.join("model.onnx"), proto.write_to_bytes().unwrap()).unwrap();
        OnnxModel::read(folder.join("model.onnx")).map_err(|error| error.to_string())
    };
    let graph = read("weights", "4").unwrap().graph(&[2]).unwrap();
    assert_eq!(numbers(&graph.forward(Tensor::<2>::ones([1, 2], &cpu())).unwrap()), [3.0, 4.0]);
    assert!(read("weights", "8").unwrap_err().contains("truncated"));
    for outside in ["../weights", outer.path().join("weights").to_str().unwrap()] {
        assert!(read(outside, "4").unwrap_err().contains("own folder"));
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../weights", folder.join("link")).unwrap();
        assert!(read("link", "4").unwrap_err().contains("own folder"));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    /// Damage that leaves the file readable, which is the kind that reaches the operators.
    #[test]
    fn a_damaged_model_is_refused_or_runs(case: prop::sample::Index, node: prop::sample::Index, place: prop::sample::Index, kind in 0..5, number in -3..9_i64) {
        let cases = cases();
        let case = case.get(&cases);
        let mut proto = ModelProto::parse_from_bytes(&case.model).unwrap();
        let graph = proto.graph.mut_or_insert_default();
        let names = Vec::from_iter(graph.node.iter().flat_map(|node| node.input.clone()));
        let operator = place.get(&graph.node).op_type.clone();
        let tensor = node.index(graph.initializer.len().max(1));
        let node = node.get_mut(&mut graph.node);
        match kind {
            0 => node.input.iter_mut().rev().take(1 + number as usize % 2).for_each(|input| input.clone_from(place.get(&names))),
            1 => node.op_type = operator,
            2 => node.attribute.iter_mut().for_each(|attribute| attribute.i = number),
            3 => node.attribute.iter_mut().flat_map(|attribute| &mut attribute.ints).skip(place.index(6)).take(1).for_each(|int| *int = number),
            _ => graph.initializer.iter_mut().skip(tensor).filter(|tensor| tensor.data_type == Element::Int64 as i32).take(1).for_each(|tensor| {
                tensor.raw_data = [&number.to_le_bytes(), &tensor.raw_data[8..]].concat().into();
            }),
        }
        if let Ok(graph) = OnnxModel::from_bytes(proto.write_to_bytes().unwrap()).and_then(|model| model.graph(&case.sample_shape)) {
            let inputs = case.rows("inputs", &cpu());
            prop_assert_eq!(gradient(&inputs, |rows| score(&graph, rows)).dims(), inputs.dims());
        }
    }
}
