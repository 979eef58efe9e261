//! MATLAB's files of level 5, which `save` writes up to `-v7`. The `matfile` crate refuses any with an int32.

use std::borrow::Cow;

use flate2::read::ZlibDecoder;

use super::arrays::{Variable, columns_of, combine};
use super::{Request, whole};
use crate::table::written::{Block, Written, WrittenColumn};
use crate::table::{Parsed, TableProblem};

const HEADER_BYTES: usize = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
/// From double to uint64. The others are cells, structs, objects, text and sparse matrices.
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
/// Tables, strings and categoricals, which have no shape before their name.
const OPAQUE_CLASS: u32 = 17;
const COMPLEX_FLAG: u32 = 0x800;

fn truncated() -> TableProblem {
    TableProblem::Unusable("the MATLAB file is truncated or damaged".into())
}

/// A run of elements, each a type, a length and its bytes.
struct Elements<'a> {
    rest: &'a [u8],
    is_little_endian: bool,
}

impl<'a> Elements<'a> {
    fn ordered<const N: usize>(&self, mut bytes: [u8; N]) -> [u8; N] {
        if !self.is_little_endian {
            bytes.reverse();
        }
        bytes
    }

    fn words(&self, bytes: &[u8]) -> Vec<u32> {
        bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(self.ordered(*word))).collect()
    }

    fn next(&mut self) -> Parsed<(u32, &'a [u8])> {
        let tag = self.words(self.rest.get(..8).ok_or_else(truncated)?);
        // An element of up to four bytes has its length beside its type.
        let (kind, start, len) = match tag[0] >> 16 {
            0 => (tag[0], 8, tag[1] as usize),
            len => (tag[0] & 0xffff, 4, len as usize),
        };
        let bytes = self.rest.get(start..start + len).ok_or_else(truncated)?;
        let end = if kind == COMPRESSED { start + len } else { (start + len).next_multiple_of(8) };
        self.rest = self.rest.get(end..).unwrap_or_default();
        Ok((kind, bytes))
    }
}

/// A variable's element, unpacked.
struct Matrix<'a> {
    bytes: Cow<'a, [u8]>,
    is_little_endian: bool,
}

impl Matrix<'_> {
    /// Its flags, its name and shape, and the elements of its values.
    fn open(&self) -> Parsed<(u32, Variable, Elements<'_>)> {
        let mut parts = Elements { rest: &self.bytes, is_little_endian: self.is_little_endian };
        let flags = parts.next()?.1;
        let flags = *parts.words(flags).first().ok_or_else(truncated)?;
        let shape = if flags & 0xff == OPAQUE_CLASS { &[] } else { parts.next()?.1 };
        let shape = parts.words(shape).into_iter().map(|len| len as usize).collect();
        let name = String::from_utf8_lossy(parts.next()?.1).into_owned();
        Ok((flags, Variable { name, shape }, parts))
    }

    fn columns(&self) -> Parsed<Vec<WrittenColumn>> {
        let (flags, Variable { name, shape }, mut parts) = self.open()?;
        if !NUMERIC_CLASSES.contains(&(flags & 0xff)) || flags & COMPLEX_FLAG != 0 {
            return Err(TableProblem::Unusable(format!(
                "`{name}` is not a full matrix of real numbers; save it as one"
            )));
        }
        // Values are stored in the smallest type that holds them, whatever their class.
        let (kind, bytes) = parts.next()?;
        macro_rules! read {
            ($kind:ty) => {{
                let values =
                    bytes.as_chunks().0.iter().map(|value| Ok(<$kind>::from_le_bytes(parts.ordered(*value))));
                columns_of(&shape, true, values, |value| Written::number(*value as f64))
            }};
        }
        match kind {
            1 => read!(i8),
            2 => read!(u8),
            3 => read!(i16),
            4 => read!(u16),
            5 => read!(i32),
            6 => read!(u32),
            7 => read!(f32),
            9 => read!(f64),
            12 => read!(i64),
            13 => read!(u64),
            _ => Err(truncated()),
        }
    }
}

pub(super) fn read(bytes: &[u8], request: &Request<'_>) -> Parsed<Block> {
    if bytes.starts_with(b"MATLAB 7.3") {
        return Err(TableProblem::Unusable(
            "MATLAB's version 7.3 files are not read; save it with -v7".into(),
        ));
    }
    let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or_else(truncated)?;
    let is_little_endian = header.ends_with(b"IM");
    let mut elements = Elements { rest, is_little_endian };
    let mut matrices = Vec::new();
    let mut variables = Vec::new();
    while !elements.rest.is_empty() {
        let bytes = match elements.next()? {
            (MATRIX, bytes) => Cow::Borrowed(bytes),
            (COMPRESSED, packed) => {
                let mut unpacked = whole(ZlibDecoder::new(packed))?;
                unpacked.drain(..unpacked.len().min(8));
                Cow::Owned(unpacked)
            }
            _ => return Err(truncated()),
        };
        let matrix = Matrix { bytes, is_little_endian };
        let (_, variable, _) = matrix.open()?;
        // The element without a name holds what the objects share.
        if !variable.name.is_empty() {
            variables.push(variable);
            matrices.push(matrix);
        }
    }
    combine(&variables, request, |index| matrices[index].columns())
}
