//! A file's tensors as `f32`, from the file itself or from one beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use burn::tensor::{bf16, f16};
use onnx_ir::TensorProto;

use super::Element;
use crate::builder::checked_len;
use crate::error::{Checked, ensure};

/// The shape, if it is within the limits.
pub(super) fn shape_of(tensor: &TensorProto) -> Checked<Vec<usize>> {
    let shape = tensor.dims.iter().map(|side| usize::try_from(*side)).collect::<Result<Vec<_>, _>>();
    let shape = shape.map_err(|_| format!("`{}` has the shape {:?}", tensor.name, tensor.dims))?;
    checked_len(&shape).map(|_| shape)
}

fn element_of(tensor: &TensorProto) -> Checked<(Element, usize)> {
    let sized = Element::of(tensor.data_type).and_then(|element| Some((element, element.bytes()?)));
    sized.ok_or_else(|| {
        format!("`{}` holds ONNX's type {}, which is not supported", tensor.name, tensor.data_type)
    })
}

/// The values, and whether they are whole numbers by their type.
pub(super) fn values_of(tensor: &TensorProto) -> Checked<(Vec<f32>, bool)> {
    fn each<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes.as_chunks().0.iter().copied().map(read).collect()
    }
    let (element, _) = element_of(tensor)?;
    let raw = &tensor.raw_data[..];
    let half = |bits: u16| {
        if element == Element::Half { f16::from_bits(bits).to_f32() } else { bf16::from_bits(bits).to_f32() }
    };
    let values = match (element, raw.is_empty()) {
        (Element::Float, true) => tensor.float_data.clone(),
        (Element::Double, true) => tensor.double_data.iter().map(|value| *value as f32).collect(),
        (Element::Int64, true) => tensor.int64_data.iter().map(|value| *value as f32).collect(),
        (Element::Half | Element::BrainHalf, true) => {
            tensor.int32_data.iter().map(|bits| half(*bits as u16)).collect()
        }
        (_, true) => tensor.int32_data.iter().map(|value| *value as f32).collect(),
        (Element::Float, _) => each(raw, f32::from_le_bytes),
        (Element::Double, _) => each(raw, |bytes| f64::from_le_bytes(bytes) as f32),
        (Element::Int64, _) => each(raw, |bytes| i64::from_le_bytes(bytes) as f32),
        (Element::Int32, _) => each(raw, |bytes| i32::from_le_bytes(bytes) as f32),
        (Element::Half | Element::BrainHalf, _) => each(raw, |bytes| half(u16::from_le_bytes(bytes))),
        (Element::Int8, _) => each(raw, |bytes| f32::from(i8::from_le_bytes(bytes))),
        (Element::Byte | Element::Bool | Element::Text, _) => each(raw, |[byte]| f32::from(byte)),
    };
    Ok((values, !element.is_float()))
}

/// Moves the values of `tensor` into it, if they are in another file. That file must lie in `folder`, the model's.
pub(super) fn fetch(tensor: &mut TensorProto, folder: Option<&Path>) -> Checked<()> {
    let entry = |key: &str| {
        tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    };
    let Some(location) = entry("location") else { return Ok(()) };
    let problem =
        |cause: &dyn std::fmt::Display| format!("its weights are in the file `{location}`: {cause}");
    let folder = folder.ok_or_else(|| problem(&"read the model from its path"))?;
    let is_plain =
        Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let outside = || problem(&"only files in the model's own folder are read");
    ensure(is_plain, outside())?;
    // A link may lead out too.
    let path = folder.join(location).canonicalize().map_err(|cause| problem(&cause))?;
    ensure(path.starts_with(folder) && path.is_file(), outside())?;

    let needed = (checked_len(&shape_of(tensor)?)? * element_of(tensor)?.1) as u64;
    let number =
        |key: &str, usual: u64| entry(key).map_or(Ok(usual), str::parse).map_err(|cause| problem(&cause));
    let offset = number("offset", 0)?;
    let mut file = File::open(path).map_err(|cause| problem(&cause))?;
    let size = file.metadata().map_err(|cause| problem(&cause))?.len();
    let fits =
        number("length", needed)? == needed && offset.checked_add(needed).is_some_and(|end| end <= size);
    ensure(
        fits,
        problem(&format_args!("it is truncated, or is not this model's, since it lacks `{}`", tensor.name)),
    )?;
    let mut bytes = vec![0; needed as usize];
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(&mut bytes))
        .map_err(|cause| problem(&cause))?;
    tensor.raw_data = bytes.into();
    tensor.external_data.clear();
    tensor.data_location = Default::default();
    Ok(())
}
