//! Constants, and operators that only move values.

use super::call::{axes_of, sizes, whole_numbers};
use super::{Call, Rule, constant};
use crate::builder::{Builder, Value, checked_len, place};
use crate::error::{Checked, ensure};
use crate::program::{Binary, Taps};

pub(super) fn rule(operator: &str) -> Option<Rule> {
    Some(Rule::One(match operator {
        "Split" => return Some(Rule::Several(split)),
        "Constant" => literal,
        "ConstantOfShape" => filled,
        "Range" => range,
        "Shape" => shape,
        "Size" => |builder, call| builder.constant(&[], [call.input(0)?.len() as f32], true),
        "Reshape" => reshape,
        "Flatten" => flatten,
        "Squeeze" => squeeze,
        "Unsqueeze" => unsqueeze,
        "Transpose" => transpose,
        "Expand" => expand,
        "Tile" => tile,
        "Concat" => concat,
        "Slice" => slice,
        "Gather" => gather,
        "ScatterND" => scatter,
        "Pad" => pad,
        _ => return None,
    }))
}

fn literal(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let attribute = call.node.attribute.first().ok_or("it has no value")?;
    let ints = Vec::from_iter(attribute.ints.iter().map(|value| *value as f32));
    match attribute.name.as_str() {
        "value" => constant(builder, &attribute.t),
        "value_float" => builder.scalar(attribute.f),
        "value_floats" => builder.constant(&[attribute.floats.len()], &attribute.floats[..], false),
        "value_int" => builder.constant(&[], [attribute.i as f32], true),
        "value_ints" => builder.constant(&[ints.len()], ints, true),
        other => Err(format!("`{other}` is not supported")),
    }
}

fn filled(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let shape = sizes(&whole_numbers(builder, call.input(0)?)?)?;
    let value = if call.attribute("value").is_some() { literal(builder, call) } else { builder.scalar(0.0) }?;
    let value = builder.reshaped(&value, &[])?;
    builder.expanded(&value, &shape)
}

fn range(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let start = call.scalar(builder, "start", 0, 0.0)?;
    let limit = call.scalar(builder, "limit", 1, 0.0)?;
    let delta = call.scalar(builder, "delta", 2, 1.0)?;
    let len = checked_len(&[((limit - start) / delta).ceil() as usize])?;
    builder.reserve(len)?;
    builder.constant(
        &[len],
        Vec::from_iter((0..len).map(|step| start + step as f32 * delta)),
        call.input(0)?.is_whole,
    )
}

/// The place `index` among `len`, from the end if it is negative, and held within `low` and `high`.
fn clamped(index: i64, len: usize, [low, high]: [i64; 2]) -> i64 {
    (if index < 0 { index + len as i64 } else { index }).min(high).max(low)
}

fn shape(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let rank = input.rank() as i64;
    let [start, end] = [call.int("start", 0), call.int("end", rank)]
        .map(|axis| clamped(axis, input.rank(), [0, rank]) as usize);
    let sizes = Vec::from_iter(input.shape[start..end.max(start)].iter().map(|size| *size as f32));
    builder.constant(&[sizes.len()], sizes, true)
}

fn reshape(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let given = call.needed_ints(builder, "shape", 1)?;
    let resolved = given.iter().enumerate().map(|(axis, size)| match (*size, input.shape.get(axis)) {
        (0, Some(own)) if !call.flag("allowzero", false) => *own as i64,
        (-1, _) => 1,
        (size, _) => size,
    });
    let mut shape = sizes(&Vec::from_iter(resolved))?;
    if let Some(open) = given.iter().position(|size| *size == -1) {
        shape[open] = input.len() / checked_len(&shape)?.max(1);
    }
    builder.reshaped(input, &shape)
}

fn flatten(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let (rows, cols) =
        input.shape.split_at(clamped(call.int("axis", 1), input.rank(), [0, input.rank() as i64]) as usize);
    builder.reshaped(input, &[rows.iter().product(), cols.iter().product()])
}

fn squeeze(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let axes = call.ints(builder, "axes", 1)?.map(|axes| axes_of(input, &axes)).transpose()?;
    let goes = |axis: &usize| axes.as_ref().map_or(input.shape[*axis] == 1, |axes| axes.contains(axis));
    builder.reshaped(
        input,
        &Vec::from_iter((0..input.rank()).filter(|axis| !goes(axis)).map(|axis| input.shape[axis])),
    )
}

fn unsqueeze(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let axes = call.needed_ints(builder, "axes", 1)?;
    let rank = input.rank() + axes.len();
    let mut shape = vec![None; rank];
    for axis in axes {
        shape[place(axis, rank).ok_or_else(|| format!("there is no axis {axis} among {rank}"))?] = Some(1);
    }
    let mut sizes = input.shape.iter().copied();
    builder
        .reshaped(input, &Vec::from_iter(shape.into_iter().filter_map(|size| size.or_else(|| sizes.next()))))
}

fn transpose(_: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let input = call.input(0)?;
    let reversed = || Ok((0..input.rank()).rev().collect());
    input.transposed(&call.attribute("perm").map_or_else(reversed, |order| axes_of(input, &order.ints))?)
}

fn expand(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let shape = sizes(&whole_numbers(builder, call.input(1)?)?)?;
    builder.expanded(call.input(0)?, &shape)
}

fn tile(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let repeats = sizes(&whole_numbers(builder, call.input(1)?)?)?;
    let mut output = call.input(0)?.clone();
    ensure(repeats.len() == output.rank(), "it needs a count for each axis")?;
    for (axis, count) in repeats.into_iter().enumerate() {
        let len = output.shape[axis];
        output = builder.along(&output, axis, Taps::picking(len, len * count, |place| Some(place % len))?)?;
    }
    Ok(output)
}

