//! A trainer's whole state as the bytes of a safetensors file.
//!
//! Parameters are `model/PATH`, and the optimiser's moments `moment/PATH/0` and so on. The metadata
//! holds `format`, `epochs_done`, `train_seconds`, and `steps/PATH` for each parameter that has
//! been updated.

use std::collections::HashMap;
use std::str::FromStr;

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{DType, Tensor, TensorData};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::optimizer::{Memory, OptimizerState};
use crate::trainer::for_training;
use crate::{Error, Result, Trainer};

const FORMAT: u32 = 1;

impl<M: Module> Trainer<M> {
    /// The weights, running statistics, optimiser and progress, between two epochs. A trainer that
    /// [restores](Self::restore) them goes on exactly as this one would.
    pub fn checkpoint(&self) -> Result<Vec<u8>> {
        let metadata = [
            ("format", FORMAT.to_string()),
            ("epochs_done", self.epochs_done.to_string()),
            ("train_seconds", self.train_seconds.to_string()),
        ];
        let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let mut writer =
            Writer { optimizer: &self.optimizer, path: Vec::new(), place: 0, tensors: Vec::new(), metadata };
        // `valid` brings the running statistics up to date.
        self.model.valid().visit(&mut writer);

        let views = writer.tensors.iter().map(|(name, data)| {
            let dtype = if data.dtype() == DType::F64 { Dtype::F64 } else { Dtype::F32 };
            Ok((
                name.as_str(),
                TensorView::new(dtype, data.shape().to_vec(), data.as_bytes()).map_err(unusable)?,
            ))
        });
        safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(writer.metadata)).map_err(unusable)
    }

    /// Goes on from a [`checkpoint`](Self::checkpoint) of a trainer with the same model and
    /// optimiser. It may have been taken on another backend.
    ///
    /// # Errors
    /// If `bytes` are damaged, of a newer format, or do not fit. The trainer is then unchanged.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        let metadata =
            SafeTensors::read_metadata(bytes).map_err(unusable)?.1.metadata().clone().unwrap_or_default();
        let format: u32 = parse(&metadata, "format")?;
        if format != FORMAT {
            return Err(unusable(format!("it has format {format}, and this version reads format {FORMAT}")));
        }
        let (epochs_done, train_seconds) =
            (parse(&metadata, "epochs_done")?, parse(&metadata, "train_seconds")?);
        let mut reader = Reader {
            file: SafeTensors::deserialize(bytes).map_err(unusable)?,
            metadata,
            moments: self.config.optimizer.moments(),
            optimizer: OptimizerState::default(),
            path: Vec::new(),
            place: 0,
            tensors_read: 0,
            outcome: Ok(()),
        };
        // A plain clone would share its running statistics with the model that an error must spare.
        let model = for_training(self.model.valid().map(&mut reader));
        reader.outcome?;
        if reader.tensors_read != reader.file.len() {
            return Err(unusable("it holds tensors that this model and optimiser do not have"));
        }
        *self = Self { config: self.config, model, optimizer: reader.optimizer, epochs_done, train_seconds };
        Ok(())
    }
}

fn unusable(cause: impl ToString) -> Error {
    Error::Checkpoint(cause.to_string())
}

fn parse<T: FromStr>(metadata: &HashMap<String, String>, key: &str) -> Result<T> {
    metadata
        .get(key)
        .and_then(|text| text.parse().ok())
        .ok_or_else(|| unusable(format!("it has no valid `{key}`")))
}

struct Writer<'a> {
    optimizer: &'a OptimizerState,
    path: Vec<String>,
    place: usize,
    tensors: Vec<(String, TensorData)>,
    metadata: HashMap<String, String>,
}

fn lossless<const D: usize>(tensor: &Tensor<D>) -> TensorData {
    if tensor.dtype() == DType::F64 { tensor.to_data() } else { tensor.to_data_as::<f32>() }
}

impl ModuleVisitor for Writer<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let path = self.path.join(".");
        self.tensors.push((format!("model/{path}"), lossless(&param.val())));
        if let Some(memory) = self.optimizer.0.get(&self.place) {
            self.metadata.insert(format!("steps/{path}"), memory.steps.to_string());
            let moments = memory.moments.iter().enumerate();
            self.tensors
                .extend(moments.map(|(index, moment)| (format!("moment/{path}/{index}"), lossless(moment))));
        }
        self.place += 1;
    }
}

struct Reader<'a> {
    file: SafeTensors<'a>,
    metadata: HashMap<String, String>,
    moments: usize,
    optimizer: OptimizerState,
    path: Vec<String>,
    place: usize,
    tensors_read: usize,
    outcome: Result<()>,
}

impl Reader<'_> {
    fn tensor_like<const D: usize>(&mut self, name: &str, like: &Tensor<D>) -> Result<Tensor<D>> {
        let view = self.file.tensor(name).map_err(|_| unusable(format!("it has no tensor `{name}`")))?;
        let dtype = match view.dtype() {
            Dtype::F64 => DType::F64,
            Dtype::F32 => DType::F32,
            other => return Err(unusable(format!("`{name}` holds {other:?} values"))),
        };
        if view.shape() != like.dims() {
            return Err(unusable(format!(
                "`{name}` has shape {:?}, but the model needs {:?}",
                view.shape(),
                like.dims()
            )));
        }
        self.tensors_read += 1;
        let data = TensorData::from_bytes_vec(view.data().to_vec(), like.dims(), dtype);
        Ok(Tensor::from_data(data, (&like.device(), like.dtype())))
    }

    fn read<const D: usize>(&mut self, like: &Tensor<D>) -> Result<Tensor<D>> {
        let path = self.path.join(".");
        let (weight, steps_key) =
            (self.tensor_like(&format!("model/{path}"), like)?, format!("steps/{path}"));
        if self.metadata.contains_key(&steps_key) {
            let flat: Tensor<1> = like.clone().reshape([like.shape().num_elements()]);
            let moments =
                (0..self.moments).map(|index| self.tensor_like(&format!("moment/{path}/{index}"), &flat));
            let memory = Memory {
                moments: moments.collect::<Result<_>>()?,
                steps: parse(&self.metadata, &steps_key)?,
            };
            self.optimizer.0.insert(self.place, memory);
        }
        Ok(weight)
    }
}

impl ModuleMapper for Reader<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let read = self.read(&param.val());
        self.place += 1;
        match read {
            Ok(weight) => param.map(|_| weight),
            Err(error) => {
                self.outcome = self.outcome.clone().and(Err(error));
                param
            }
        }
    }
}
