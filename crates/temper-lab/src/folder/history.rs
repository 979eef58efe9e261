//! A trial's history, which grows row by row so that memory does not.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::events::EventFile;
use crate::Row;
use temper_cli::{AtPath, Result};

/// `history.csv`, and the TensorBoard events that mirror it.
pub(crate) struct History {
    path: PathBuf,
    writer: csv::Writer<File>,
    has_header: bool,
    events: EventFile,
}

impl History {
    /// Keeps the first `kept_bytes` of the file, and writes the events of just those rows anew.
    pub fn open(path: PathBuf, kept_bytes: u64, coordinates: &Row) -> Result<Self> {
        let mut file = File::options().create(true).truncate(false).write(true).open(&path).at(&path)?;
        if file.metadata().at(&path)?.len() < kept_bytes {
            return Err(
                "shorter than at the trial's checkpoint; delete the checkpoint to start this trial again",
            )
            .at(&path);
        }
        file.set_len(kept_bytes).and_then(|()| file.seek(SeekFrom::End(0))).at(&path)?;
        let mut events = EventFile::create(path.with_file_name("events.out.tfevents.0.temper"), coordinates)?;
        rows_of(&path).try_for_each(|row| events.append(&row?))?;
        Ok(Self { path, writer: csv::Writer::from_writer(file), has_header: kept_bytes > 0, events })
    }

    pub fn append(&mut self, row: &Row) -> Result<()> {
        if !std::mem::replace(&mut self.has_header, true) {
            self.writer.write_record(row.cells().map(|(column, _)| column)).at(&self.path)?;
        }
        self.writer.write_record(row.cells().map(|(_, value)| value)).at(&self.path)?;
        self.writer.flush().at(&self.path)?;
        self.events.append(row)
    }

    /// Makes the rows so far durable, and returns their length in bytes.
    pub fn sync(&mut self) -> Result<u64> {
        let mut file = self.writer.get_ref();
        file.sync_all().and_then(|()| file.stream_position()).at(&self.path)
    }
}

/// Streams a history file.
pub(crate) fn rows_of(path: &Path) -> Box<dyn Iterator<Item = Result<Row>> + '_> {
    let opened = csv::Reader::from_path(path).and_then(|mut reader| Ok((reader.headers()?.clone(), reader)));
    match opened.at(path) {
        Ok((columns, reader)) => Box::new(
            reader.into_records().map(move |record| Ok(columns.iter().zip(&record.at(path)?).collect())),
        ),
        Err(error) => Box::new([Err(error)].into_iter()),
    }
}
