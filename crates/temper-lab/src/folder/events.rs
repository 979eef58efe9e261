//! TensorBoard's event file, with a scalar for each number in a row of the history.
//!
//! The file is a series of TFRecords: a length, a payload, and a masked CRC-32C after each. A
//! payload is the protocol buffer `Event` of TensorBoard's `event.proto`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::Row;
use temper_cli::{AtPath, Result};

pub(super) struct EventFile {
    path: PathBuf,
    file: File,
    coordinates: Row,
}

impl EventFile {
    pub fn create(path: PathBuf, coordinates: &Row) -> Result<Self> {
        const FILE_VERSION: u8 = 3;
        let mut events =
            Self { file: File::create(&path).at(&path)?, path, coordinates: coordinates.clone() };
        events.write_event(0, &nested(FILE_VERSION, b"brain.Event:2"))?;
        Ok(events)
    }

    /// The row's `epoch` is the step. Each `stage` counts its epochs anew, and TensorBoard drops a tag's earlier points
    /// when a step repeats, so each has tags of its own.
    pub fn append(&mut self, row: &Row) -> Result<()> {
        const SUMMARY: u8 = 5;
        const VALUE: u8 = 1;
        const TAG: u8 = 1;
        const SIMPLE_VALUE: u8 = 2 << 3 | 5;
        let metrics =
            row.cells().filter(|(column, _)| *column != "epoch" && self.coordinates.text(column).is_none());
        let scalars = metrics.filter_map(|(column, value)| {
            let value = value.parse::<f32>().ok()?.to_le_bytes();
            let tag = row.text("stage").map_or(column.to_owned(), |stage| format!("{column}/{stage}"));
            Some(nested(VALUE, &[&nested(TAG, tag.as_bytes())[..], &[SIMPLE_VALUE], &value].concat()))
        });
        self.write_event(
            row.number("epoch").unwrap_or(0.0) as u64,
            &nested(SUMMARY, &scalars.flatten().collect::<Vec<_>>()),
        )
    }

    fn write_event(&mut self, step: u64, content: &[u8]) -> Result<()> {
        const WALL_TIME: u8 = 1 << 3 | 1;
        const STEP: u8 = 2 << 3;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().to_le_bytes();
        let event = [&[WALL_TIME][..], &now, &[STEP], &varint(step), content].concat();
        let len = (event.len() as u64).to_le_bytes();
        let checksum =
            |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
        self.file.write_all(&[&len[..], &checksum(&len), &event, &checksum(&event)].concat()).at(&self.path)
    }
}

/// A field that is a string or a message.
fn nested(field: u8, content: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2][..], &varint(content.len() as u64), content].concat()
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], varint(value >> 7)].concat() }
}
