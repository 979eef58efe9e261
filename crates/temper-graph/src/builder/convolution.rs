//! Any convolution as the two that have kernels, whose windows have one stride and one padding.

use temper_nets::ops::{ConvShape, Window};

use super::{Builder, Value, checked_len};
use crate::error::{Checked, ensure};
use crate::program::{Op, Taps};

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// Groups are joined until they have this many outputs, with zeros between them, since fewer would not fill the vectors.
const LEAST_GROUP: usize = 32;

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before and after.
    pub padding: [usize; 2],
}

impl Side {
    /// From its first tap to its last.
    pub fn span(self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }
}

impl Builder {
    /// `images` is `[batch, inputs, height, width]` and `weight` `[outputs, inputs / groups, rows, cols]`.
    pub fn conv(
        &mut self,
        images: &Value,
        weight: &Value,
        sides: [Side; 2],
        groups: usize,
    ) -> Checked<Value> {
        let [outputs, group_inputs] = [weight.shape[0], weight.shape[1]];
        ensure(
            weight.len() > 0
                && groups > 0
                && outputs.is_multiple_of(groups)
                && group_inputs.checked_mul(groups) == Some(images.shape[1]),
            format_args!(
                "the weight {:?} in {groups} groups does not fit the input {:?}",
                weight.shape, images.shape
            ),
        )?;
        let mut images = self.arranged(images, &CHANNELS_LAST)?;
        let mut weight = weight.clone();
        let stride = if sides[0].stride == sides[1].stride { sides[0].stride } else { 1 };
        let padding = sides.iter().flat_map(|side| side.padding).fold(usize::MAX, usize::min);
        for (axis, side) in (2..).zip(sides) {
            let len = images.shape[axis];
            let [before, after] = side.padding.map(|own| own - padding);
            ensure(
                side.span() <= len + side.padding[0] + side.padding[1],
                "its window is larger than its input",
            )?;
            let padded = |place: usize| place.checked_sub(before).filter(|source| *source < len);
            images = self.along(&images, axis, Taps::picking(len, before + len + after, padded)?)?;
            let dilated = |place: usize| place.is_multiple_of(side.dilation).then_some(place / side.dilation);
            weight = self.along(&weight, axis, Taps::picking(side.taps, side.span(), dilated)?)?;
        }
        let window = Window { stride, padding };
        let mut output = if groups > 1 && group_inputs == 1 {
            let copies = Taps::picking(groups, outputs, |output| Some(output / (outputs / groups)))?;
            let repeated = self.along(&images, 1, copies)?;
            self.convolve(&repeated, &weight, window)?
        } else {
            self.grouped(&images, &weight, window, groups)?
        };
        for (axis, side) in (2..).zip(sides) {
            let step = side.stride / stride;
            let len = output.shape[axis];
            output = self.along(
                &output,
                axis,
                Taps::picking(len, len.div_ceil(step), |place| Some(place * step))?,
            )?;
        }
        Ok(output)
    }

    fn grouped(&mut self, images: &Value, weight: &Value, window: Window, groups: usize) -> Checked<Value> {
        if groups == 1 {
            return self.convolve(images, weight, window);
        }
        let [group_outputs, group_inputs] = [weight.shape[0] / groups, weight.shape[1]];
        let filter_len = weight.len() / weight.shape[0];
        let filters = self.values(weight)?;
        let joined = LEAST_GROUP.div_ceil(group_outputs);
        let mut parts = Vec::new();
        for first in (0..groups).step_by(joined) {
            let count = joined.min(groups - first);
            let shape = [count * group_outputs, count * group_inputs, weight.shape[2], weight.shape[3]];
            self.reserve(checked_len(&shape)?)?;
            let mut block = vec![0.0; shape.iter().product()];
            let own = filters[first * group_outputs * filter_len..].chunks(filter_len);
            for (output, (wide, filter)) in block.chunks_mut(count * filter_len).zip(own).enumerate() {
                wide[output / group_outputs * filter_len..][..filter_len].copy_from_slice(filter);
            }
            let block = self.constant(&shape, block, false)?;
            let channels = self.narrow(images, 1, first * group_inputs, count * group_inputs)?;
            parts.push(self.convolve(&channels, &block, window)?);
        }
        self.concat(&parts, 1)
    }

    /// A weight with one input for several channels is depthwise.
    fn convolve(&mut self, images: &Value, weight: &Value, window: Window) -> Checked<Value> {
        let shape = ConvShape {
            image: [images.shape[2], images.shape[3]],
            inputs: images.shape[1],
            outputs: weight.shape[0],
            taps: [weight.shape[2], weight.shape[3]],
            window,
        };
        let [height, width] = shape.output();
        let output = Value { shape: vec![images.shape[0], shape.outputs, height, width], ..images.clone() };
        let bias = vec![0.0; shape.outputs];
        self.reserve(weight.len())?;
        let op = if weight.shape[1] < shape.inputs {
            Op::Depthwise { shape, weight: self.values(weight)?, bias }
        } else if shape.taps == [1, 1] && window == (Window { stride: 1, padding: 0 }) {
            Op::Linear { weight: self.values(&weight.transposed(&[1, 0, 2, 3])?)?, bias }
        } else {
            Op::Conv { shape, weight: self.values(weight)?, bias }
        };
        self.push(op, &[images], output)
    }
}
