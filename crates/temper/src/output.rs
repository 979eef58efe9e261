//! The files that `fit` and `predict` write. None replaces anything but its own kind, and none appears half written.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{AtPath, Result};

/// A result on its way to its place.
pub struct Output {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write>>,
    /// A new file, and the path that it is to take.
    pending: Option<(NamedTempFile, PathBuf)>,
}

impl Output {
    /// Standard output.
    pub fn standard() -> Self {
        Self::stream("standard output".as_ref(), std::io::stdout())
    }

    fn stream(path: &Path, stream: impl Write + 'static) -> Self {
        Self {
            path: path.to_owned(),
            writer: BufWriter::with_capacity(1 << 16, Box::new(stream)),
            pending: None,
        }
    }

    /// Opens `path`. A file with contents is replaced only if `objection` has none. A pipe, a device or an
    /// open descriptor is written to as it is, and a link is followed.
    pub fn open(
        path: &Path,
        objection: impl FnOnce(&Path) -> std::io::Result<Option<&'static str>>,
    ) -> Result<Self> {
        if path.is_dir() {
            return Err("it is a folder; give the name of a file").at(path);
        }
        let links =
            Vec::from_iter(std::iter::successors(Some(path.to_owned()), |link| linked(link)).take(40));
        if links.iter().any(|link| link == Path::new("/dev/stdout")) {
            return Ok(Self::stream(path, std::io::stdout()));
        }
        let is_descriptor = links.iter().any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc"));
        if is_descriptor || path.exists() && !path.is_file() {
            return Ok(Self::stream(path, File::options().append(true).open(path).at(path)?));
        }
        let target = links[links.len() - 1].clone();
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| old.len() > 0) {
            objection(&target).at(path)?.map_or(Ok(()), Err).at(path)?;
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err("it is read-only, so it is not replaced").at(path);
        }
        let folder = target.parent().filter(|parent| *parent != "").unwrap_or(".".as_ref());
        fs::create_dir_all(folder).at(path)?;
        // Made like any other file, since a temporary one is private.
        let file = tempfile::Builder::new()
            .prefix(".temper-")
            .make_in(folder, |path| File::create_new(path))
            .at(path)?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions())).at(path)?;
        let stream = Self::stream(path, file.as_file().try_clone().at(path)?);
        Ok(Self { pending: Some((file, target)), ..stream })
    }

    /// [`open`](Self::open), where only a model file is replaced.
    pub fn for_model(path: &Path) -> Result<Self> {
        Self::open(path, |old| {
            let is_model = temper_models::is_model_file(&fs::read(old)?);
            Ok((!is_model).then_some("it is not a model file, so it is not replaced"))
        })
    }

    /// Writes `bytes`, and [finishes](Self::finish).
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).at(&self.path)?;
        self.finish()
    }

    /// Whether it is a plain file, and no pipe, device or descriptor.
    pub fn is_file(&self) -> bool {
        self.pending.is_some()
    }

    /// What errors call it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where to write the contents.
    pub fn writer(&mut self) -> &mut dyn Write {
        &mut self.writer
    }

    /// Puts the result in its place. An output that is dropped instead leaves the old file as it was.
    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().at(&self.path)?;
        let Some((file, target)) = self.pending else { return Ok(()) };
        file.as_file().sync_all().at(&self.path)?;
        file.persist(target).map(drop).map_err(|failure| failure.error).at(&self.path)
    }
}

/// Where the symbolic link at `path` points.
fn linked(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.join(fs::read_link(path).ok()?))
}
