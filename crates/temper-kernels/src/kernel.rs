//! Joining an operation on plain slices to Burn's autodiff graph.

use burn::backend::DispatchTensor;
use burn::tensor::{DType, Device, Tensor, TensorData};

use crate::HostTensor;

/// The most tensors that one kernel can take. Burn fixes a node's number of parents at compile time.
pub const MAX_INPUTS: usize = 8;

/// A differentiable operation on the CPU.
pub trait Kernel: Send + Sync + 'static {
    /// What the forward pass keeps for the backward pass.
    type Saved: Send + Sync + 'static;

    /// Computes the output. `wanted[i]` tells whether input `i` may be asked for its gradient.
    fn forward(&self, inputs: Vec<HostTensor>, wanted: &[bool]) -> (TensorData, Self::Saved);

    /// Turns the output's gradient, flattened, into one entry per input, `Some` exactly where `wanted`.
    fn backward(&self, saved: &Self::Saved, gradient: HostTensor, wanted: &[bool])
    -> Vec<Option<TensorData>>;
}

/// A tensor of any rank, on its way into a kernel. [`on_host`](crate::on_host) must hold for it.
#[derive(Debug)]
pub struct Input {
    values: HostTensor,
    device: Device,
    tracked: Option<DispatchTensor>,
}

impl<const D: usize> From<Tensor<D>> for Input {
    fn from(tensor: Tensor<D>) -> Self {
        let tracked = (tensor.is_autodiff() && tensor.is_tracked()).then(|| tensor.clone().into_dispatch());
        Self { device: tensor.device(), values: HostTensor::new(tensor), tracked }
    }
}

/// Runs `kernel` and, if an input is tracked, records its backward pass.
///
/// # Panics
/// With no input or more than [`MAX_INPUTS`], or if the inputs are not on one CPU backend.
pub fn apply<K: Kernel, const OUT: usize>(
    kernel: K,
    inputs: impl IntoIterator<Item = impl Into<Input>>,
) -> Tensor<OUT> {
    let (mut values, mut wanted, mut parents, mut device) =
        (Vec::new(), Vec::new(), Vec::new(), None::<Device>);
    for input in inputs.into_iter().map(Into::into) {
        values.push(input.values);
        wanted.push(input.tracked.is_some());
        parents.extend(input.tracked);
        device = device.filter(Device::is_autodiff).or(Some(input.device));
    }
    let device = device.filter(|_| values.len() <= MAX_INPUTS).expect("a kernel takes 1 to 8 tensors");
    let (output, saved) = kernel.forward(values, &wanted);
    if parents.is_empty() {
        return Tensor::from_data(output, (&device, DType::F32));
    }
    let backward = move |gradient| kernel.backward(&saved, gradient, &wanted).into_iter().flatten().collect();
    Tensor::from_dispatch(record(parents, output, Box::new(backward)))
}

/// Maps the output's gradient to the gradients of the tracked inputs.
type BackwardFn = Box<dyn Fn(HostTensor) -> Vec<TensorData> + Send + Sync>;

#[allow(deprecated, reason = "ndarray is deprecated upstream but supported here")]
#[allow(unused_variables, reason = "a build may have no CPU backend")]
fn record(parents: Vec<DispatchTensor>, output: TensorData, backward: BackwardFn) -> DispatchTensor {
    #[cfg(feature = "flex")]
    if let Some(tensors) = graph::tracked_on::<burn::backend::Flex>(&parents) {
        return graph::record::<burn::backend::Flex>(tensors, parents[0].autodiff, output, backward);
    }
    #[cfg(feature = "ndarray")]
    if let Some(tensors) = graph::tracked_on::<burn::backend::NdArray>(&parents) {
        return graph::record::<burn::backend::NdArray>(tensors, parents[0].autodiff, output, backward);
    }
    panic!("a kernel's inputs must all be on flex or all on ndarray")
}

#[cfg(any(feature = "flex", feature = "ndarray"))]
mod graph {

    use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
    use burn::backend::autodiff::grads::Gradients;
    use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
    use burn::backend::tensor::FloatTensor;
    use burn::backend::{
        Autodiff, Backend, BackendTensor, DispatchAutodiffContext, DispatchKindConversion, DispatchTensor,
        TensorMetadata,
    };
    use burn::tensor::{GradientCheckpointingStrategy, Tensor, TensorData};

    use super::{BackwardFn, MAX_INPUTS};
    use crate::HostTensor;

    /// The graph nodes of `tensors`, if all of them are on backend `B`.
    pub fn tracked_on<B: Backend>(tensors: &[DispatchTensor]) -> Option<Vec<FloatTensor<Autodiff<B>>>>
    where
        DispatchTensor: DispatchKindConversion<Autodiff<B>>,
    {
        // A kernel is never recomputed, so it joins a graph alike under every checkpointing
        // strategy. `record` gives the output the caller's strategy back.
        let autodiff = DispatchAutodiffContext::Enabled(GradientCheckpointingStrategy::Disabled);
        let node = |tensor: &DispatchTensor| {
            let tensor = DispatchTensor { kind: tensor.kind.clone(), autodiff };
            DispatchTensor::try_into_backend(tensor).ok().map(BackendTensor::float)
        };
        tensors.iter().map(node).collect()
    }

    pub fn record<B: Backend>(
        parents: Vec<FloatTensor<Autodiff<B>>>,
        autodiff: DispatchAutodiffContext,
        output: TensorData,
        backward: BackwardFn,
    ) -> DispatchTensor
    where
        DispatchTensor: DispatchKindConversion<Autodiff<B>> + DispatchKindConversion<B>,
    {
        let output = B::float_from_data(output, &parents[0].primitive().device());
        // Unused places repeat the first parent, and receive no gradient.
        let nodes = std::array::from_fn(|i| parents.get(i).unwrap_or(&parents[0]).node());
        let step = <Step as Backward<B, MAX_INPUTS>>::prepare::<NoCheckpointing>(Step(backward), nodes);
        let output = match step.compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((), output),
            OpsKind::UnTracked(step) => step.finish(output),
        };
        let output = BackendTensor::<Autodiff<B>>::Float(output);
        let kind = <DispatchTensor as DispatchKindConversion<Autodiff<B>>>::from_backend(output).kind;
        DispatchTensor { kind, autodiff }
    }

    struct Step(BackwardFn);

    impl std::fmt::Debug for Step {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("Kernel")
        }
    }

    impl<B: Backend> Backward<B, MAX_INPUTS> for Step
    where
        DispatchTensor: DispatchKindConversion<B>,
    {
        type State = ();

        fn backward(self, ops: Ops<(), MAX_INPUTS>, gradients: &mut Gradients, _: &mut Checkpointer) {
            let gradient = gradients.consume::<B>(&ops.node);
            let (device, elements) = (gradient.device(), gradient.shape().num_elements());
            let flat = BackendTensor::<B>::Float(B::float_reshape(gradient, [elements].into()));
            let flat = HostTensor::new(Tensor::<1>::from_dispatch(DispatchTensor::from_backend(flat)));
            for (parent, data) in ops.parents.iter().flatten().zip((self.0)(flat)) {
                gradients.register::<B>(parent.id, B::float_from_data(data, &device));
            }
        }
    }
}
