//! The IDX format of MNIST and its relatives, plain or gzipped.
//!
//! A file is two zero bytes, a type code, the number of dimensions, each dimension as a big-endian
//! `u32`, then the values in row-major order. Only unsigned bytes (type 8) are read.

mod folder;

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

pub(crate) use folder::is_here;
pub use folder::read_split;

use crate::{Error, Result};

/// The most values that one file may hold: 4 GiB, some 90 times MNIST's training images.
pub const MAX_VALUES: u64 = 1 << 32;

/// The contents of an IDX file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Idx {
    /// The dimensions.
    pub shape: Vec<usize>,
    /// The values, row-major.
    pub values: Vec<u8>,
}

/// What is wrong with an IDX file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IdxProblem {
    /// It does not start as an IDX file does.
    #[error("not an IDX file: it starts with the bytes {0:02x?}")]
    NotIdx([u8; 4]),
    /// Its values are not bytes.
    #[error("its values have the IDX type {0:#04x}, but only unsigned bytes (0x08) are read")]
    ValueType(u8),
    /// Its header claims more than [`MAX_VALUES`].
    #[error("its header claims the shape {0:?}, which is more than the limit of {MAX_VALUES} values")]
    TooLarge(Vec<usize>),
    /// It ends within its header.
    #[error("the file is truncated: it ends within its header")]
    NoHeader,
    /// It ends early.
    #[error("the file is truncated: its header promises {expected} values, but only {found} follow")]
    Truncated {
        /// The header's number of values.
        expected: u64,
        /// The file's.
        found: usize,
    },
    /// It goes on after its last value.
    #[error("the file is longer than the {0} values that its header promises")]
    TooLong(u64),
    /// Its shape does not fit its part in a data set.
    #[error("it has the shape {found:?}, but {need}")]
    Shape {
        /// Its dimensions.
        found: Vec<usize>,
        /// What they should be.
        need: String,
    },
    /// Reading or unpacking failed.
    #[error("it cannot be read to its end: {0}")]
    Unreadable(#[from] io::Error),
}

/// Reads the file at `path`. Memory follows the file's real length, not its header's claim.
pub fn read(path: &Path) -> Result<Idx> {
    let file = BufReader::new(File::open(path).map_err(Error::io(path))?);
    parse(file).map_err(|problem| Error::Idx { path: path.to_owned(), problem })
}

/// Reads IDX data, plain or gzipped, from any source.
pub fn parse(source: impl BufRead) -> std::result::Result<Idx, IdxProblem> {
    let mut source = crate::gzip::unpacked(source)?;
    let mut word = || {
        let mut bytes = [0; 4];
        match source.read_exact(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(IdxProblem::NoHeader),
            outcome => Ok(outcome.map(|()| bytes)?),
        }
    };
    let rank = match word()? {
        [0, 0, 0x08, rank @ 1..=255] => rank,
        [0, 0, code @ (0x09 | 0x0b..=0x0e), _] => return Err(IdxProblem::ValueType(code)),
        start => return Err(IdxProblem::NotIdx(start)),
    };
    let shape = (0..rank).map(|_| word().map(|bytes| u32::from_be_bytes(bytes) as usize));
    let shape = shape.collect::<std::result::Result<Vec<_>, _>>()?;
    let expected = shape.iter().fold(1u64, |count, len| count.saturating_mul(*len as u64));
    if expected > MAX_VALUES {
        return Err(IdxProblem::TooLarge(shape));
    }

    // Asking for one value more reaches the end of the stream, where gzip checks its checksum.
    let mut values = Vec::new();
    let outcome = source.take(expected + 1).read_to_end(&mut values);
    let ended = outcome.as_ref().map_or_else(|error| error.kind() == ErrorKind::UnexpectedEof, |_| true);
    if ended && (values.len() as u64) < expected {
        return Err(IdxProblem::Truncated { expected, found: values.len() });
    }
    outcome?;
    if values.len() as u64 > expected {
        Err(IdxProblem::TooLong(expected))
    } else {
        Ok(Idx { shape, values })
    }
}
