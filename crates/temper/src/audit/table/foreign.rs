//! An ONNX file that takes a row of numbers.

use std::path::Path;

use burn::tensor::{Tensor, TensorData};
use temper_data::dataset::{Coding, Encoder, Feature, Outcome, Scaling};
use temper_data::table::{Column, Kind, listed};
use temper_graph::{Graph, OnnxModel};
use temper_train::class_logits;

use super::TableSubject;
use super::network::Network;
use crate::audit::{AuditParams, Score};
use crate::error::AtPath;
use crate::images::per_place;
use crate::predictions::finite;
use crate::settings::Invalid;
use crate::table::TableSource;
use crate::{Dataset, Device, Error, Result, SetUp, Task};

/// A model of a table in an ONNX file, whose one input has a row's features in the table's order.
#[derive(Clone, Debug)]
pub struct OnnxTable {
    file: OnnxModel,
    device: Device,
}

/// Such a file, with what its table says of the columns.
#[derive(Debug)]
pub(super) struct Foreign {
    pub encoder: Encoder,
    graph: Graph,
    inputs: Vec<Input>,
    device: Device,
}

/// How a feature's cell becomes its input.
#[derive(Debug)]
struct Input {
    /// For a category, the number that each stands for.
    codes: Vec<f64>,
    filler: f64,
    mean: f64,
    deviation: f64,
}

