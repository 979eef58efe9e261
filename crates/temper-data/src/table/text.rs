//! Tables as text.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Cell, Parsed, Table, TableProblem, dialect, layout, libsvm};

/// The encoding and the separator are judged on this much, up to the end of a line.
const HEAD_BYTES: u64 = 1 << 20;
/// Room for the most columns.
const MAX_LINE_BYTES: u64 = 16 << 20;

pub(super) fn read(source: impl Read, names: &[&str]) -> Parsed {
    let (head, rest) = head_of(source)?;
    let encoding = csv_nose::detect_encoding(&head).name;
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Encoding::for_label(encoding.as_bytes()))
        .bom_override(true)
        .build(head.chain(rest));

    let (head, rest) = head_of(decoder)?;
    if head.contains(&0) {
        return Err(TableProblem::Unusable(
            "it is not a table: neither text, a workbook, nor a MATLAB or NumPy file".into(),
        ));
    }
    let table = if libsvm::is_here(&head) {
        libsvm::read(head.chain(rest))
    } else {
        layout::assemble(dialect::records(head.chain(rest), dialect::separator(&head)), None, names)
    }?;
    check_letters(&table, encoding)?;
    Ok(table.with_remark((encoding != UTF_8.name()).then(|| format!("read as {encoding}"))))
}

fn head_of<R: Read>(source: R) -> Parsed<(Vec<u8>, BufReader<R>)> {
    let (mut head, mut rest) = (Vec::new(), BufReader::with_capacity(1 << 16, source));
    rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let line = rest.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut head)?;
    if line as u64 == MAX_LINE_BYTES && !head[HEAD_BYTES as usize..].contains(&b'\r') {
        return Err(TableProblem::Unusable("it is not a table: a line is longer than 16 MiB".into()));
    }
    Ok((head, rest))
}

/// Letters that could not be decoded would make different labels equal.
fn check_letters(table: &Table, encoding: &str) -> Parsed<()> {
    let garbled = table.columns.iter().find_map(|column| {
        let is_garbled =
            |row: &usize| matches!(column.cell(*row), Cell::Word(word) if word.contains('\u{fffd}'));
        column.word_rows().find(is_garbled)
    });
    garbled.map_or(Ok(()), |row| {
        let line = table.lines[row];
        Err(TableProblem::Unusable(format!("line {line} is not valid {encoding}; save the file as UTF-8")))
    })
}
