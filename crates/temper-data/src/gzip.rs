//! Files that may be gzipped.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;

/// `source`, unpacked if it is gzipped. The contents decide, because browsers unpack downloads and keep the `.gz`.
pub(crate) fn unpacked<'a>(mut source: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(if source.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(MultiGzDecoder::new(source))
    } else {
        Box::new(source)
    })
}