impl OnnxTable {
    /// Reads the file at `path`.
    ///
    /// # Errors
    /// As [`OnnxModel::read`].
    pub fn read(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self { file: OnnxModel::read(path).at(path)?, device: device.clone() })
    }

    /// The file.
    pub fn file(&self) -> &OnnxModel {
        &self.file
    }

    /// The model on the table at `path`. Several outputs are logits or probabilities, in the order of the sorted
    /// classes unless `set_up` gives one. A single one is a logit if the target has two values, and else an amount.
    ///
    /// # Errors
    /// If the table does not fit the file, or the model is no better than a guess and `set_up` gives nothing.
    pub fn subject(
        &self,
        path: &Path,
        source: &TableSource,
        set_up: &SetUp,
        params: &AuditParams,
    ) -> Result<TableSubject> {
        let mut data = source.read(path)?;
        let width = data.encoder(data.rows(), Scaling::Standard).features().len();
        let outputs = self.graph(&data, width)?.outputs();
        let task = if outputs > 1 || data.classes().is_some_and(|classes| classes.len() == 2) {
            Task::Classification
        } else {
            Task::Regression
        };
        if Option::<Task>::from(source.task).is_none()
            && data.classes().is_some() != (task == Task::Classification)
        {
            data = Dataset::read(path, &source.options, &source.target, Some(task))?;
        }
        let mut encoder = data.encoder(data.rows(), Scaling::Standard);
        let graph = match data.classes() {
            Some(classes) => {
                encoder = encoder.with_classes(classes_of(classes, outputs.max(2), set_up)?);
                self.graph(&data, width)?
            }
            None if outputs == 1 => self.file.graph(&[width]).map_err(temper_models::Error::from)?,
            None => {
                return Err(Error::Mismatch(format!("it has {outputs} outputs, but a regression needs one")));
            }
        };
        let means = per_place("mean", set_up.mean.as_deref().unwrap_or(&[0.0]), width, "columns")?;
        let deviations =
            per_place("deviation", set_up.deviation.as_deref().unwrap_or(&[1.0]), width, "columns")?;
        let features = encoder.features().iter().zip(means.into_iter().zip(deviations));
        let inputs = features.map(|(feature, (mean, deviation))| {
            let is_date = data.table().schema().columns[feature.place].kind == Kind::Date;
            let input = Input::of(feature, &data.table().columns()[feature.place]).filter(|_| !is_date).ok_or_else(|| {
                Error::Mismatch(format!("`{}` holds words or dates, but it takes numbers; give the table as it was trained on it", feature.name))
            })?;
            Ok(Input { mean: mean.into(), deviation: deviation.into(), ..input })
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let network = Network::Foreign(Foreign { encoder, graph, inputs, device: self.device.clone() });
        let subject = TableSubject::of_network(network, data.table().clone(), params)?;
        if *set_up == SetUp::default() {
            check_skill(&subject)?;
        }
        Ok(subject)
    }

    fn graph(&self, data: &Dataset, width: usize) -> Result<Graph> {
        self.file.logits(&[width]).map_err(|cause| {
            let advice = "The keys `target`, `ignore` and `types` say which columns are features";
            Error::Mismatch(format!("{cause}. The table has {}. {advice}", data.describe()))
        })
    }
}

/// The name of each of so many `outputs`. Labels that are all outputs' numbers stand for those.
fn classes_of(
    sorted: &[String],
    outputs: usize,
    set_up: &SetUp,
) -> std::result::Result<Vec<String>, Invalid> {
    let are_numbers = sorted.iter().all(|class| class.parse().is_ok_and(|output: usize| output < outputs));
    let classes = match &set_up.classes[..] {
        [] if are_numbers => (0..outputs).map(|output| output.to_string()).collect(),
        [] => sorted.to_vec(),
        given => given.iter().map(String::from).collect(),
    };
    let problem = format_args!(
        "must name the class of each of the model's {outputs} outputs; the table has {}",
        listed(sorted.iter().cloned())
    );
    Invalid::unless(classes.len() == outputs, "classes", problem).map(|()| classes)
}

/// Refuses a model that does far worse than a constant would, since it is not given its rows as it was trained on them.
fn check_skill(subject: &TableSubject) -> std::result::Result<(), Invalid> {
    let truths = subject.truths();
    let count = truths.len() as f64;
    let (has_skill, found) = match subject.score(subject.answers()) {
        Score::Correct(right) => {
            let shares = temper_data::class_shares(&subject.labels(0..truths.len()), subject.classes().len());
            let chance: f64 = subject.answers().iter().map(|answer| shares[*answer as usize]).sum();
            (
                right as f64 > chance + 0.05 * (count - chance) || right == truths.len(),
                format!("it is right on only {right} of {count} rows"),
            )
        }
        Score::Rmse(error) => {
            let mean = truths.iter().sum::<f64>() / count;
            let squares: f64 = truths.iter().map(|truth| (truth - mean).powi(2)).sum();
            (count < 10.0 || error * error * count <= 1.5 * squares, format!("its RMSE is {error:.4}"))
        }
    };
    let problem = format_args!(
        "and `deviation`, or `classes`, must say how the model takes its rows, since {found}, which is no better than a guess. Check the order of the columns too. To attack it as it is, set mean=0"
    );
    Invalid::unless(has_skill, "mean", problem)
}

impl Input {
    /// `None` if a category stands for no number.
    fn of(feature: &Feature, column: &Column) -> Option<Self> {
        let plain = |codes, filler| Self { codes, filler, mean: 0.0, deviation: 1.0 };
        match &feature.coding {
            Coding::Category { shares, .. } => {
                let code = |(label, _): &(String, f64)| {
                    let row = (0..column.numbers().len())
                        .find(|row| column.text(*row).is_some_and(|text| text == *label))?;
                    Some(column.numbers()[row]).filter(|number| !number.is_nan())
                };
                let codes = shares.iter().map(code).collect::<Option<Vec<_>>>()?;
                Some(plain(codes.clone(), codes[0]))
            }
            Coding::Number { mean, .. } => Some(plain(Vec::new(), *mean)),
            Coding::Robust(coding) => Some(plain(Vec::new(), coding.median)),
        }
    }

    fn encode(&self, cell: f64) -> f32 {
        let number = match self.codes.get(cell as usize) {
            _ if cell.is_nan() => self.filler,
            None => cell,
            Some(_) if cell < 0.0 => self.filler,
            Some(code) => *code,
        };
        ((number - self.mean) / self.deviation) as f32
    }
}

impl Foreign {
    pub fn encode(&self, rows: &[f64]) -> Tensor<2> {
        let values =
            rows.iter().zip(self.inputs.iter().cycle()).map(|(cell, input)| input.encode(*cell)).collect();
        Tensor::from_data(
            TensorData::new(values, [rows.len() / self.inputs.len(), self.inputs.len()]),
            &self.device,
        )
    }

    pub fn slope(&self, column: usize) -> f64 {
        self.inputs[column].deviation.recip()
    }

    /// The logits, or the amounts in the target's standard deviations.
    pub fn outputs(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
        let outputs = self.graph.forward(inputs).map_err(temper_models::Error::from)?;
        Ok(if let Outcome::Amount { deviation, .. } = *self.encoder.outcome() {
            outputs / deviation
        } else {
            outputs
        })
    }

    /// A logit for each class, or the amounts.
    pub fn answers(&self, rows: &[f64]) -> Result<Vec<f64>> {
        let outputs = self.graph.forward(self.encode(rows)).map_err(temper_models::Error::from)?;
        finite(if let Outcome::Classes(_) = self.encoder.outcome() { class_logits(outputs) } else { outputs })
    }
}
