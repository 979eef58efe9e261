//! Burn's own optimisers, and those that a caller wrote for Burn.

use std::fmt;

use burn::module::{Module, ModuleMapper, Param, ParamId};
use burn::optim::ModuleOptimizer;
use burn::tensor::{DType, Tensor, TensorData};

use crate::{Archive, ArchiveError};

/// One of Burn's optimisers before its first step. [`Optimizer::burn`](crate::Optimizer::burn) makes one.
#[derive(Clone, Copy)]
pub struct BurnOptimizer(&'static ModuleOptimizer);

impl BurnOptimizer {
    pub(super) fn new(optimizer: ModuleOptimizer) -> Self {
        Self(Box::leak(Box::new(optimizer)))
    }

    pub(super) fn start(self) -> Running {
        Running(self.0.clone())
    }
}

impl PartialEq for BurnOptimizer {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl fmt::Debug for BurnOptimizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("BurnOptimizer")
    }
}

/// One with its state.
pub(crate) struct Running(pub ModuleOptimizer);

impl fmt::Debug for Running {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Running")
    }
}

/// Calls its function on each parameter's id, in the order of visits.
struct Ids<F>(F);

impl<F: FnMut(&mut ParamId)> ModuleMapper for Ids<F> {
    fn map_float<const D: usize>(&mut self, mut param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        (self.0)(&mut param.id);
        param
    }
}

impl Running {
    /// Stores Burn's record of the state as the bits of the tensor `burn/state`, and the ids that it is keyed by.
    pub fn store(&self, model: &impl Module, archive: &mut Archive) {
        // A state that Burn cannot record is left out, and restoring then fails.
        let Ok(record) = self.0.into_bytes() else { return };
        let mut ids = Vec::new();
        model.clone().map(&mut Ids(|id: &mut ParamId| ids.push(id.val().to_string())));
        archive.put_note("burn/ids", ids.join(" "));
        archive.put_note("burn/bytes", record.len());
        let floats = record.len().div_ceil(size_of::<f32>());
        let mut bytes = record.to_vec();
        bytes.resize(floats * size_of::<f32>(), 0);
        archive.put_data("burn/state", TensorData::from_bytes_vec(bytes, [floats], DType::F32));
    }

    /// The stored state of `optimizer`, and `model` with the ids that it knows the weights by.
    pub fn restore<M: Module>(
        optimizer: BurnOptimizer,
        model: M,
        archive: &Archive,
    ) -> Result<(Self, M), ArchiveError> {
        let len: usize = archive.note("burn/bytes")?;
        let state = archive.data("burn/state", &[len.div_ceil(size_of::<f32>())])?;
        let record = burn::tensor::Bytes::from_bytes_vec(state.as_bytes()[..len].to_vec());
        let running =
            optimizer.start().0.from_bytes(record).map_err(|cause| ArchiveError(cause.to_string()))?;
        let ids: String = archive.note("burn/ids")?;
        let mut ids = ids.split(' ').filter_map(|id| id.parse::<u64>().ok());
        Ok((
            Self(running),
            model.map(&mut Ids(|id: &mut ParamId| *id = ids.next().map_or(*id, ParamId::from))),
        ))
    }
}
