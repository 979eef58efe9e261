//! `temper-tnn` as a user runs it, and with it everything that `temper-lab` promises.

mod backends;
mod errors;
mod resume;
mod study;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// Four trials of a fraction of a second.
const TINY: &str =
    "widths = [6]\nranks = [2, \"full\"]\ntrain_sizes = [20, 30]\nrepeats = 1\nepochs = 2\nbatch_size = 8\n";

/// A folder to run in, with `tiny.toml`.
struct Sandbox(TempDir);

type Record = BTreeMap<String, String>;

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        fs::write(sandbox.path("tiny.toml"), TINY).unwrap();
        sandbox
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The program with `arguments`, which are separated by spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_temper-tnn"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("TEMPER_CACHE", self.path("cache"));
        command
    }

    /// Standard output and standard error of a run that must succeed.
    #[track_caller]
    fn run(&self, arguments: &str) -> (String, String) {
        self.finish(arguments, true)
    }

    #[track_caller]
    fn finish(&self, arguments: &str, success: bool) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.success(), success, "{arguments}: {stderr}");
        (stdout, stderr)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A CSV file's rows, without the timings.
    fn rows(&self, name: &str) -> Vec<Record> {
        let without_timings =
            |row: Record| row.into_iter().filter(|(column, _)| !column.ends_with("seconds")).collect();
        csv::Reader::from_path(self.path(name))
            .unwrap()
            .deserialize()
            .map(|row| without_timings(row.unwrap()))
            .collect()
    }

    /// Asserts that two run folders hold the same results and history, digit for digit.
    #[track_caller]
    fn assert_same_results(&self, found: &str, expected: &str) {
        for file in ["results.csv", "history.csv"] {
            let expected = self.rows(&format!("{expected}/{file}"));
            assert!(!expected.is_empty());
            assert_eq!(self.rows(&format!("{found}/{file}")), expected, "{found}/{file}");
        }
    }

    /// Writes IDX files of 12 training and 12 test images of 4 × 5, labelled 3 and 7 in turn.
    fn write_images(&self, folder: &str, shade: u8) {
        fs::create_dir_all(self.path(folder)).unwrap();
        for split in ["train", "t10k"] {
            let images = [0, 0, 8, 3, 0, 0, 0, 12, 0, 0, 0, 4, 0, 0, 0, 5]
                .into_iter()
                .chain((0..240).map(|pixel| pixel ^ shade));
            let labels = [0, 0, 8, 1, 0, 0, 0, 12].into_iter().chain([3, 7].repeat(6));
            fs::write(self.path(folder).join(format!("{split}-images-idx3-ubyte")), Vec::from_iter(images))
                .unwrap();
            fs::write(self.path(folder).join(format!("{split}-labels-idx1-ubyte")), Vec::from_iter(labels))
                .unwrap();
        }
    }
}

/// Every file below `folder`, with its contents.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                fs::read(&path).map(|bytes| (path, bytes)).into_iter().collect()
            }
        })
        .collect()
}

fn number(row: &Record, column: &str) -> f64 {
    row[column].parse().unwrap()
}
