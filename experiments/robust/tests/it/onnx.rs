//! `attack` on an ONNX file as Keras writes one, with images from NumPy.

use std::fs::{self, File};

use temper_data::npz::NpzWriter;
use temper_graph::{Attribute, Element, OnnxWriter};
use temper_testing::{Sandbox, number};

const ATTACK: &str = "attack --model model.onnx --data data.npz --set attacks=fgsm --set epsilons=0.1 --set check_gradients=false";
const IMAGES: usize = 40;

/// Image number `index` is this grey in its first channel. None lies on the 8-bit grid.
pub(crate) fn shade(index: usize) -> f32 {
    0.01251 + 0.025 * index as f32
}

/// The model's one output is the sigmoid of 200 times the first channel's mean, so it wants inputs around 0.
pub(crate) fn sandbox(last: &str, label: impl Fn(usize) -> i64) -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-robust"), "");
    let writer = OnnxWriter::default();
    let images = writer.input("images", Element::Float, &[4, 2, 3]);
    let means = writer.op_with("ReduceMean", &[images], [("axes", Attribute::Ints(vec![1, 2]))]);
    let logit =
        writer.op("MatMul", &[writer.reshape(means, &[1, 3]), writer.floats(&[3, 1], [200.0, 0.0, 0.0])]);
    writer.output("score", writer.op(last, &[logit]), Element::Float, &[1]);
    fs::write(sandbox.path("model.onnx"), writer.finish(&[]).unwrap()).unwrap();

    let mut file = NpzWriter::new(File::create(sandbox.path("data.npz")).unwrap());
    let values = (0..IMAGES).flat_map(|index| [shade(index), 0.3, 0.7].repeat(8));
    file.array("X", &[IMAGES, 4, 2, 3], values.map(Ok)).unwrap();
    file.array("y", &[IMAGES], (0..IMAGES).map(label).map(Ok)).unwrap();
    file.finish().unwrap();
    sandbox
}

pub(crate) fn is_bright(index: usize) -> i64 {
    (shade(index) > 0.5).into()
}

fn array<T: npyz::Deserialize>(sandbox: &Sandbox, name: &str) -> (Vec<u64>, Vec<T>) {
    let mut archive =
        zip::ZipArchive::new(File::open(sandbox.path("run/examples/fgsm_0.1.npz")).unwrap()).unwrap();
    let file = npyz::NpyFile::new(archive.by_name(&format!("{name}.npy")).unwrap()).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn the_logit_behind_a_saturated_sigmoid_is_attacked_and_the_examples_are_saved_as_the_model_takes_them() {
    let sandbox = sandbox("Sigmoid", is_bright);
    sandbox.run(&format!(
        "{ATTACK} --set mean=0.5 --set deviation=0.5 --set save_examples=true --set batch_size=7 --out run"
    ));
    let row = &sandbox.rows("run/results.csv")[0];
    // Four images on either side lie within ε of the middle.
    assert_eq!([number(row, "clean_correct"), number(row, "robust_correct")], [40.0, 32.0]);

    let (shape, attacked) = array::<f32>(&sandbox, "inputs");
    let (_, clean) = array::<f32>(&sandbox, "clean");
    let [labels, predictions] = ["labels", "predictions"].map(|name| array::<i64>(&sandbox, name).1);
    assert_eq!(shape, [40, 4, 2, 3]);
    for (index, (attacked, clean)) in attacked.chunks(24).zip(clean.chunks(24)).enumerate() {
        assert!((0..IMAGES).any(|image| clean == [shade(image), 0.3, 0.7].repeat(8)), "{clean:?}");
        assert!(attacked.iter().zip(clean).all(|(attacked, clean)| (attacked - clean).abs() < 0.1 + 1e-6));
        assert_eq!(
            [labels[index], predictions[index]],
            [clean[0], attacked[0]].map(|grey| i64::from(grey > 0.5))
        );
    }
}

#[test]
fn a_file_that_takes_bytes_is_given_them_in_workers_and_from_a_saved_config() {
    let sandbox = sandbox("Sigmoid", is_bright);
    let writer = OnnxWriter::default();
    let images = writer.cast(writer.input("images", Element::Byte, &[4, 2, 3]), Element::Float);
    let first = writer.along("Gather", &[writer.op("Flatten", &[images]), writer.ints(&[0])], 1);
    writer.output("logit", writer.op("Sub", &[first, writer.float(127.5)]), Element::Float, &[1]);
    fs::write(sandbox.path("model.onnx"), writer.finish(&[]).unwrap()).unwrap();
    sandbox.run(&format!("{ATTACK} --set epsilons=[0.05,0.1] --jobs 2 --out workers"));
    sandbox.run("attack workers/config.toml --out again");
    for run in ["workers", "again"] {
        let row = &sandbox.rows(&format!("{run}/results.csv"))[1];
        assert_eq!([number(row, "clean_correct"), number(row, "robust_correct")], [40.0, 32.0]);
    }
}

#[test]
fn a_set_up_that_the_images_speak_against_is_refused_unless_it_is_given() {
    let unscaled = sandbox("Sigmoid", is_bright);
    unscaled.assert_refused(ATTACK, "under that to ±1: mean=[0.5] and deviation=[0.5]");
    unscaled.run(&format!("{ATTACK} --set mean=0 --out run"));
    assert_eq!(number(&unscaled.rows("run/results.csv")[0], "clean_correct"), 20.0);
    unscaled.assert_refused(&format!("{ATTACK} --set deviation=[1,2]"), "`deviation` is [1.0, 2.0]");

    sandbox("Sigmoid", |index| index as i64 % 2).assert_refused(ATTACK, "20 of 40, which is near chance");
    sandbox("Sigmoid", |index| index as i64 % 3).assert_refused(ATTACK, "`y` has the label 2");
    sandbox("Hardmax", is_bright).assert_refused(ATTACK, "not supported: Hardmax");
}
