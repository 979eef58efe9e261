//! A model of a table.

use fuzzy_nn::{Antecedents, Rfnn};
use temper_data::dataset::Outcome;
use temper_data::table::{Kind, UNIX_DAYS};
use temper_graph::{Attribute, Element, OnnxWriter, Wire};
use temper_nets::{Mlp, Ramp, TableInputs, TableMlps};

use super::{
    PREDICTION, Weights, class_metadata, columns, joined, layers, weighted_sum, write_label,
    write_probabilities,
};
use crate::file::Joining;
use crate::{Members, Predictor, Result, Stack, TableModel, Term};

impl TableModel {
    /// An ONNX file with an input for each feature, `[rows, 1]`, under its column's name. A category is a string.
    /// A number is a float with NaN for a gap, and a date is in days since 1970, as a double if its hours count.
    /// The outputs are `prediction`, `[rows]`, and for classes `probabilities`, `[rows, classes]`.
    ///
    /// # Errors
    /// If the file would be over 2 GB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let writer = OnnxWriter::default();
        let inputs = columns::encoded(&writer, self.encoder());
        let outputs = match self.predictor() {
            Predictor::Ensemble(_, ensemble) => {
                let (networks, joining) = Joining::take_apart::<Mlp, 2>(ensemble)?;
                joined(
                    &writer,
                    networks.iter().map(|network| layers::mlp(&writer, network, inputs)).collect(),
                    &joining,
                )
            }
            Predictor::Rfnn(_, network, _) => rfnn(&writer, network, inputs),
            Predictor::Stack(stack) => stacked(&writer, stack, inputs),
        };
        let metadata = match self.encoder().outcome() {
            Outcome::Classes(classes) => {
                write_label(&writer, outputs, classes);
                write_probabilities(&writer, outputs, classes);
                vec![class_metadata(classes)]
            }
            Outcome::Amount { mean, deviation } => {
                let schema = self.encoder().schema();
                let origin = if schema.target().is_some_and(|target| target.kind == Kind::Date) {
                    UNIX_DAYS
                } else {
                    0.0
                };
                let scaled =
                    writer.op("Mul", &[writer.reshape(outputs, &[-1]), writer.float(*deviation as f32)]);
                let value = writer.op("Add", &[scaled, writer.float((mean - origin) as f32)]);
                let held = writer.op("Max", &[value, writer.float((self.least_answer() - origin) as f32)]);
                writer.output(PREDICTION, held, Element::Float, &[]);
                Vec::new()
            }
        };
        Ok(writer.finish(&metadata)?)
    }
}

fn stacked(writer: &OnnxWriter, stack: &Stack, inputs: Wire) -> Wire {
    let of_term = |Term { config, members, weight }: &Term| {
        let folds = config.inputs().members();
        let features = (0..folds).map(|fold| features(writer, config.inputs(), fold, inputs));
        let outputs = match members {
            Members::Mlps(networks) => {
                let weights = Weights::of(networks);
                Vec::from_iter(
                    features.enumerate().map(|(fold, features)| table_mlp(writer, &weights, fold, features)),
                )
            }
            Members::Rfnns(all) => all
                .networks()
                .iter()
                .zip(features)
                .map(|(network, features)| rfnn(writer, network, features))
                .collect(),
        };
        let share = (weight / folds as f64) as f32;
        outputs.into_iter().map(move |output| (output, share))
    };
    let prior = writer.floats(&[stack.prior.len()], stack.prior.iter().copied());
    writer.op("Add", &[weighted_sum(writer, stack.terms.iter().flat_map(of_term)), prior])
}