fn concat(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let axis = call.input(0)?.axis(call.int("axis", 1))?;
    builder.concat(&Vec::from_iter(call.inputs.iter().flatten().cloned()), axis)
}

fn split(builder: &mut Builder, call: &Call<'_>) -> Checked<Vec<Value>> {
    let input = call.input(0)?;
    let axis = input.axis(call.int("axis", 0))?;
    let count = call.node.output.len();
    let even = input.shape[axis].div_ceil(count);
    let lens = match call.ints(builder, "split", 1)? {
        Some(lens) => sizes(&lens)?,
        None => (0..count).map(|part| even.min(input.shape[axis].saturating_sub(part * even))).collect(),
    };
    let mut end = 0;
    let part = |len: usize| {
        end += len;
        builder.narrow(input, axis, end - len, len)
    };
    lens.into_iter().take(count).map(part).collect()
}

fn slice(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let mut output = call.input(0)?.clone();
    let starts = call.needed_ints(builder, "starts", 1)?;
    let ends = call.needed_ints(builder, "ends", 2)?;
    let axes = call.ints(builder, "axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = call.ints(builder, "steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    for ((axis, step), (start, end)) in
        axes_of(&output, &axes)?.into_iter().zip(steps).zip(starts.into_iter().zip(ends))
    {
        ensure(step != 0, "a step of it is 0")?;
        let len = output.shape[axis];
        let last = len as i64 - 1;
        let start = clamped(start, len, if step > 0 { [0, last + 1] } else { [0, last] });
        let end = clamped(end, len, if step > 0 { [0, last + 1] } else { [-1, last] });
        let places = (((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
        let source_of = |place: usize| usize::try_from(start + place as i64 * step).ok();
        output = builder.along(&output, axis, Taps::picking(len, places, source_of)?)?;
    }
    Ok(output)
}

fn gather(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let [input, indices] = [call.input(0)?, call.input(1)?];
    let axis = input.axis(call.int("axis", 0))?;
    let len = input.shape[axis];
    let sources = whole_numbers(builder, indices)?;
    let taps = Taps::picking(len, sources.len(), |index| place(sources[index], len).or(Some(len)))?;
    let output = builder.along(input, axis, taps)?;
    builder.reshaped(&output, &[&input.shape[..axis], &indices.shape, &input.shape[axis + 1..]].concat())
}

/// Exporters write an assignment to a part of a tensor so, as for the masks of shifted windows.
fn scatter(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let [input, indices, updates] = [call.input(0)?, call.input(1)?, call.input(2)?];
    ensure(call.text("reduction", "none") == "none", "a reduction is not supported")?;
    let depth = indices.shape.last().copied().filter(|depth| (1..=input.rank()).contains(depth));
    let depth = depth.ok_or("its indices do not fit its input")?;
    let (outer, inner) = input.shape.split_at(depth);
    let [rows, cols] = [outer.iter().product::<usize>(), inner.iter().product()];
    let count = indices.len() / depth;
    let both = [builder.reshaped(input, &[rows, cols])?, builder.reshaped(updates, &[count, cols])?];
    let both = builder.concat(&both, 0)?;
    builder.reserve(2 * rows)?;
    let mut sources = Vec::from_iter(0..rows);
    for (update, index) in whole_numbers(builder, indices)?.chunks(depth).enumerate() {
        let row =
            index.iter().zip(outer).try_fold(0, |row, (index, len)| Some(row * len + place(*index, *len)?));
        sources[row.ok_or("an index is out of range")?] = rows + update;
    }
    let output = builder.along(&both, 0, Taps::picking(rows + count, rows, |row| Some(sources[row]))?)?;
    builder.reshaped(&output, &input.shape)
}

fn pad(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let mut output = call.input(0)?.clone();
    let pads = call.needed_ints(builder, "pads", 1)?;
    let axes = call.ints(builder, "axes", 3)?.unwrap_or_else(|| (0..output.rank() as i64).collect());
    ensure(pads.len() == 2 * axes.len() && output.len() > 0, "its `pads` do not fit its input")?;
    sizes(&Vec::from_iter(pads.iter().map(|pad| pad.saturating_abs())))?;
    let fill = call.scalar(builder, "value", 2, 0.0)?;
    let source_of: fn(i64, i64) -> Option<i64> = match call.text("mode", "constant") {
        "constant" => |place, len| (0..len).contains(&place).then_some(place),
        "edge" => |place, len| Some(place.clamp(0, len - 1)),
        "wrap" => |place, len| Some(place.rem_euclid(len)),
        "reflect" => |place, len| Some(len - 1 - (place.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs()),
        other => return Err(format!("the mode `{other}` is not supported")),
    };
    for (index, axis) in axes_of(&output, &axes)?.into_iter().enumerate() {
        let [before, after] = [pads[index], pads[index + axes.len()]];
        let len = output.shape[axis];
        // A negative padding crops, before the other side is padded.
        let kept = len as i64 + before.min(0) + after.min(0);
        ensure(kept > 0, "it leaves nothing")?;
        let places = sizes(&[before + len as i64 + after])?[0];
        let source_of = |place: usize| {
            source_of(place as i64 - before.max(0), kept).map(|source| (source - before.min(0)) as usize)
        };
        output = builder.along(&output, axis, Taps::picking(len, places, source_of)?)?;
        if fill != 0.0 && (0..places).any(|place| source_of(place).is_none()) {
            let mut shape = vec![1; output.rank()];
            shape[axis] = places;
            let fills = (0..places).map(|place| source_of(place).map_or(fill, |_| 0.0));
            let fills = builder.constant(&shape, Vec::from_iter(fills), output.is_whole)?;
            output = builder.binary(Binary::Add, &output, &fills)?;
        }
    }
    Ok(output)
}
