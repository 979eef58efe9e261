//! Files that appear whole or not at all, and locks between processes.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use crate::Failure;
use crate::error::{AtPath, Result};

/// Writes `path` through a temporary file beside it. The caller holds a lock that covers `path`, so
/// the temporary name is fixed, and whatever a killed process left under it gets replaced.
pub fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> std::result::Result<(), Failure>,
) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file = BufWriter::new(File::create(&partial)?);
        fill(&mut file)?;
        file.into_inner()?.sync_all()?;
        Ok::<_, Failure>(fs::rename(&partial, path)?)
    };
    write().inspect_err(|_| drop(fs::remove_file(&partial))).at(path)
}

/// [`write_with`], for contents that are at hand.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(contents.as_ref())?))
}

/// The file's contents, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).at(path),
    }
}

/// Creates `folder` and waits for its lock, which lasts until the file is dropped or the process dies. There is none on a
/// file system without locks, such as Lustre by default. Only one process at a time may then write there.
pub fn lock(folder: &Path) -> Result<Option<File>> {
    fs::create_dir_all(folder).at(folder)?;
    let path = folder.join(".lock");
    let file = File::options().create(true).truncate(false).write(true).open(&path).at(&path)?;
    match file.lock() {
        Ok(()) => Ok(Some(file)),
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error).at(&path),
        // File systems refuse with ENOSYS, ENOLCK, EOPNOTSUPP or EINVAL. An open file has no other way to fail.
        Err(_) => Ok(None),
    }
}
