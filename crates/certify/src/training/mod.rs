//! Training on bounds, so that they can later prove something.

mod boxes;
mod crown;
mod start;

use boxes::Boxes;
use burn::tensor::activation::log_softmax;
use burn::tensor::{Int, Tensor};
pub use start::initialize;
use temper_kernels::{class_logits, require};
use temper_nets::Layer;
use temper_nets::ops::channels_last;

use crate::error::check_shape;
use crate::{Error, Method, Norm, Region, Result};

/// Training ends at this many times the region's ε, which leaves room for unseen samples (Gowal et al. 2018).
const OVERSHOOT: f64 = 1.1;
/// The share of the ramp in which ε rises with the fourth power, before it rises evenly.
const SLOW_START: f64 = 0.25;

/// A loss for any training loop: the cross-entropy of the worst logits that bounds allow.
///
/// Its start follows Shi et al. (2021). ε rises slowly from 0, and meanwhile penalties keep the intervals narrow
/// and the units alive. Start from the weights of [`initialize`], and clip the gradient's norm at about 10.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CertifiedTraining {
    method: Method,
    region: Region,
}

impl CertifiedTraining {
    /// On interval bounds (Gowal et al. 2018).
    ///
    /// # Errors
    /// Unless the region is in L∞.
    pub fn ibp(region: Region) -> Result<Self> {
        require(
            region.norm == Norm::Linf,
            "the norm of training on bounds",
            format_args!("{:?}", region.norm),
            "Linf",
        )?;
        Ok(Self { method: Method::Ibp, region })
    }

    /// On CROWN's margins over those intervals, which give way to the intervals' own as ε rises (Zhang et al. 2020).
    /// Until then a step takes several times as long.
    ///
    /// # Errors
    /// Unless the region is in L∞.
    pub fn crown_ibp(region: Region) -> Result<Self> {
        Ok(Self { method: Method::Crown, ..Self::ibp(region)? })
    }

    /// One batch's loss. `ramp` should go from 0 to 1 over the first quarter or half of the training, and may go on.
    ///
    /// # Shapes
    /// `inputs`: `[batch, channels, height, width]` or `[batch, features]`. `labels`: `[batch]`. Output: `[1]`.
    ///
    /// # Errors
    /// If the layers do not fit the inputs and one another, or the last is not linear.
    pub fn loss<const D: usize>(
        &self,
        layers: &[Layer],
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
        ramp: f64,
    ) -> Result<Tensor<1>> {
        require(ramp >= 0.0, "the ramp", ramp, "at least 0")?;
        let share = ramped(ramp);
        let region = Region { epsilon: OVERSHOOT * share * self.region.epsilon, ..self.region };
        let pass = Pass::new(layers, inputs.autodiff(), labels.clone(), region)?;
        let mut margins = pass.margins(Method::Ibp);
        if self.method == Method::Crown && share < 1.0 {
            margins = margins * share + pass.margins(Method::Crown) * (1.0 - share);
        }
        let loss = -log_softmax(-margins, 1).gather(1, labels.unsqueeze_dim(1)).mean();
        let penalty = (share < 1.0).then(|| start::penalty(pass.hidden, &pass.boxes, share)).flatten();
        Ok(penalty.into_iter().fold(loss, |loss, penalty| loss + penalty))
    }

    /// The bounds that it trains on, at the region's own ε: how far each label leads each class. They do not allow for
    /// rounding, so they prove nothing.
    ///
    /// # Shapes
    /// As for [`loss`](Self::loss). Output: `[batch, classes]`.
    pub fn margins<const D: usize>(
        &self,
        layers: &[Layer],
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
    ) -> Result<Tensor<2>> {
        Ok(Pass::new(layers, inputs, labels, self.region)?.margins(self.method))
    }
}

/// The share of ε at this point of the ramp. It is never so small that `f32` loses it.
fn ramped(ramp: f64) -> f64 {
    let at_turn = SLOW_START / (4.0 - 3.0 * SLOW_START);
    let share = if ramp < SLOW_START {
        at_turn * (ramp / SLOW_START).powi(4)
    } else {
        at_turn + (1.0 - at_turn) * (ramp - SLOW_START) / (1.0 - SLOW_START)
    };
    share.clamp(1e-3, 1.0)
}

/// Intervals up to the last layer, and the margins as functions of its input.
struct Pass<'a> {
    hidden: &'a [Layer],
    /// The input of each layer.
    boxes: Vec<Boxes>,
    margins: crown::Functions,
}

impl<'a> Pass<'a> {
    fn new<const D: usize>(
        layers: &'a [Layer],
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
        region: Region,
    ) -> Result<Self> {
        let Some((Layer::Linear { weight, bias }, hidden)) = layers.split_last() else {
            return Err(Error::Shape("the last layer must be linear".into()));
        };
        let dims = inputs.dims();
        let batch = dims[0];
        check_shape(
            batch > 0 && labels.dims() == [batch],
            format_args!("{batch} samples have {:?} labels", labels.dims()),
        )?;
        let features = match dims[..] {
            [_, channels, height, width] => channels_last(inputs.reshape([batch, channels, height, width])),
            _ => inputs.reshape([batch, 1, 1, dims[1..].iter().product()]),
        };
        let mut boxes = vec![Boxes::around(features, region)];
        for layer in hidden {
            boxes.push(boxes[boxes.len() - 1].through(layer)?);
        }
        let last = &boxes[hidden.len()];
        last.check(&layers[hidden.len()])?;

        let by_class = class_logits(last.in_own_order(weight.clone())).transpose();
        let bias = bias
            .clone()
            .map_or_else(|| by_class.zeros_like().sum_dim(1), |bias| class_logits(bias).unsqueeze_dim(1));
        let leads = |rows: Tensor<2>| {
            rows.clone().select(0, labels.clone()).unsqueeze_dim::<3>(1) - rows.unsqueeze_dim(0)
        };
        let margins = crown::Functions { coefficients: leads(by_class), constants: leads(bias) };
        Ok(Self { hidden, boxes, margins })
    }

    fn margins(&self, method: Method) -> Tensor<2> {
        let mut functions = self.margins.clone();
        let mut reached = self.hidden.len();
        while method == Method::Crown && reached > 0 {
            let Some(earlier) =
                functions.before(&self.hidden[reached - 1], &self.boxes[reached - 1..=reached])
            else {
                break;
            };
            functions = earlier;
            reached -= 1;
        }
        functions.least_in(&self.boxes[reached])
    }
}
