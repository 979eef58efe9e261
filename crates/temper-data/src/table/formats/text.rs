//! Tables as text.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::split::Dialect;
use super::{Request, Sink, arff, layout, libsvm, separator};
use crate::table::written::Origin;
use crate::table::{Header, Naming, Parsed, TableProblem};

/// The encoding and the separator are judged on this much, and on up to as much again to end a line.
const HEAD_BYTES: u64 = 1 << 20;

pub(super) fn read(source: impl Read, request: &Request<'_>, sink: &mut Sink<'_>) -> Parsed<()> {
    let (head, rest) = head_of(source)?;
    let encoding = csv_nose::detect_encoding(&head).name;
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Encoding::for_label(encoding.as_bytes()))
        .bom_override(true)
        .build(head.chain(rest));
    sink.remarks.extend((encoding != UTF_8.name()).then(|| format!("read as {encoding}")));

    let (head, rest) = head_of(decoder)?;
    if head.contains(&0) {
        return Err(TableProblem::Unusable(
            "it is not a table: neither text, a workbook, nor a Parquet, MATLAB or NumPy file".into(),
        ));
    }
    let text = head.chain(rest);
    let options = request.options;
    if arff::is_here(&head) {
        return arff::read(text, sink);
    }
    if options.separator.is_none() && libsvm::is_here(&head) {
        return libsvm::read(text, sink);
    }
    let first_line = if let Some(Header::Line(line)) = options.header { line } else { 1 };
    let separator = options.separator.unwrap_or_else(|| separator::guess(&head, first_line, request));
    let origin = Origin { separator: Some(separator), ..Origin::new(Naming::Header) };
    layout::assemble(Dialect::csv(separator).records(text, first_line), origin, request, sink)
}

fn head_of<R: Read>(source: R) -> Parsed<(Vec<u8>, BufReader<R>)> {
    let mut head = Vec::new();
    let mut rest = BufReader::with_capacity(1 << 16, source);
    rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    rest.by_ref().take(HEAD_BYTES).read_until(b'\n', &mut head)?;
    Ok((head, rest))
}
