//! Downloads that are checked, and appear whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{Error, Result, digest};

/// A file that can be downloaded.
#[derive(Clone, Debug)]
pub struct RemoteFile {
    /// Its name, on every mirror and on disk.
    pub name: String,
    /// Its length, or without a checksum the most that it may have.
    pub bytes: u64,
    /// Its SHA-256, in lower-case hexadecimal, if one is published.
    pub sha256: Option<String>,
}

/// Files that belong together, and where to get them.
#[derive(Clone, Debug)]
pub struct Download {
    /// Addresses of folders, without the final slash, tried in order.
    pub mirrors: Vec<String>,
    /// The files.
    pub files: Vec<RemoteFile>,
    /// How long a server may stay silent.
    pub patience: Duration,
}

/// Why one attempt failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DownloadFailure {
    /// The server was silent for too long.
    #[error("the server stalled")]
    Stalled,
    /// The connection ended early.
    #[error("the connection was cut after {0} bytes")]
    Cut(u64),
    /// Other bytes arrived than the expected ones.
    #[error("its SHA-256 checksum is {found}, not the expected {expected}")]
    Checksum {
        /// The checksum of what arrived.
        found: String,
        /// The file's.
        expected: String,
    },
    /// A file without a checksum is longer than it can be.
    #[error("the server sends far more than the file can hold")]
    TooLong,
    /// The server could not be reached, or refused.
    #[error("{0}")]
    Request(Box<ureq::Error>),
    /// There is no mirror to ask.
    #[error("no address is known, or downloads are turned off")]
    NoMirror,
}

impl From<ureq::Error> for DownloadFailure {
    fn from(error: ureq::Error) -> Self {
        if matches!(error, ureq::Error::Timeout(_)) { Self::Stalled } else { Self::Request(error.into()) }
    }
}

/// The folder for downloaded data sets: `TEMPER_CACHE`, or `temper` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    match std::env::var_os("TEMPER_CACHE") {
        Some(folder) => Ok(folder.into()),
        None => Ok(etcetera::choose_base_strategy().map_err(|_| Error::NoCache)?.cache_dir().join("temper")),
    }
}

impl Download {
    /// With a patience of 30 seconds.
    pub fn new(mirrors: impl IntoIterator<Item = impl Into<String>>, files: Vec<RemoteFile>) -> Self {
        Self {
            mirrors: mirrors.into_iter().map(Into::into).collect(),
            files,
            patience: Duration::from_secs(30),
        }
    }

    /// Fetches the files that `folder` lacks. `progress` is told the bytes fetched and the bytes to fetch.
    ///
    /// # Errors
    /// If a file cannot be had from any mirror. The error says which files to put where.
    pub fn fetch(&self, folder: &Path, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let missing: Vec<_> = self.files.iter().filter(|file| !folder.join(&file.name).exists()).collect();
        let (mut done, total) = (0, missing.iter().map(|file| file.bytes).sum::<u64>());
        'files: for file in missing {
            let (mut url, mut cause) = (file.name.clone(), DownloadFailure::NoMirror);
            for mirror in &self.mirrors {
                url = format!("{mirror}/{}", file.name);
                match self
                    .attempt(&url, file, folder, |bytes, len| {
                        progress(done + bytes, total - file.bytes + len)
                    })
                    .map_err(Error::io(folder))?
                {
                    Ok(()) => {
                        done += file.bytes;
                        continue 'files;
                    }
                    Err(failure) => cause = failure,
                }
            }
            let files = self.files.iter().map(|file| file.name.clone()).collect();
            return Err(Error::Download { url, cause, files, folder: folder.to_owned() });
        }
        Ok(())
    }

    /// The outer error is the disk's, which another mirror would not mend.
    fn attempt(
        &self,
        url: &str,
        file: &RemoteFile,
        folder: &Path,
        mut progress: impl FnMut(u64, u64),
    ) -> io::Result<std::result::Result<(), DownloadFailure>> {
        let patience = Some(self.patience);
        // A company's proxy signs with a root that only the system knows.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let request =
            ureq::get(url).config().tls_config(tls).timeout_resolve(patience).timeout_connect(patience);
        let response = match request.timeout_per_read(patience).timeout_per_write(patience).build().call() {
            Ok(response) => response,
            Err(error) => return Ok(Err(error.into())),
        };
        let announced = response.body().content_length().filter(|_| file.sha256.is_none());
        // One byte too many is enough to fail the checksum, however much the server would send.
        let mut body = response.into_body().into_reader().take(file.bytes + 1);
        let (mut partial, mut hasher) = (NamedTempFile::new_in(folder)?, Sha256::new());
        let (mut chunk, mut received) = (vec![0; 1 << 16], 0);
        loop {
            let len = match body.read(&mut chunk).map_err(ureq::Error::from) {
                Ok(0) => break,
                Ok(len) => len,
                Err(ureq::Error::Io(_)) => return Ok(Err(DownloadFailure::Cut(received))),
                Err(error) => return Ok(Err(error.into())),
            };
            hasher.update(&chunk[..len]);
            partial.write_all(&chunk[..len])?;
            received += len as u64;
            progress(received, announced.unwrap_or(file.bytes).min(file.bytes));
        }
        let found = digest::finish(hasher);
        match file.sha256.clone() {
            Some(expected) if found != expected => {
                return Ok(Err(DownloadFailure::Checksum { found, expected }));
            }
            None if received > file.bytes => return Ok(Err(DownloadFailure::TooLong)),
            _ => {}
        }
        partial.as_file().sync_all()?;
        partial.persist(folder.join(&file.name))?;
        Ok(Ok(()))
    }
}
