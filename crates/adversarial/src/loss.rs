//! Losses of logits against labels, for any number of classes.

use burn::tensor::activation::{log_sigmoid, log_softmax};
use burn::tensor::{Int, Tensor};

/// Each sample's cross-entropy; for a single logit, the logistic loss. Differentiable.
///
/// # Shapes
/// `logits`: `[batch, classes]` or `[batch, 1]`. `labels` and the output: `[batch]`.
pub fn cross_entropy(logits: Tensor<2>, labels: Tensor<1, Int>) -> Tensor<1> {
    -log_likelihood(logits, labels).squeeze_dim(1)
}

/// `[batch, 1]`: the logarithm of the label's probability.
pub(crate) fn log_likelihood(logits: Tensor<2>, labels: Tensor<1, Int>) -> Tensor<2> {
    if logits.dims()[1] == 1 {
        let signs = signs(labels, &logits, 1);
        return log_sigmoid(logits * signs);
    }
    log_softmax(logits, 1).gather(1, labels.unsqueeze_dim(1))
}

/// `[batch, 1]`: `log((1 − p) / p)` for the label's probability `p`.
///
/// Its gradient is cross-entropy's divided by `1 − p`. An attack uses only the direction, so it
/// takes the same steps, even where `p` rounds to 1 and cross-entropy's gradient to nothing.
pub(crate) fn log_odds_against(logits: Tensor<2>, labels: Tensor<1, Int>) -> Tensor<2> {
    let [batch, classes] = logits.dims();
    if classes == 1 {
        let signs = signs(labels, &logits, -1);
        return logits * signs;
    }
    let labels = labels.unsqueeze_dim::<2>(1);
    let columns =
        Tensor::<1, Int>::arange(0..classes as i64, (&labels.device(), labels.dtype())).unsqueeze::<2>();
    let is_label = columns.expand([batch, classes]).equal(labels.clone().expand([batch, classes]));
    let others = logits.clone().mask_fill(is_label, f32::MIN);
    let peak = others.clone().detach().max_dim(1);
    (others - peak.clone()).exp().sum_dim(1).log() + peak - logits.gather(1, labels)
}

/// `[batch, 1]`: `for_one` where the label is 1, and its negative where it is 0.
fn signs(labels: Tensor<1, Int>, like: &Tensor<2>, for_one: i32) -> Tensor<2> {
    let signs = labels.without_autodiff().unsqueeze_dim::<2>(1) * (2 * for_one) - for_one;
    signs.float().cast(like.dtype())
}
