//! Zip archives: a workbook, NumPy's arrays, one table, or a LIBSVM table in parts.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::arrays::{self, Variable};
use super::{MAX_WHOLE_BYTES, Parsed, Request, Sink, TableProblem, libsvm, text, workbook};

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

fn damaged(cause: zip::result::ZipError) -> TableProblem {
    TableProblem::damaged("zip archive")(cause)
}

pub(super) fn read(bytes: &[u8], request: &Request<'_>, sink: &mut Sink<'_>, depth: usize) -> Parsed<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let entries = archive.file_names().map(|name| name.map(String::from));
    let entries = entries.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    if entries.iter().any(|entry| entry == "[Content_Types].xml" || entry == "content.xml") {
        return workbook::read(bytes, request, sink);
    }
    let files = Vec::from_iter(entries.iter().map(String::as_str).filter(|entry| may_be_data(entry)));
    if files.iter().all(|file| file.ends_with(".npy")) {
        let describe = |file: &&str| {
            Variable::of_npy(file.trim_end_matches(".npy"), archive.by_name(file).map_err(damaged)?)
        };
        let variables = files.iter().map(describe).collect::<Parsed<Vec<_>>>()?;
        let load = |index: usize| arrays::npy_columns(archive.by_name(files[index]).map_err(damaged)?);
        return sink.give(arrays::combine(&variables, request, load)?);
    }
    if files.len() > 1 && files.iter().all(|file| is_libsvm(&mut archive, file)) {
        sink.remarks.push(format!("{} files joined", files.len()));
        return text::read(&joined(&mut archive, files)?[..], request, sink);
    }
    match files[..] {
        [file] => super::read(&mut archive.by_name(file).map_err(damaged)?, request, sink, depth + 1),
        _ => Err(TableProblem::Unusable(format!(
            "the archive holds {} files, such as {} and {}; unpack the one to use",
            files.len(),
            files[0],
            files[1]
        ))),
    }
}

fn is_libsvm(archive: &mut Zip<'_>, file: &str) -> bool {
    let mut head = Vec::new();
    archive.by_name(file).is_ok_and(|entry| entry.take(1 << 16).read_to_end(&mut head).is_ok())
        && libsvm::is_here(&head)
}

/// LIBSVM files have no header, so an archive of them is one table in parts.
fn joined(archive: &mut Zip<'_>, mut files: Vec<&str>) -> Parsed<Vec<u8>> {
    files.sort_by_key(|file| (file.len(), *file));
    let mut text = Vec::new();
    for file in &files {
        let entry = archive.by_name(file).map_err(damaged)?;
        entry.take(MAX_WHOLE_BYTES.saturating_sub(text.len() as u64)).read_to_end(&mut text)?;
        text.push(b'\n');
    }
    if text.len() as u64 >= MAX_WHOLE_BYTES { Err(TableProblem::TooLarge) } else { Ok(text) }
}

/// Not a folder, a description, or what a file manager leaves behind.
fn may_be_data(entry: &str) -> bool {
    let name = entry.rsplit('/').next().unwrap_or(entry).to_lowercase();
    let describes = ["readme", "license", "licence"].iter().any(|start| name.starts_with(start))
        || [".names", ".md", ".pdf"].iter().any(|end| name.ends_with(end));
    !(name.is_empty() || name.starts_with('.') || describes)
}
