//! Activations, arithmetic, comparisons and casts.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_2};

use super::{Call, IN_TRAINING, Rule};
use crate::builder::{Builder, Value};
use crate::error::{Checked, ensure};
use crate::onnx::Element;
use crate::program::{Binary, Unary};

pub(super) fn rule(operator: &str) -> Option<Rule> {
    Some(Rule::One(match operator {
        "Identity" => |_, call| call.input(0).cloned(),
        "Dropout" => dropout,
        "Relu" => |builder, call| builder.unary(call.input(0)?, Unary::RELU),
        "LeakyRelu" => {
            |builder, call| builder.unary(call.input(0)?, Unary::LeakyRelu(call.float("alpha", 0.01)))
        }
        "Abs" => |builder, call| builder.unary(call.input(0)?, Unary::LeakyRelu(-1.0)),
        "Elu" => |builder, call| builder.unary(call.input(0)?, Unary::Elu(call.float("alpha", 1.0))),
        "Sigmoid" => |builder, call| builder.unary(call.input(0)?, Unary::Sigmoid),
        "HardSwish" => |builder, call| builder.unary(call.input(0)?, Unary::HardSwish),
        "Tanh" => |builder, call| builder.unary(call.input(0)?, Unary::Tanh),
        "Erf" => |builder, call| builder.unary(call.input(0)?, Unary::Erf),
        "Softplus" => |builder, call| builder.unary(call.input(0)?, Unary::Softplus),
        "Exp" => |builder, call| builder.unary(call.input(0)?, Unary::Exp),
        "Log" => |builder, call| builder.unary(call.input(0)?, Unary::Log),
        "Sin" => |builder, call| builder.unary(call.input(0)?, Unary::Sin),
        "Sqrt" => |builder, call| builder.unary(call.input(0)?, Unary::Power(0.5)),
        "Reciprocal" => |builder, call| builder.unary(call.input(0)?, Unary::Power(-1.0)),
        "Floor" => |builder, call| builder.unary(call.input(0)?, Unary::Floor),
        "Round" => |builder, call| builder.unary(call.input(0)?, Unary::Round),
        "Neg" => |builder, call| builder.affine(call.input(0)?, -1.0, 0.0),
        "Not" => |builder, call| builder.affine(call.input(0)?, -1.0, 1.0),
        "Ceil" => |builder, call| ceil(builder, call.input(0)?),
        "Where" => |builder, call| builder.choose(call.input(0)?, call.input(1)?, call.input(2)?),
        "Cos" | "HardSigmoid" | "Selu" | "Celu" => rescaled,
        "Gelu" | "Swish" | "Mish" | "Softsign" => gated,
        "PRelu" => prelu,
        "Clip" => clip,
        "Pow" => power,
        "Add" | "Sub" | "Mul" | "Div" | "Mod" | "And" | "Or" | "Sum" | "Mean" | "Max" | "Min" => fold,
        "Equal" | "Less" | "Greater" | "LessOrEqual" | "GreaterOrEqual" => compare,
        "Cast" | "CastLike" => cast,
        _ => return None,
    }))
}

fn dropout(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    ensure(call.scalar(builder, "training_mode", 2, 0.0)? == 0.0, IN_TRAINING)?;
    call.input(0).cloned()
}

/// An activation that is another one with its input or its output scaled.
fn rescaled(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let (scale, shift, unary, gain) = match call.operator() {
        "Cos" => (1.0, FRAC_PI_2, Unary::Sin, 1.0),
        "HardSigmoid" => {
            (call.float("alpha", 0.2), call.float("beta", 0.5), Unary::Clip { low: 0.0, high: 1.0 }, 1.0)
        }
        "Selu" => (1.0, 0.0, Unary::Elu(call.float("alpha", 1.673_263_2)), call.float("gamma", 1.050_701)),
        _ => (call.float("alpha", 1.0).recip(), 0.0, Unary::Elu(1.0), call.float("alpha", 1.0)),
    };
    let inner = builder.affine(call.input(0)?, scale, shift)?;
    let output = builder.unary(&inner, unary)?;
    builder.affine(&output, gain, 0.0)
}

/// An activation that multiplies its input by a function of it.
fn gated(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let (inner, unary) = match call.operator() {
        "Gelu" if call.text("approximate", "none") == "none" => return builder.unary(input, Unary::Gelu),
        "Gelu" => {
            // (1 + tanh y) / 2 is the sigmoid of 2y.
            let factor = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
            let square = builder.unary(input, Unary::Power(2.0))?;
            let slope = builder.affine(&square, 0.044_715 * factor, factor)?;
            (builder.binary(Binary::Mul, &slope, input)?, Unary::Sigmoid)
        }
        "Swish" => (builder.affine(input, call.float("alpha", 1.0), 0.0)?, Unary::Sigmoid),
        "Mish" => (builder.unary(input, Unary::Softplus)?, Unary::Tanh),
        _ => {
            let size = builder.unary(input, Unary::LeakyRelu(-1.0))?;
            (builder.affine(&size, 1.0, 1.0)?, Unary::Power(-1.0))
        }
    };
    let gate = builder.unary(&inner, unary)?;
    builder.binary(Binary::Mul, input, &gate)
}

