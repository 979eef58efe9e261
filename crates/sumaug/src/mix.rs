//! What all ways of mixing a batch have in common.

use burn::tensor::loss::cross_entropy_with_logits;
use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::error::require_shape;
use crate::{Error, Result};

/// Each sample's probabilities over the classes.
#[derive(Clone, Debug)]
pub struct SoftLabels(pub(crate) Tensor<2>);

impl SoftLabels {
    /// From `labels` of shape `[samples]`. On a GPU their check waits for the device, and
    /// [`from_labels`](Self::from_labels) does not.
    ///
    /// # Errors
    /// If there is no label, or one is not below `classes`.
    pub fn hard(labels: Tensor<1, Int>, classes: usize) -> Result<Self> {
        Self::from_labels(labels.to_data().iter::<i64>(), classes, &labels.device())
    }

    /// [`hard`](Self::hard), for labels on the host.
    pub fn from_labels(
        labels: impl IntoIterator<Item = impl Into<i64>>,
        classes: usize,
        device: &Device,
    ) -> Result<Self> {
        let labels: Vec<i64> = labels.into_iter().map(Into::into).collect();
        require_shape(!labels.is_empty(), "the labels", &[0], "must not be empty")?;
        let mut rows = vec![0.0f32; labels.len() * classes];
        for (sample, label) in labels.iter().copied().enumerate() {
            let class = usize::try_from(label).ok().filter(|class| *class < classes).ok_or(Error::Label {
                sample,
                label,
                classes,
            })?;
            rows[sample * classes + class] = 1.0;
        }
        Ok(Self(Tensor::from_data(TensorData::new(rows, [labels.len(), classes]), device)))
    }

    /// From probabilities of shape `[samples, classes]`.
    pub fn soft(probabilities: Tensor<2>) -> Self {
        Self(probabilities)
    }

    /// The probabilities, `[samples, classes]`.
    pub fn probabilities(&self) -> Tensor<2> {
        self.0.clone()
    }

    /// The mean cross-entropy, `[1]`, of `logits` of shape `[samples, classes]`. A single logit stands for two
    /// classes, and is positive for the second.
    ///
    /// # Panics
    /// If `logits` has another shape.
    pub fn cross_entropy(&self, logits: Tensor<2>) -> Tensor<1> {
        let logits = temper_train::class_logits(logits);
        assert_eq!(logits.dims(), self.0.dims(), "the logits must have the labels' shape");
        let probabilities = self.probabilities().cast(logits.dtype());
        cross_entropy_with_logits(logits, probabilities)
    }
}

/// A mixed batch.
#[derive(Clone, Debug)]
pub struct Mixed<const D: usize> {
    /// `[mixtures, ...]`.
    pub inputs: Tensor<D>,
    /// A row for each mixture.
    pub targets: SoftLabels,
}

/// A way to mix the samples of a batch. `D` is the inputs' rank.
pub trait Mix<const D: usize> {
    /// Mixes a batch, differentiably and without waiting for a GPU. All randomness follows from
    /// `seed`, for which the step's number will do.
    ///
    /// # Shapes
    /// `inputs`: `[samples, ...]`, with a target for each sample.
    ///
    /// # Errors
    /// If the batch is empty, or the targets do not match it.
    fn mix(&self, inputs: Tensor<D>, targets: SoftLabels, seed: u64) -> Result<Mixed<D>>;
}

/// The number of samples, once they are known to be there and to have targets.
pub(crate) fn count<const D: usize>(inputs: &Tensor<D>, targets: &SoftLabels) -> Result<usize> {
    let (dims, rows) = (inputs.dims(), targets.0.dims());
    require_shape(!dims.contains(&0), "the inputs", &dims, "must not be empty")?;
    require_shape(
        rows[0] == dims[0],
        "the targets",
        &rows,
        format_args!("need a row for each of the {} inputs", dims[0]),
    )?;
    Ok(dims[0])
}

/// `values` in `shape`, with the device and element type of `like`.
pub(crate) fn constant<const D: usize, const OUT: usize>(
    values: Vec<f32>,
    shape: [usize; OUT],
    like: &Tensor<D>,
) -> Tensor<OUT> {
    Tensor::from_data(TensorData::new(values, shape), (&like.device(), like.dtype()))
}

/// The samples of `tensor` with the given numbers.
pub(crate) fn pick<const D: usize>(tensor: &Tensor<D>, samples: &[usize]) -> Tensor<D> {
    let indices: Vec<i64> = samples.iter().map(|sample| *sample as i64).collect();
    tensor.clone().select(0, Tensor::from_data(&indices[..], &tensor.device()))
}
