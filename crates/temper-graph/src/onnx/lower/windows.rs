//! Convolution and pooling.

use super::layers::by_channel;
use super::{Call, Rule};
use crate::builder::{Builder, Side, Value};
use crate::error::{Checked, ensure};
use crate::program::{Binary, Taps};

pub(super) fn rule(operator: &str) -> Option<Rule> {
    Some(Rule::One(match operator {
        "Conv" => conv,
        "MaxPool" | "AveragePool" => pool,
        _ => return None,
    }))
}

/// How a window with so many `taps` moves along each axis of `input` after the channels'.
fn sides(call: &Call<'_>, input: &Value, taps: &[usize]) -> Checked<Vec<Side>> {
    let count = taps.len();
    ensure(
        input.rank() == count + 2 && input.len() > 0 && !taps.contains(&0),
        format_args!("its window {taps:?} does not fit {:?}", input.shape),
    )?;
    let strides = call.sizes("strides", count, 1)?;
    let dilations = call.sizes("dilations", count, 1)?;
    let pads = call.sizes("pads", 2 * count, 0)?;
    let side = |axis: usize| {
        let side = Side {
            taps: taps[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            padding: [pads[axis], pads[axis + count]],
        };
        let len = input.shape[axis + 2];
        let same = ((len.div_ceil(side.stride) - 1) * side.stride + side.span()).saturating_sub(len);
        let padding = match call.text("auto_pad", "NOTSET") {
            "SAME_UPPER" => [same / 2, same.div_ceil(2)],
            "SAME_LOWER" => [same.div_ceil(2), same / 2],
            "VALID" => [0, 0],
            _ => side.padding,
        };
        Side { padding, ..side }
    };
    Ok((0..count).map(side).collect())
}

fn conv(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let [input, weight] = [call.input(0)?, call.input(1)?];
    let groups = usize::try_from(call.int("group", 1)).unwrap_or(0);
    let output = match sides(call, input, weight.shape.get(2..).unwrap_or_default())?[..] {
        [rows, cols] => builder.conv(input, weight, [rows, cols], groups)?,
        [cols] => {
            let mut one_row =
                |value: &Value| builder.reshaped(value, &[value.shape[0], value.shape[1], 1, value.shape[2]]);
            let [images, filters] = [one_row(input)?, one_row(weight)?];
            let rows = Side { taps: 1, dilation: 1, padding: [0, 0], ..cols };
            let output = builder.conv(&images, &filters, [rows, cols], groups)?;
            builder.reshaped(&output, &[output.shape[0], output.shape[1], output.shape[3]])?
        }
        _ => return Err("only convolutions along one or two axes are supported".into()),
    };
    call.optional(2).map_or(Ok(output.clone()), |bias| by_channel(builder, Binary::Add, &output, bias))
}

/// Both kinds of pooling work along one axis after the other. The last comes first, so that of equal values the
/// first in the image wins, as in PyTorch.
fn pool(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let mut output = call.input(0)?.clone();
    let taps = call.sizes("kernel_shape", output.rank().saturating_sub(2), 1)?;
    for (index, side) in sides(call, &output, &taps)?.into_iter().enumerate().rev() {
        let axis = index + 2;
        let taps = pooling_taps(call, side, output.shape[axis])?;
        output = if call.operator() == "MaxPool" {
            builder.max_along(&output, axis, taps)
        } else {
            builder.along(&output, axis, taps)
        }?;
    }
    Ok(output)
}

/// Each window's sources, with the weights of their mean.
fn pooling_taps(call: &Call<'_>, side: Side, len: usize) -> Checked<Taps> {
    let [before, after] = side.padding;
    let padded = before + len + after;
    ensure(
        side.padding.iter().all(|padding| *padding <= side.span()),
        "its padding is larger than its window",
    )?;
    let rounding = if call.flag("ceil_mode", false) { side.stride - 1 } else { 0 };
    let counts_padding = call.flag("count_include_pad", false);
    ensure(
        !(counts_padding && rounding > 0 && side.dilation > 1),
        "a dilated window cannot both count its padding and overhang it",
    )?;
    let room = (padded + rounding).checked_sub(side.span()).ok_or("its window is larger than its input")?;
    // No window starts in the padding at the end.
    let places = (room / side.stride + 1).min((before + len).div_ceil(side.stride));
    ensure(places.saturating_mul(side.taps) <= 1 << 28, "its windows are too large")?;
    Taps::new(len, places, |place| {
        let window = (0..side.taps).map(move |tap| place * side.stride + tap * side.dilation);
        let sources =
            window.clone().filter_map(move |place| place.checked_sub(before).filter(|source| *source < len));
        let count = if counts_padding {
            window.filter(|place| *place < padded).count()
        } else {
            sources.clone().count()
        };
        sources.map(move |source| (source, (count as f32).recip()))
    })
}
