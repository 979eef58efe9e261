//! `temper-star` as a user runs it.

mod own_files;
mod program;
