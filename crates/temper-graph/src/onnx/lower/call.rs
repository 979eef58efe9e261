//! One node's inputs and attributes.

use onnx_ir::{AttributeProto, NodeProto};

use crate::builder::{Builder, Value};
use crate::error::{Checked, ensure};

/// A size, stride or padding is at most this, so that sums and products of a few cannot overflow.
const MAX_SIZE: i64 = 1 << 28;

pub(super) struct Call<'a> {
    pub node: &'a NodeProto,
    /// `None` where an optional one is left out.
    pub inputs: Vec<Option<Value>>,
    pub opset: i64,
}

impl Call<'_> {
    pub fn operator(&self) -> &str {
        &self.node.op_type
    }

    pub fn input(&self, place: usize) -> Checked<&Value> {
        self.inputs
            .get(place)
            .and_then(Option::as_ref)
            .ok_or_else(|| format!("it lacks its input {}", place + 1))
    }

    /// An input that may be left out, or be empty to say so.
    pub fn optional(&self, place: usize) -> Option<&Value> {
        self.input(place).ok().filter(|value| value.len() > 0)
    }

    pub fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.node.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.i)
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.int(name, default.into()) != 0
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.f)
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name).and_then(|attribute| str::from_utf8(&attribute.s).ok()).unwrap_or(default)
    }

    /// Whole numbers that old opsets have as the attribute `name`, and new ones as the input at `place`.
    pub fn ints(&self, builder: &mut Builder, name: &str, place: usize) -> Checked<Option<Vec<i64>>> {
        if let Some(attribute) = self.attribute(name) {
            return Ok(Some(attribute.ints.clone()));
        }
        self.input(place).ok().map(|value| whole_numbers(builder, value)).transpose()
    }

    /// As [`ints`](Self::ints), where they must be given.
    pub fn needed_ints(&self, builder: &mut Builder, name: &str, place: usize) -> Checked<Vec<i64>> {
        self.ints(builder, name, place)?.ok_or_else(|| format!("it lacks its `{name}`"))
    }

    /// A number that old opsets have as the attribute `name`, and new ones as the input at `place`.
    pub fn scalar(&self, builder: &mut Builder, name: &str, place: usize, default: f32) -> Checked<f32> {
        let Some(value) = self.optional(place) else { return Ok(self.float(name, default)) };
        ensure(value.len() == 1, format_args!("its `{name}` is not one number"))?;
        Ok(builder.values(value)?[0])
    }

    /// The attribute `name` as `count` sizes of at least `least`, which is also their default.
    pub fn sizes(&self, name: &str, count: usize, least: usize) -> Checked<Vec<usize>> {
        let found =
            self.attribute(name).map_or(Ok(vec![least; count]), |attribute| sizes(&attribute.ints))?;
        ensure(
            found.len() == count && found.iter().all(|size| *size >= least),
            format_args!("its `{name}` is {found:?}"),
        )?;
        Ok(found)
    }
}

pub(super) fn whole_numbers(builder: &mut Builder, value: &Value) -> Checked<Vec<i64>> {
    Ok(builder.values(value)?.iter().map(|value| *value as i64).collect())
}

pub(super) fn sizes(numbers: &[i64]) -> Checked<Vec<usize>> {
    let size = |number: &i64| {
        ensure((0..=MAX_SIZE).contains(number), format_args!("the size {number} is not from 0 to 2²⁸"))?;
        Ok(*number as usize)
    };
    numbers.iter().map(size).collect()
}

/// The axes of `value` that ONNX calls `axes`.
pub(super) fn axes_of(value: &Value, axes: &[i64]) -> Checked<Vec<usize>> {
    axes.iter().map(|axis| value.axis(*axis)).collect()
}
