//! Products, norms, reductions and attention.

use super::arithmetic::from_axis;
use super::call::{axes_of, sizes};
use super::{Call, IN_TRAINING, Rule};
use crate::builder::{Builder, Value};
use crate::error::{Checked, ensure};
use crate::program::{Binary, Op, Taps, Unary};

pub(super) fn rule(operator: &str) -> Option<Rule> {
    Some(Rule::One(match operator {
        "MatMul" => |builder, call| builder.matmul(call.input(0)?, call.input(1)?),
        "Gemm" => gemm,
        "BatchNormalization" => batch_norm,
        "LayerNormalization" => layer_norm,
        "InstanceNormalization" | "GroupNormalization" => group_norm,
        "RMSNormalization" => rms_norm,
        "LRN" => local_response_norm,
        "Softmax" | "LogSoftmax" => softmax,
        "ReduceMean" | "ReduceSum" | "ReduceMax" | "ReduceMin" | "ReduceL2" | "ReduceSumSquare" => reduce,
        "GlobalAveragePool" | "GlobalMaxPool" => global_pool,
        "Attention" => attention,
        _ => return None,
    }))
}

fn gemm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let operand = |place: usize, key: &str| {
        let matrix = call.input(place)?;
        if call.flag(key, false) { matrix.matrix_transposed() } else { Ok(matrix.clone()) }
    };
    let product = builder.matmul(&operand(0, "transA")?, &operand(1, "transB")?)?;
    let product = builder.affine(&product, call.float("alpha", 1.0), 0.0)?;
    let Some(bias) = call.optional(2) else { return Ok(product) };
    let bias = builder.affine(bias, call.float("beta", 1.0), 0.0)?;
    builder.binary(Binary::Add, &product, &bias)
}

/// Joins `value` with `channels`, which has a number for each place along axis 1.
pub(super) fn by_channel(
    builder: &mut Builder,
    op: Binary,
    value: &Value,
    channels: &Value,
) -> Checked<Value> {
    let channels = from_axis(builder, channels, 1, value.rank())?;
    builder.binary(op, value, &channels)
}

fn batch_norm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let is_training = call.flag("training_mode", false) || call.node.output.len() > 1;
    ensure(!is_training, IN_TRAINING)?;
    let variance = builder.affine(call.input(4)?, 1.0, call.float("epsilon", 1e-5))?;
    let deviation = builder.unary(&variance, Unary::Power(0.5))?;
    let scale = builder.binary(Binary::Div, call.input(1)?, &deviation)?;
    let centred = by_channel(builder, Binary::Sub, call.input(0)?, call.input(3)?)?;
    let scaled = by_channel(builder, Binary::Mul, &centred, &scale)?;
    by_channel(builder, Binary::Add, &scaled, call.input(2)?)
}

/// Applies `op`, for rows of a given length, to the axes of `value` from `axis` on, taken as one.
fn on_tail(builder: &mut Builder, value: &Value, axis: usize, op: impl Fn(usize) -> Op) -> Checked<Value> {
    let len = value.shape[axis..].iter().product();
    let rows = builder.reshaped(value, &[&value.shape[..axis], &[len]].concat())?;
    let output = builder.on_rows(&rows, axis, op(len))?;
    builder.reshaped(&output, &value.shape)
}

fn layer_norm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let epsilon = call.float("epsilon", 1e-5);
    let standard =
        on_tail(builder, input, input.axis(call.int("axis", -1))?, |len| Op::Standardise { len, epsilon })?;
    let scaled = builder.binary(Binary::Mul, &standard, call.input(1)?)?;
    call.optional(2).map_or(Ok(scaled.clone()), |bias| builder.binary(Binary::Add, &scaled, bias))
}

fn group_norm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let channels = input.shape[input.axis(1)?];
    let groups = sizes(&[call.int("num_groups", channels as i64)])?[0];
    ensure(
        input.len() > 0 && groups > 0 && channels.is_multiple_of(groups),
        "its groups do not divide its channels",
    )?;
    let epsilon = call.float("epsilon", 1e-5);
    let rows = builder.reshaped(input, &[input.shape[0], groups, input.len() / input.shape[0] / groups])?;
    let mut output = on_tail(builder, &rows, 2, |len| Op::Standardise { len, epsilon })?;
    // Opset 18 has a scale for each group, and the others one for each channel.
    if call.input(1)?.len() == channels {
        output = builder.reshaped(&output, &input.shape)?;
    }
    let scaled = by_channel(builder, Binary::Mul, &output, call.input(1)?)?;
    let shifted = by_channel(builder, Binary::Add, &scaled, call.input(2)?)?;
    builder.reshaped(&shifted, &input.shape)
}

fn rms_norm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let squares = builder.unary(input, Unary::Power(2.0))?;
    let mean =
        builder.sum(&squares, &Vec::from_iter(input.axis(call.int("axis", -1))?..input.rank()), true)?;
    let mean = builder.affine(&mean, 1.0, call.float("epsilon", 1e-5))?;
    let precision = builder.unary(&mean, Unary::Power(-0.5))?;
    let standard = builder.binary(Binary::Mul, input, &precision)?;
    builder.binary(Binary::Mul, &standard, call.input(1)?)
}

