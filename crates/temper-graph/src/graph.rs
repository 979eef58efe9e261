//! A lowered graph as a Burn module.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use burn::module::Module;
use burn::tensor::{DType, Device, Tensor};
use temper_kernels::{apply, on_host};

use crate::cpu::{Prepared, Run};
use crate::portable::Uploaded;
use crate::program::{Node, Op, Program};
use crate::{Error, Result};

/// A frozen network, with gradients by its input. It runs on its input's device, and packs or uploads its weights
/// the first time that it does. Clones share them.
#[derive(Module, Debug)]
pub struct Graph {
    #[module(skip)]
    shared: Arc<Shared>,
}

struct Shared {
    program: Arc<Program>,
    /// The input's shape in the file, which starts with the file's own batch size.
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    prepared: OnceLock<Arc<Prepared>>,
    uploaded: Mutex<Vec<(Device, Arc<Uploaded>)>>,
}

impl fmt::Debug for Shared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} operations on {:?}", self.program.nodes.len(), self.input_shape)
    }
}

impl Graph {
    pub(crate) fn new(program: Program, input_shape: Vec<usize>, output_shape: Vec<usize>) -> Self {
        let shared = Shared {
            program: program.into(),
            input_shape,
            output_shape,
            prepared: OnceLock::new(),
            uploaded: Mutex::default(),
        };
        Self { shared: shared.into() }
    }

    /// The shape of one sample.
    pub fn sample_shape(&self) -> &[usize] {
        &self.shared.input_shape[1..]
    }

    /// The number of a sample's outputs.
    pub fn outputs(&self) -> usize {
        self.shared.program.nodes.last().map_or(0, |output| output.len) / self.file_batch()
    }

    /// The shape that the file gives a sample's outputs, which [`forward`](Self::forward) flattens.
    pub fn output_shape(&self) -> &[usize] {
        let shape = &self.shared.output_shape[..];
        shape.strip_prefix(&[self.file_batch()]).unwrap_or(shape)
    }

    /// The number of values that a sample's pass computes, which its memory follows.
    pub fn values_per_sample(&self) -> usize {
        self.shared.program.values() / self.file_batch()
    }

    /// The same network, followed by a linear layer on each sample's outputs. The two share their other weights.
    ///
    /// # Shapes
    /// `weight`: `[outputs, new outputs]`, `bias`: `[new outputs]`.
    ///
    /// # Errors
    /// If they have other shapes.
    pub fn followed_by(&self, weight: Tensor<2>, bias: Tensor<1>) -> Result<Self> {
        let [outputs] = bias.dims();
        if weight.dims() != [self.outputs(), outputs] {
            return Err(Error::Shape(format!(
                "a layer of {:?} cannot follow {} outputs",
                weight.dims(),
                self.outputs()
            )));
        }
        let op = Op::Linear {
            weight: weight.into_data().iter::<f32>().collect(),
            bias: bias.into_data().iter::<f32>().collect(),
        };
        let program = self.shared.program.followed_by(op, self.file_batch() * outputs);
        Ok(Self::new(program, self.shared.input_shape.clone(), vec![self.file_batch(), outputs]))
    }

    /// The operations that it was lowered to, in an order in which they can run. The first is the input, and the
    /// last the output. They work on [`file_batch`](Self::file_batch) samples at a time.
    pub fn nodes(&self) -> &[Node] {
        &self.shared.program.nodes
    }

    /// The batch size that the file fixes, or 1.
    pub fn file_batch(&self) -> usize {
        self.shared.input_shape[0]
    }

    /// The outputs in `f32`, for any number of samples, whatever number the file fixes.
    ///
    /// # Shapes
    /// `inputs`: `[batch, …]`, with the [`sample_shape`](Self::sample_shape) after the batch. Output: `[batch, outputs]`.
    ///
    /// # Errors
    /// If there is no sample, or they have another shape.
    pub fn forward<const D: usize>(&self, inputs: Tensor<D>) -> Result<Tensor<2>> {
        let dims = inputs.dims();
        let batch = dims[0];
        if batch == 0 || dims[1..] != *self.sample_shape() {
            let needed = self.sample_shape();
            return Err(Error::Shape(format!(
                "the inputs have shape {dims:?}, but the graph takes one or more of {needed:?}"
            )));
        }
        let program = &self.shared.program;
        let mut rows = inputs.cast(DType::F32).reshape([batch, program.nodes[0].len / self.file_batch()]);
        let groups = batch.div_ceil(self.file_batch());
        let filled = groups * self.file_batch();
        if filled > batch {
            let filler = rows.clone().narrow(0, 0, 1).detach().repeat_dim(0, filled - batch);
            rows = Tensor::cat(vec![rows, filler], 0);
        }
        let rows = rows.reshape([groups, program.nodes[0].len]);
        let outputs: Tensor<2> = if on_host(&rows) {
            apply(Run(self.shared.prepared.get_or_init(|| Prepared::new(program).into()).clone()), [rows])
        } else {
            self.uploaded(rows.device().without_autodiff()).forward(program, rows)
        };
        Ok(outputs.reshape([filled, self.outputs()]).narrow(0, 0, batch))
    }

    fn uploaded(&self, device: Device) -> Arc<Uploaded> {
        let mut all = self.shared.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, uploaded)) = all.iter().find(|(own, _)| *own == device) {
            return uploaded.clone();
        }
        let uploaded = Arc::new(Uploaded::new(&self.shared.program, &device));
        all.push((device, uploaded.clone()));
        uploaded
    }
}