fn prelu(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let mut slope = call.input(1)?.clone();
    if call.opset < 7 && slope.rank() == 1 {
        slope = from_axis(builder, &slope, 1, input.rank())?;
    }
    let positive = builder.unary(input, Unary::RELU)?;
    let negative = builder.binary(Binary::Sub, input, &positive)?;
    let leaked = builder.binary(Binary::Mul, &negative, &slope)?;
    builder.binary(Binary::Add, &leaked, &positive)
}

/// `value` with its axes from number `axis` on, among so many.
pub(super) fn from_axis(builder: &mut Builder, value: &Value, axis: usize, rank: usize) -> Checked<Value> {
    builder.reshaped(value, &[&value.shape[..], &vec![1; rank.saturating_sub(axis + value.rank())]].concat())
}

fn clip(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let low = call.scalar(builder, "min", 1, f32::NEG_INFINITY)?;
    let high = call.scalar(builder, "max", 2, f32::INFINITY)?;
    builder.unary(call.input(0)?, Unary::Clip { low, high })
}

fn power(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let [base, exponent] = [call.input(0)?, call.input(1)?];
    if exponent.len() == 1 && builder.is_constant(exponent) {
        let power = builder.values(exponent)?[0];
        let base = builder.with_rank(base, exponent.rank())?;
        return builder.unary(&base, Unary::Power(power));
    }
    let is_positive = builder.values(base).is_ok_and(|values| values.iter().all(|value| *value > 0.0));
    ensure(is_positive, "only one fixed exponent, or a fixed base above 0, is supported")?;
    let logarithm = builder.unary(base, Unary::Log)?;
    let product = builder.binary(Binary::Mul, &logarithm, exponent)?;
    let output = builder.unary(&product, Unary::Exp)?;
    if base.is_whole { builder.unary(&output, Unary::Round) } else { Ok(output) }
}

fn ceil(builder: &mut Builder, value: &Value) -> Checked<Value> {
    let negated = builder.affine(value, -1.0, 0.0)?;
    let floor = builder.unary(&negated, Unary::Floor)?;
    builder.affine(&floor, -1.0, 0.0)
}

/// Rounded towards 0.
fn truncated(builder: &mut Builder, value: &Value) -> Checked<Value> {
    let zero = builder.scalar(0.0)?;
    let is_negative = builder.binary(Binary::Less, value, &zero)?;
    let [up, down] = [ceil(builder, value)?, builder.unary(value, Unary::Floor)?];
    builder.choose(&is_negative, &up, &down)
}

/// Joins the inputs from the left.
fn fold(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let mut output = call.input(0)?.clone();
    for place in 1..call.inputs.len() {
        let mut next = call.input(place)?.clone();
        // Before opset 7, this said where the second's axes start.
        if let Some(axis) = call.attribute("axis") {
            next = from_axis(builder, &next, output.axis(axis.i)?, output.rank())?;
        }
        output = join(builder, call, &output, &next)?;
    }
    builder.affine(
        &output,
        if call.operator() == "Mean" { (call.inputs.len() as f32).recip() } else { 1.0 },
        0.0,
    )
}

fn join(builder: &mut Builder, call: &Call<'_>, first: &Value, second: &Value) -> Checked<Value> {
    match call.operator() {
        "Sub" => builder.binary(Binary::Sub, first, second),
        "Mul" | "And" => builder.binary(Binary::Mul, first, second),
        "Max" | "Or" => builder.binary(Binary::Max, first, second),
        "Min" => {
            let is_second = builder.binary(Binary::Less, second, first)?;
            builder.choose(&is_second, second, first)
        }
        "Div" => {
            let quotient = builder.binary(Binary::Div, first, second)?;
            if quotient.is_whole { truncated(builder, &quotient) } else { Ok(quotient) }
        }
        "Mod" => {
            let quotient = builder.binary(Binary::Div, first, second)?;
            let times = if call.flag("fmod", false) {
                truncated(builder, &quotient)
            } else {
                builder.unary(&quotient, Unary::Floor)
            }?;
            let taken = builder.binary(Binary::Mul, &times, second)?;
            builder.binary(Binary::Sub, first, &taken)
        }
        _ => builder.binary(Binary::Add, first, second),
    }
}

fn compare(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let [first, second] = [call.input(0)?, call.input(1)?];
    let mut holds = match call.operator() {
        "Equal" => builder.binary(Binary::Equal, first, second),
        "Less" | "GreaterOrEqual" => builder.binary(Binary::Less, first, second),
        _ => builder.binary(Binary::Less, second, first),
    }?;
    holds.is_whole = true;
    if call.operator().ends_with("OrEqual") { builder.affine(&holds, -1.0, 1.0) } else { Ok(holds) }
}

fn cast(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let element = match call.operator() {
        "Cast" => i32::try_from(call.int("to", 0)).ok().and_then(Element::of),
        _ => Some(if call.input(1)?.is_whole { Element::Int64 } else { Element::Float }),
    };
    let element = element.filter(|element| *element != Element::Text).ok_or("its type is not supported")?;
    let mut output = if element == Element::Bool {
        let zero = builder.scalar(0.0)?;
        let is_zero = builder.binary(Binary::Equal, input, &zero)?;
        builder.affine(&is_zero, -1.0, 1.0)?
    } else if element.is_float() || input.is_whole {
        input.clone()
    } else {
        truncated(builder, input)?
    };
    output.is_whole = !element.is_float();
    Ok(output)
}