/// As [`TableInputs::forward`], for one `member`.
fn features(writer: &OnnxWriter, config: &TableInputs, member: usize, inputs: Wire) -> Wire {
    let squares =
        writer.op("Mul", &[writer.op("Mul", &[inputs, inputs]), writer.float(config.reach.powi(-2))]);
    let squashed =
        writer.op("Div", &[inputs, writer.op("Sqrt", &[writer.op("Add", &[squares, writer.float(1.0)])])]);
    let ramps = &config.ramps[member];
    if ramps.is_empty() {
        return squashed;
    }
    let field = |field: fn(&Ramp) -> f32| writer.floats(&[ramps.len()], ramps.iter().map(field));
    let sources = writer.ints(&Vec::from_iter(ramps.iter().map(|ramp| ramp.input as i64)));
    let offsets =
        writer.op("Sub", &[writer.along("Gather", &[inputs, sources], 1), field(|ramp| ramp.centre)]);
    let rises = writer.op("Mul", &[offsets, field(|ramp| ramp.slope)]);
    writer.along("Concat", &[squashed, writer.op("Clip", &[rises, writer.float(-1.0), writer.float(1.0)])], 1)
}

fn table_mlp(writer: &OnnxWriter, weights: &Weights, member: usize, features: Wire) -> Wire {
    let scales = writer.op(
        "Mul",
        &[weights.member_wire(writer, "scales", member), writer.float(TableMlps::SCALE_RATE as f32)],
    );
    let mut values = writer.op("Mul", &[features, scales]);
    for layer in (0..).take_while(|layer| weights.has(&format!("layers.{layer}.weight"))) {
        if layer > 0 {
            values = writer.op("Mul", &[values, writer.op("Sigmoid", &[values])]);
        }
        let [weight, bias] = ["weight", "bias"]
            .map(|part| weights.member_wire(writer, &format!("layers.{layer}.{part}"), member));
        values = writer.op("Gemm", &[values, weight, bias]);
    }
    values
}

fn rfnn(writer: &OnnxWriter, network: &Rfnn, inputs: Wire) -> Wire {
    let weights = Weights::of(network);
    // `[rows, features]` to `[sets, rows, features]`: exp(−sharpness · ((x − centre) / width)²).
    let gaussians = |path: &str, inputs: Wire, sharpness: f32| {
        let centres = format!("{path}.centres");
        let shape = [weights.shape(&centres)[0], 1, weights.shape(&centres)[1]];
        let spreads = format!("{path}.spreads");
        let factors = weights
            .values(&spreads)
            .map(|spread| -sharpness / (spread.exp() + Antecedents::NARROWEST as f32).powi(2));
        let offsets = writer.op("Sub", &[inputs, writer.floats(&shape, weights.values(&centres))]);
        writer.op(
            "Exp",
            &[writer.op("Mul", &[writer.op("Mul", &[offsets, offsets]), writer.floats(&shape, factors)])],
        )
    };
    // `[rows, features]` to `[sets, rows, outputs]`.
    let mlps = |path: &str, inputs: Wire| {
        (0..3).fold(inputs, |values, layer| {
            let active = if layer > 0 { writer.op("Elu", &[values]) } else { values };
            let [weight, bias] =
                ["weights", "biases"].map(|part| weights.wire(writer, &format!("{path}.{part}.{layer}")));
            writer.op("Add", &[writer.op("MatMul", &[active, weight]), bias])
        })
    };
    let sum = |values: Wire, axis: i64, keeps: bool| {
        writer.op_with(
            "ReduceSum",
            &[values, writer.ints(&[axis])],
            [("keepdims", Attribute::Int(keeps.into()))],
        )
    };
    let blend = |scores: Wire, values: Wire| {
        sum(writer.op("Mul", &[writer.along("Softmax", &[scores], 0), values]), 0, false)
    };

    let [rules, features] = network.antecedents().centres().dims().map(|size| size as i64);
    let memberships = writer.reshape(gaussians("antecedents", inputs, 0.5), &[-1, features]);
    let firing = sum(gaussians("engine.antecedents", memberships, 1.0), 2, true);
    let scores = writer.reshape(blend(firing, mlps("engine.consequents", memberships)), &[rules, -1, 1]);
    blend(scores, mlps("consequents", inputs))
}