fn local_response_norm(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let channels = input.shape[input.axis(1)?];
    let size = sizes(&[call.int("size", 1)])?[0].max(1);
    let near = |channel: usize| {
        (channel.saturating_sub((size - 1) / 2)..channels.min(channel + size / 2 + 1))
            .map(|source| (source, 1.0))
    };
    let squares = builder.unary(input, Unary::Power(2.0))?;
    let sums = builder.along(&squares, 1, Taps::new(channels, channels, near)?)?;
    let base = builder.affine(&sums, call.float("alpha", 1e-4) / size as f32, call.float("bias", 1.0))?;
    let damping = builder.unary(&base, Unary::Power(-call.float("beta", 0.75)))?;
    builder.binary(Binary::Mul, input, &damping)
}

fn softmax(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let op = |len| Op::Softmax { len, is_log: call.operator() == "LogSoftmax" };
    if call.opset < 13 {
        return on_tail(builder, input, input.axis(call.int("axis", 1))?, op);
    }
    let axis = input.axis(call.int("axis", -1))?;
    builder.on_rows(input, axis, op(input.shape[axis]))
}

fn largest(builder: &mut Builder, value: &Value, axes: &[usize]) -> Checked<Value> {
    let along = |value: Value, axis: &usize| {
        builder.max_along(&value, *axis, Taps::summing(value.shape[*axis], 1.0)?)
    };
    axes.iter().rev().try_fold(value.clone(), along)
}

fn reduce(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let mut axes = axes_of(input, &call.ints(builder, "axes", 1)?.unwrap_or_default())?;
    if axes.is_empty() && !call.flag("noop_with_empty_axes", false) {
        axes.extend(0..input.rank());
    }
    let output = match call.operator() {
        "ReduceMean" | "ReduceSum" => builder.sum(input, &axes, call.operator() == "ReduceMean")?,
        "ReduceMax" => largest(builder, input, &axes)?,
        "ReduceMin" => {
            let negated = builder.affine(input, -1.0, 0.0)?;
            let largest = largest(builder, &negated, &axes)?;
            builder.affine(&largest, -1.0, 0.0)?
        }
        other => {
            let squares = builder.unary(input, Unary::Power(2.0))?;
            let sum = builder.sum(&squares, &axes, false)?;
            if other == "ReduceL2" { builder.unary(&sum, Unary::Power(0.5))? } else { sum }
        }
    };
    let kept = (0..input.rank()).filter(|axis| call.flag("keepdims", true) || !axes.contains(axis));
    builder.reshaped(&output, &Vec::from_iter(kept.map(|axis| output.shape[axis])))
}

fn global_pool(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let axes = Vec::from_iter(2..input.rank());
    if call.operator() == "GlobalMaxPool" {
        largest(builder, input, &axes)
    } else {
        builder.sum(input, &axes, true)
    }
}

fn attention(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let usual = ["scale", "q_num_heads", "kv_num_heads", "qk_matmul_output_mode", "softmax_precision"];
    let mut others = call.node.attribute.iter().filter(|attribute| !usual.contains(&attribute.name.as_str()));
    let is_plain = others
        .all(|attribute| attribute.i == 0 && attribute.f == 0.0 && !attribute.name.contains("window"))
        && call.inputs.iter().skip(4).all(Option::is_none);
    ensure(is_plain, "causal masks, windows, soft caps and cached keys are not supported")?;
    let mut heads = |place: usize, key: &str| {
        let input = call.input(place)?;
        let [batch, tokens, width] = input.shape[..] else { return Ok(input.clone()) };
        let count = sizes(&[call.int(key, 1)])?[0].max(1);
        builder.reshaped(input, &[batch, tokens, count, width / count])?.transposed(&[0, 2, 1, 3])
    };
    let [queries, keys, values] =
        [heads(0, "q_num_heads")?, heads(1, "kv_num_heads")?, heads(2, "kv_num_heads")?];
    ensure([&queries, &keys, &values].iter().all(|input| input.rank() == 4), "its inputs need 3 or 4 axes")?;
    let queries =
        builder.affine(&queries, call.float("scale", (queries.shape[3] as f32).sqrt().recip()), 0.0)?;
    let mut scores = builder.matmul(&queries, &keys.matrix_transposed()?)?;
    if let Some(mask) = call.optional(3) {
        let forbidden = builder.scalar(f32::MIN)?;
        scores = if mask.is_whole {
            builder.choose(mask, &scores, &forbidden)
        } else {
            builder.binary(Binary::Add, &scores, mask)
        }?;
    }
    let last = scores.rank() - 1;
    let mut weights =
        builder.on_rows(&scores, last, Op::Softmax { len: scores.shape[last], is_log: false })?;
    if let Some(mask) = call.optional(3).filter(|mask| mask.is_whole) {
        // A query that may attend to nothing gives zeros.
        weights = builder.binary(Binary::Keep, &weights, mask)?;
    }
    let output = builder.matmul(&weights, &values)?;
    let [batch, tokens, _] = call.input(0)?.shape[..] else { return Ok(output) };
    builder.reshaped(&output.transposed(&[0, 2, 1, 3])?, &[batch, tokens, output.shape[1] * output.shape[3]])
}
