//! The tests of `temper-data`.

mod download;
mod idx;
