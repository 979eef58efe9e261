//! A trained model of a table, with all that it needs to be applied.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use fuzzy_nn::{Rfnn, RfnnConfig, Rule};
use serde::{Deserialize, Serialize};
use star_ensemble::Ensemble;
use temper_data::dataset::{Encoder, Outcome};
use temper_nets::{Mlp, MlpConfig};
use temper_train::in_batches;

use crate::error::check_fit;
use crate::file::{Joining, Kind, network};
use crate::stack::StackDescription;
use crate::{Result, Stack};

/// What turns a table's encoded rows into answers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Predictor {
    /// An ensemble whose members are all [`Mlp`]s of this config.
    Ensemble(MlpConfig, Ensemble<2>),
    /// An RFNN of this config, with its rules as they fired on the training rows.
    Rfnn(RfnnConfig, Box<Rfnn>, Vec<Rule>),
    /// Members that were fitted out of fold.
    Stack(Box<Stack>),
}

/// A predictor with the encoder of its table.
#[derive(Clone, Debug)]
pub struct TableModel {
    encoder: Encoder,
    predictor: Predictor,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    encoder: Encoder,
    architecture: Architecture,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Architecture {
    Ensemble { member: MlpConfig, joining: Joining },
    Rfnn { config: RfnnConfig, rules: Vec<Rule> },
    Stack(Box<StackDescription>),
}

impl TableModel {
    /// Joins the two.
    ///
    /// # Errors
    /// If their numbers of inputs or outputs differ.
    pub fn new(encoder: Encoder, predictor: Predictor) -> Result<Self> {
        let found = match &predictor {
            Predictor::Ensemble(config, ensemble) => {
                config.check()?;
                Joining::take_apart::<Mlp, 2>(ensemble)?;
                [config.widths[0], config.widths[config.widths.len() - 1]]
            }
            Predictor::Rfnn(config, _, rules) => {
                let fits = |rule: &Rule| {
                    let lens = [&rule.centres, &rule.widths, &rule.typical_row].map(Vec::len);
                    lens == [config.features; 3] && rule.typical_target.len() == config.outputs
                };
                check_fit(
                    rules.len() == config.rules && rules.iter().all(fits),
                    "the rules do not fit the network",
                )?;
                [config.features, config.outputs]
            }
            Predictor::Stack(stack) => stack.check()?,
        };
        check_fit(encoder.is_consistent(), "the encoder's columns do not fit each other")?;
        let needed = [encoder.inputs(), encoder.outcome().outputs()];
        check_fit(
            found == needed,
            format_args!("the network's inputs and outputs are {found:?}, but the table needs {needed:?}"),
        )?;
        Ok(Self { encoder, predictor })
    }

    /// The encoder, which has the columns' and the classes' names.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The predictor.
    pub fn predictor(&self) -> &Predictor {
        &self.predictor
    }

    /// The classes' probabilities or the scaled value, and for an ensemble its members' spread.
    ///
    /// # Shapes
    /// `inputs`: `[rows, inputs]`, as the encoder makes them. Both outputs: `[rows, outputs]`.
    ///
    /// # Errors
    /// If `inputs` has another shape.
    pub fn predict(&self, inputs: &Tensor<2>) -> Result<(Tensor<2>, Option<Tensor<2>>)> {
        self.check_inputs(inputs)?;
        let classifies = matches!(self.encoder.outcome(), Outcome::Classes(_));
        match &self.predictor {
            Predictor::Ensemble(_, ensemble) => {
                let predict =
                    if classifies { Ensemble::predict_probabilities } else { Ensemble::predict_values };
                let prediction = predict(ensemble, inputs)?;
                Ok((prediction.mean, Some(prediction.spread)))
            }
            Predictor::Rfnn(_, network, _) => {
                let outputs = in_batches(inputs, |batch| network.forward(batch));
                Ok((if classifies { softmax(outputs, 1) } else { outputs }, None))
            }
            Predictor::Stack(stack) => {
                let (answers, spread) = stack.predict(inputs, classifies);
                Ok((answers, Some(spread)))
            }
        }
    }

