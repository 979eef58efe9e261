//! Unpacking a file, and choosing its reader by its first bytes. Each reader gives cells as they are written.

mod archive;
mod arff;
mod arrays;
mod header;
mod layout;
mod libsvm;
mod matlab;
mod merged;
mod parquet;
mod record;
mod separator;
mod split;
mod text;
mod workbook;

use std::collections::HashSet;
use std::io::{BufReader, Read};

use super::names::name_key;
use super::written::Block;
use super::{Naming, Options, Parsed, Role, Schema, TableProblem, check_size};
use crate::gzip::unpacked;

/// The most bytes of a file that must be in memory at once: an archive, a workbook, a Parquet or MATLAB file.
const MAX_WHOLE_BYTES: u64 = 4 << 30;
/// A workbook in an archive is as deep as files go.
const MAX_DEPTH: usize = 2;
/// A table that is read in parts has about this many cells in each.
const BLOCK_CELLS: usize = 1 << 20;
const MIN_BLOCK_ROWS: usize = 64;

/// What is known of a table before it is read.
pub(super) struct Request<'a> {
    pub options: &'a Options,
    /// The name or number of a training table's target.
    pub target: Option<String>,
    /// The schema that a new table is to follow.
    pub training: Option<&'a Schema>,
    /// Whether to lay the table out as a run folder of format 1 did.
    pub is_format_1: bool,
}

impl<'a> Request<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, target: None, training: None, is_format_1: false }
    }

    /// The [`name_key`]s of the names that the header is known to have. A target that could be the number
    /// of one of `width` columns is none.
    fn known_names(&self, width: usize) -> HashSet<String> {
        let is_name =
            |target: &&str| !target.parse::<i64>().is_ok_and(|number| number < 0 || number <= width as i64);
        let trained = self.training.filter(|schema| schema.naming != Naming::Position);
        let trained = trained
            .into_iter()
            .flat_map(|schema| &schema.columns)
            .filter(|column| column.role == Role::Feature);
        let names = trained.map(|column| &*column.name).chain(self.target.as_deref().filter(is_name));
        names.map(name_key).collect()
    }
}

/// Where a reader's rows go.
struct Sink<'a> {
    take: &'a mut dyn FnMut(Block) -> Parsed<()>,
    block_cells: usize,
    has_rows: bool,
    /// For every block, from the wrappers around the table.
    remarks: Vec<String>,
}

impl Sink<'_> {
    /// Whether `block` is to be handed on before it gets another row.
    fn is_full(&self, block: &Block) -> Parsed<bool> {
        let rows = block.lines.len();
        check_size(rows, block.columns.len())?;
        Ok(rows >= MIN_BLOCK_ROWS && rows * block.columns.len() >= self.block_cells)
    }

    fn give(&mut self, mut block: Block) -> Parsed<()> {
        if block.lines.is_empty() {
            return Ok(());
        }
        check_size(block.lines.len(), block.columns.len())?;
        self.has_rows = true;
        block.origin.remarks.extend(self.remarks.iter().cloned());
        (self.take)(block)
    }

    /// Hands on the rows of `block` if there are enough of them.
    fn give_if_full(&mut self, block: &mut Block) -> Parsed<()> {
        if self.is_full(block)? { self.give(block.take()) } else { Ok(()) }
    }

    fn fill(mut self, source: &mut dyn Read, request: &Request<'_>) -> Parsed<()> {
        read(source, request, &mut self, 0)?;
        if self.has_rows { Ok(()) } else { Err(TableProblem::Empty) }
    }
}

/// All rows at once.
pub(super) fn read_whole(source: &mut dyn Read, request: &Request<'_>) -> Parsed<Block> {
    let mut whole = None;
    let take = &mut |block| {
        whole = Some(block);
        Ok(())
    };
    Sink { take, block_cells: usize::MAX, has_rows: false, remarks: Vec::new() }.fill(source, request)?;
    whole.ok_or(TableProblem::Empty)
}

/// The rows in order, in blocks of a bounded size wherever the format allows.
pub(super) fn read_blocks(
    source: &mut dyn Read,
    request: &Request<'_>,
    take: &mut dyn FnMut(Block) -> Parsed<()>,
) -> Parsed<()> {
    Sink { take, block_cells: BLOCK_CELLS, has_rows: false, remarks: Vec::new() }.fill(source, request)
}

fn read(source: &mut dyn Read, request: &Request<'_>, sink: &mut Sink<'_>, depth: usize) -> Parsed<()> {
    let mut rest = unpacked(BufReader::new(source))?;
    let mut magic = Vec::new();
    rest.by_ref().take(8).read_to_end(&mut magic)?;
    let source = magic.chain(rest);
    match magic[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => sink.give(arrays::read_npy(source)?),
        [b'M', b'A', b'T', b'L', b'A', b'B', b' ', b'5' | b'7'] => {
            sink.give(matlab::read(&whole(source)?, request)?)
        }
        // A page's header follows, which starts with a control character. A column may be called `PAR1`.
        [b'P', b'A', b'R', b'1', 0x15, ..] => parquet::read(whole(source)?, sink),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::read(&whole(source)?, request, sink),
        [b'P', b'K', 3, 4, ..] if depth < MAX_DEPTH => archive::read(&whole(source)?, request, sink, depth),
        _ => text::read(source, request, sink),
    }
}

fn whole(source: impl Read) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    let len = source.take(MAX_WHOLE_BYTES).read_to_end(&mut bytes)?;
    if len as u64 == MAX_WHOLE_BYTES { Err(TableProblem::TooLarge) } else { Ok(bytes) }
}
