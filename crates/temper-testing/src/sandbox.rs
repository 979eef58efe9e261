//! Running a program as a user does.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A temporary folder to run a program in.
pub struct Sandbox {
    folder: TempDir,
    program: &'static str,
}

/// A row of a CSV file.
pub type Record = BTreeMap<String, String>;

impl Sandbox {
    /// A folder for `program`, with `config` as `tiny.toml`.
    pub fn new(program: &'static str, config: &str) -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), program };
        fs::write(sandbox.path("tiny.toml"), config).unwrap();
        sandbox
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Copies in all files below `folder`.
    pub fn copy_in(&self, folder: impl AsRef<Path>) {
        for (path, bytes) in files(folder.as_ref()) {
            let target = self.folder.path().join(path.strip_prefix(&folder).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::write(target, bytes).unwrap();
        }
    }

    /// Asserts that two CSV files have the same text, and numbers within a thousandth, but for their timings.
    #[track_caller]
    pub fn assert_alike(&self, found: &str, expected: &str) {
        let (found, expected) = (self.rows(found), self.rows(expected));
        assert!(!expected.is_empty() && found.len() == expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            let alike = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
                (Ok(a), Ok(b)) => (a - b).abs() <= 1e-3 * b.abs().max(0.1),
                _ => a == b,
            };
            let has =
                |(column, text): (&String, &String)| found[column].split(' ').zip(text.split(' ')).all(alike);
            assert!(expected.iter().all(has), "{found:?} is not {expected:?}");
        }
    }

    /// The program with `arguments`, which are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.program);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .env("TEMPER_CACHE", self.path("cache"));
        command
    }

    /// Standard output and standard error of a run that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> (String, String) {
        self.finish(arguments, true)
    }

    /// The same for a run that must succeed, or must fail.
    #[track_caller]
    pub fn finish(&self, arguments: &str, success: bool) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.success(), success, "{arguments}: {stderr}");
        (stdout, stderr)
    }

    /// Asserts that a run fails with one line that has `words`, and changes no file.
    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, words: &str) {
        let before = files(self.folder.path());
        let (stdout, stderr) = self.finish(arguments, false);
        assert!(
            stderr.starts_with("error: ") && stderr.contains(words),
            "{arguments}: {stderr:?} does not say {words:?}"
        );
        assert_eq!((stdout.as_str(), stderr.lines().count()), ("", 1), "{stderr}");
        assert!(files(self.folder.path()) == before, "{arguments} changed a file");
    }

    /// A file's text.
    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A CSV file's rows, without the timings.
    pub fn rows(&self, name: &str) -> Vec<Record> {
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
    pub fn assert_same_results(&self, found: &str, expected: &str) {
        for file in ["results.csv", "history.csv"] {
            let expected = self.rows(&format!("{expected}/{file}"));
            assert!(!expected.is_empty());
            assert_eq!(self.rows(&format!("{found}/{file}")), expected, "{found}/{file}");
        }
    }

    /// Writes IDX files of 12 training and 12 test images of 4 × 5, labelled 3 and 7 in turn.
    pub fn write_images(&self, folder: &str, shade: u8) {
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
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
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

/// The number in a column.
pub fn number(row: &Record, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// Polls until `ready`, for at most two minutes.
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let started = Instant::now();
    while !ready() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
