//! Resizing, one axis after the other.

use super::call::{axes_of, sizes, whole_numbers};
use super::{Call, Rule};
use crate::builder::{Builder, Value};
use crate::error::{Checked, ensure};
use crate::program::Taps;

pub(super) fn rule(operator: &str) -> Option<Rule> {
    matches!(operator, "Resize" | "Upsample").then_some(Rule::One(resize))
}

/// One axis, before and after.
#[derive(Clone, Copy)]
struct Stretch {
    len: usize,
    places: usize,
    scale: f64,
}

fn resize(builder: &mut Builder, call: &Call<'_>) -> Checked<Value> {
    let mut output = call.input(0)?.clone();
    ensure(output.len() > 0, "its input is empty")?;
    ensure(
        call.text("keep_aspect_ratio_policy", "stretch") == "stretch",
        "keeping the aspect ratio is not supported",
    )?;
    let axes = call
        .attribute("axes")
        .map_or(Ok((0..output.rank()).collect()), |axes| axes_of(&output, &axes.ints))?;
    let lens = Vec::from_iter(axes.iter().map(|axis| output.shape[*axis]));
    let stretches = if let Some(wanted) = call.optional(3) {
        let wanted = sizes(&whole_numbers(builder, wanted)?)?.into_iter().zip(lens);
        Vec::from_iter(wanted.map(|(places, len)| Stretch { len, places, scale: places as f64 / len as f64 }))
    } else {
        let scales = match call.attribute("scales") {
            Some(scales) => scales.floats[..].into(),
            None => builder.values(call.input(if call.opset < 11 { 1 } else { 2 })?)?,
        };
        let stretch = |(scale, len): (&f32, usize)| Stretch {
            len,
            places: (scale * len as f32) as usize,
            scale: f64::from(*scale),
        };
        Vec::from_iter(scales.iter().zip(lens).map(stretch))
    };
    ensure(
        stretches.len() == axes.len() && stretches.iter().all(|it| it.places > 0),
        "its sizes do not fit its input",
    )?;
    for (axis, stretch) in axes.into_iter().zip(stretches).filter(|(_, stretch)| stretch.scale != 1.0) {
        ensure(stretch.len == output.shape[axis], "its axes repeat")?;
        output = builder.along(&output, axis, taps(call, stretch)?)?;
    }
    Ok(output)
}

/// Where the centre of a place of the output lies in the input.
fn coordinates(call: &Call<'_>) -> Checked<fn(f64, Stretch) -> f64> {
    let usual = if call.opset < 11 { "asymmetric" } else { "half_pixel" };
    Ok(match call.text("coordinate_transformation_mode", usual) {
        "half_pixel" => |place, it| (place + 0.5) / it.scale - 0.5,
        "pytorch_half_pixel" => |place, it| if it.places > 1 { (place + 0.5) / it.scale - 0.5 } else { 0.0 },
        "tf_half_pixel_for_nn" => |place, it| (place + 0.5) / it.scale,
        "align_corners" => |place, it| place * (it.len - 1) as f64 / (it.places - 1).max(1) as f64,
        "asymmetric" => |place, it| place / it.scale,
        other => return Err(format!("the coordinates `{other}` are not supported")),
    })
}

fn taps(call: &Call<'_>, stretch: Stretch) -> Checked<Taps> {
    let coordinate = coordinates(call)?;
    let centre_of = |place: usize| coordinate(place as f64, stretch);
    let inside = |source: i64| source.clamp(0, stretch.len as i64 - 1) as usize;
    let bend = f64::from(call.float("cubic_coeff_a", -0.75));
    let (radius, filter): (f64, &dyn Fn(f64) -> f64) = match call.text("mode", "nearest") {
        "nearest" => {
            let round = rounding(call)?;
            return Taps::picking(stretch.len, stretch.places, |place| {
                Some(inside(round(centre_of(place)) as i64))
            });
        }
        "linear" | "bilinear" => (1.0, &|distance| 1.0 - distance),
        "cubic" => (2.0, &|distance| cubic(distance, bend)),
        other => return Err(format!("the mode `{other}` is not supported")),
    };
    let zoom = if call.flag("antialias", false) { stretch.scale.min(1.0) } else { 1.0 };
    let excludes_outside = call.flag("exclude_outside", false);
    Taps::new(stretch.len, stretch.places, |place| {
        let centre = centre_of(place);
        let near = (centre - radius / zoom).ceil() as i64..=(centre + radius / zoom).floor() as i64;
        let near = near.filter(move |source| !excludes_outside || inside(*source) as i64 == *source);
        let weighted =
            near.map(move |source| (inside(source), filter((source as f64 - centre).abs() * zoom)));
        let total: f64 = weighted.clone().map(|(_, weight)| weight).sum();
        weighted
            .filter(|(_, weight)| *weight != 0.0)
            .map(move |(source, weight)| (source, (weight / total) as f32))
    })
}

fn rounding(call: &Call<'_>) -> Checked<fn(f64) -> f64> {
    Ok(match call.text("nearest_mode", if call.opset < 11 { "floor" } else { "round_prefer_floor" }) {
        "round_prefer_floor" => |centre| (centre - 0.5).ceil(),
        "round_prefer_ceil" => |centre| (centre + 0.5).floor(),
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        other => return Err(format!("the rounding `{other}` is not supported")),
    })
}

/// Keys's filter, at a `distance` of at most 2.
fn cubic(distance: f64, bend: f64) -> f64 {
    if distance <= 1.0 {
        ((bend + 2.0) * distance - (bend + 3.0)) * distance * distance + 1.0
    } else {
        bend * (((distance - 5.0) * distance + 8.0) * distance - 4.0)
    }
}
