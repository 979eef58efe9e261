//! The parent's side of `--jobs`: a thread for each worker process, all drawing from one queue.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::announce;
use super::progress::Progress;
use super::worker::{Briefing, Reply};
use crate::folder::Outcome;
use crate::study::Study;
use crate::{Experiment, Failure};
use temper_cli::{Error, Result};

/// Runs `pending` in `jobs` processes of `threads` threads, and returns how many failed.
pub(crate) fn in_workers<E: Experiment>(
    study: &Study<E>,
    pending: &[usize],
    jobs: usize,
    threads: usize,
) -> Result<usize> {
    let briefing = Briefing {
        settings: study.settings.to_toml(),
        folder: study.folder.clone().into(),
        backend: study.backend,
        threads,
    };
    let queue: Vec<_> = pending
        .iter()
        .map(|index| (*index, E::coordinates(&study.trials[*index]), study.trial_folder(*index)))
        .collect();
    let (progress, next) = (Progress::new(pending.len(), jobs), AtomicUsize::new(0));

    let drive = |job: usize| {
        let (mut idle, mut failed) = (None, 0);
        while let Some((index, coordinates, folder)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            let mut worker = idle
                .take()
                .map_or_else(|| Worker::start(E::COMMAND, &briefing), Ok)
                .map_err(Error::Workers)?;
            let failure = match worker
                .run(*index, |share| progress.advance(job, share))
                .map_err(Error::Workers)?
            {
                Ending::Reported(failure) => {
                    idle = Some(worker);
                    failure
                }
                Ending::Died(cause) => {
                    let _lock = folder.lock()?;
                    let unfinished = !folder.is_finished()?;
                    unfinished
                        .then(|| folder.conclude(&Outcome::Failed { cause: cause.clone() }).map(|()| cause))
                        .transpose()?
                }
            };
            failed += announce(&progress, job, coordinates, failure);
        }
        Ok(failed)
    };
    // After a fatal error, the other workers finish their trials and take no more.
    let drive = |job| drive(job).inspect_err(|_: &Error| next.store(queue.len(), Ordering::Relaxed));
    std::thread::scope(|scope| {
        let drivers: Vec<_> = (0..jobs).map(|job| scope.spawn(move || drive(job))).collect();
        drivers
            .into_iter()
            .map(|driver| driver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .sum()
    })
}

enum Ending {
    Reported(Option<String>),
    Died(String),
}

struct Worker {
    process: Child,
    orders: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    fn start(command: Option<&str>, briefing: &Briefing) -> std::result::Result<Self, Failure> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(command)
            .arg("--worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (orders, replies) =
            process.stdin.take().zip(process.stdout.take()).ok_or("a worker has no pipes")?;
        let mut worker = Self { process, orders, replies: BufReader::new(replies) };
        writeln!(worker.orders, "{}", serde_json::to_string(briefing)?)?;
        Ok(worker)
    }

    fn run(&mut self, index: usize, mut progress: impl FnMut(f64)) -> std::result::Result<Ending, Failure> {
        // If the worker is gone, its replies or their end say why.
        writeln!(self.orders, "{index}").ok();
        for line in (&mut self.replies).lines() {
            match serde_json::from_str(&line?) {
                Ok(Reply::Progress(share)) => progress(share),
                Ok(Reply::Ended { failure }) => return Ok(Ending::Reported(failure)),
                Ok(Reply::Fatal(cause)) => return Err(cause.into()),
                // A graphics driver may print lines of its own.
                Err(_) => {}
            }
        }
        Ok(Ending::Died(format!("its worker process died ({}); was it out of memory?", self.process.wait()?)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