    /// The logits or the scaled value behind [`predict`](Self::predict), with gradients if `inputs` are tracked.
    ///
    /// # Shapes
    /// `inputs`: `[rows, inputs]`. Output: `[rows, outputs]`.
    ///
    /// # Errors
    /// If `inputs` has another shape.
    pub fn outputs(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
        self.check_inputs(&inputs)?;
        Ok(match &self.predictor {
            Predictor::Ensemble(_, ensemble) => ensemble.forward(inputs)?,
            Predictor::Rfnn(_, network, _) => network.forward(inputs),
            Predictor::Stack(stack) => stack.fold_outputs(&inputs).mean_dim(0).squeeze_dim(0),
        })
    }

    /// The least answer, in the target's units. A model that was fitted out of fold gives no negative price or count
    /// where training had none. Otherwise it is −∞.
    pub fn least_answer(&self) -> f64 {
        let range = self.encoder.schema().target().and_then(|target| target.range);
        let is_never_negative = range.is_some_and(|[least, _]| least >= 0.0);
        if is_never_negative && matches!(self.predictor, Predictor::Stack(_)) {
            0.0
        } else {
            f64::NEG_INFINITY
        }
    }

    /// Half of the width of each row's interval, on the scale of [`predict`](Self::predict), if the model has one.
    ///
    /// # Shapes
    /// `inputs`: `[rows, inputs]`. Output: `[rows, 1]`.
    ///
    /// # Errors
    /// If `inputs` has another shape.
    pub fn half_widths(&self, inputs: &Tensor<2>) -> Result<Option<Tensor<2>>> {
        self.check_inputs(inputs)?;
        Ok(if let Predictor::Stack(stack) = &self.predictor { stack.half_widths(inputs) } else { None })
    }

    fn check_inputs(&self, inputs: &Tensor<2>) -> Result<()> {
        let [rows, found] = inputs.dims();
        let needed = self.encoder.inputs();
        check_fit(
            rows > 0 && found == needed,
            format_args!(
                "there are {rows} rows of {found} inputs, but the model takes one or more of {needed}"
            ),
        )
    }

    /// The model file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let describe = |architecture| Description { encoder: self.encoder.clone(), architecture };
        Kind::Tables.seal(match &self.predictor {
            Predictor::Ensemble(config, ensemble) => {
                let (networks, joining) =
                    Joining::take_apart::<Mlp, 2>(ensemble).expect("`new` checks the members");
                Kind::Tables
                    .write(&describe(Architecture::Ensemble { member: config.clone(), joining }), &networks)
            }
            Predictor::Rfnn(config, network, rules) => Kind::Tables.write(
                &describe(Architecture::Rfnn { config: *config, rules: rules.clone() }),
                std::slice::from_ref(&**network),
            ),
            Predictor::Stack(stack) => {
                let (description, networks) = stack.take_apart();
                Kind::Tables.write(&describe(Architecture::Stack(description.into())), &networks)
            }
        })
    }

    /// Loads a model file, saved on any backend, onto `device`.
    ///
    /// # Errors
    /// If the file is truncated, damaged, of a newer format or of another kind.
    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        let (archive, Description { encoder, architecture }) = Kind::Tables.read(bytes)?;
        let predictor = match architecture {
            Architecture::Ensemble { member, joining } => {
                let ensemble = joining.load(&archive, &member.init(device)?, Mlp::forward)?;
                Predictor::Ensemble(member, ensemble)
            }
            Architecture::Rfnn { config, rules } => {
                Predictor::Rfnn(config, network(&archive, &config.init(device)?)?.into(), rules)
            }
            Architecture::Stack(description) => Predictor::Stack(description.load(&archive, device)?.into()),
        };
        let model = Self::new(encoder, predictor)?;
        Kind::Tables.verify(&archive)?;
        Ok(model)
    }
}
