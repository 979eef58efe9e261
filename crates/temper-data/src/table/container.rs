//! Unpacking a file, and choosing its reader by its first bytes.

use std::io::{BufReader, Cursor, Read};

use zip::ZipArchive;

use super::arrays::{self, Array};
use super::{Parsed, TableProblem, libsvm, text, workbook};
use crate::gzip::unpacked;

/// The most bytes of a file that must be in memory at once: an archive, a workbook or a MATLAB file.
const MAX_WHOLE_BYTES: u64 = 4 << 30;
/// A workbook in an archive is as deep as files go.
const MAX_DEPTH: usize = 2;

pub(super) fn read(mut source: impl Read, names: &[&str]) -> Parsed {
    read_nested(&mut source, names, 0)
}

fn read_nested(source: &mut dyn Read, names: &[&str], depth: usize) -> Parsed {
    let (mut rest, mut magic) = (unpacked(BufReader::new(source))?, Vec::new());
    rest.by_ref().take(8).read_to_end(&mut magic)?;
    let source = magic.chain(rest);
    match magic[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Array::from_npy("", BufReader::new(source))?.into_table(),
        [b'M', b'A', b'T', b'L', b'A', b'B', b' ', b'5' | b'7'] => arrays::read_mat(&whole(source)?),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::read(&whole(source)?, names),
        [b'P', b'K', 3, 4, ..] if depth < MAX_DEPTH => read_zip(&whole(source)?, names, depth),
        _ => text::read(source, names),
    }
}

fn whole(source: impl Read) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    let len = source.take(MAX_WHOLE_BYTES).read_to_end(&mut bytes)?;
    if len as u64 == MAX_WHOLE_BYTES { Err(TableProblem::TooLarge) } else { Ok(bytes) }
}

fn read_zip(bytes: &[u8], names: &[&str], depth: usize) -> Parsed {
    let damaged = || TableProblem::damaged("zip archive");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged())?;
    let entries = archive
        .file_names()
        .map(|name| name.map(String::from))
        .collect::<Result<Vec<_>, _>>()
        .map_err(damaged())?;
    if entries.iter().any(|entry| entry == "[Content_Types].xml" || entry == "content.xml") {
        return workbook::read(bytes, names);
    }
    let files = Vec::from_iter(entries.iter().map(String::as_str).filter(|entry| may_be_data(entry)));
    if let Some(arrays) = files.iter().map(|file| file.strip_suffix(".npy")).collect::<Option<Vec<_>>>() {
        let load = |index: usize| {
            Array::from_npy(arrays[index], BufReader::new(archive.by_name(files[index]).map_err(damaged())?))
        };
        return arrays::combine(&arrays, load);
    }
    if files.len() > 1 && files.iter().all(|file| is_libsvm(&mut archive, file)) {
        return read_batches(&mut archive, files);
    }
    match files[..] {
        [file] => read_nested(&mut archive.by_name(file).map_err(damaged())?, names, depth + 1),
        _ => Err(TableProblem::Unusable(format!(
            "the archive holds {} files, such as {} and {}; unpack the one to use",
            files.len(),
            files[0],
            files[1]
        ))),
    }
}

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

fn is_libsvm(archive: &mut Zip<'_>, file: &str) -> bool {
    let mut head = Vec::new();
    archive.by_name(file).is_ok_and(|entry| entry.take(1 << 16).read_to_end(&mut head).is_ok())
        && libsvm::is_here(&head)
}

/// LIBSVM files have no header, so an archive of them is one table in parts.
fn read_batches(archive: &mut Zip<'_>, mut files: Vec<&str>) -> Parsed {
    files.sort_by_key(|file| (file.len(), *file));
    let mut text = Vec::new();
    for file in &files {
        let entry = archive.by_name(file).map_err(TableProblem::damaged("zip archive"))?;
        entry.take(MAX_WHOLE_BYTES.saturating_sub(text.len() as u64)).read_to_end(&mut text)?;
        text.push(b'\n');
    }
    if text.len() as u64 >= MAX_WHOLE_BYTES {
        return Err(TableProblem::TooLarge);
    }
    Ok(text::read(&text[..], &[])?.with_remark(Some(format!("{} files joined", files.len()))))
}

/// Not a folder, a description, or what a file manager leaves behind.
fn may_be_data(entry: &str) -> bool {
    let name = entry.rsplit('/').next().unwrap_or(entry).to_lowercase();
    let describes = ["readme", "license", "licence"].iter().any(|start| name.starts_with(start))
        || [".names", ".md", ".pdf"].iter().any(|end| name.ends_with(end));
    !(name.is_empty() || name.starts_with('.') || describes)
}
