//! A chain of slice-wise products with ReLU between them: its portable form, and the way to its kernel.
//!
//! A layer is one link, or two if it is factorised. A network is all its layers' links and a head.

mod backward;
mod forward;
mod head;
mod kernel;
mod mix;

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use temper_kernels::{MAX_INPUTS, Operand, apply, matmul, on_host};

use crate::Transform;
use kernel::Stack;
pub(crate) use mix::Mixers;

/// One kernel takes the input, this many links and a head.
const MAX_LINKS: usize = MAX_INPUTS - 2;

/// One product of a chain.
pub(super) struct Link {
    /// `[c, inputs, outputs]`, transformed.
    pub slices: Tensor<3>,
    /// Whether ReLU follows, in the original domain.
    pub relu: bool,
}

/// Applies at most [`MAX_LINKS`] links to `[batch, inputs, c]`, giving `[batch, outputs, c]`.
pub(super) fn layers(input: Tensor<3>, links: Vec<Link>, transform: &Transform) -> Tensor<3> {
    if has_kernel(&input, transform) {
        return fused(input, links, None, transform);
    }
    let (mut slices, last) = (transform.slices_of(input), links.len() - 1);
    let ends_in_relu = links[last].relu;
    for (index, link) in links.into_iter().enumerate() {
        slices = transform.layout().multiply(slices, link.slices);
        if link.relu && index < last {
            slices = transform.slices_of(relu(transform.tensor_of(slices)));
        }
    }
    let output = transform.tensor_of(slices);
    if ends_in_relu { relu(output) } else { output }
}

/// Applies any number of links and a head of shape `[logits, c, width]`, giving `[batch, logits]`.
pub(super) fn network(
    mut input: Tensor<3>,
    mut links: Vec<Link>,
    head: Tensor<3>,
    transform: &Transform,
) -> Tensor<2> {
    while links.len() > MAX_LINKS {
        input = layers(input, links.drain(..MAX_LINKS).collect(), transform);
    }
    if has_kernel(&input, transform) {
        return fused(input, links, Some(head), transform);
    }
    let flat = |tensor: Tensor<3>| tensor.flatten::<2>(1, 2).unsqueeze();
    let features = flat(layers(input, links, transform));
    matmul(Operand::Plain(features), Operand::Transposed(flat(head.transpose()))).squeeze_dim(0)
}

fn has_kernel(input: &Tensor<3>, transform: &Transform) -> bool {
    on_host(input) && transform.short_and_real().is_some()
}

fn fused<const D: usize>(
    input: Tensor<3>,
    links: Vec<Link>,
    head: Option<Tensor<3>>,
    transform: &Transform,
) -> Tensor<D> {
    let stack = Stack::new(transform, &input, &links, head.as_ref());
    let weights = links.into_iter().map(|link| link.slices);
    apply(stack, [input].into_iter().chain(weights).chain(head))
}
