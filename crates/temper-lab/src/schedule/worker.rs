//! A worker process, and the lines of JSON that it exchanges with its parent.
//!
//! Trials run in processes, not threads, because Burn's random generator is global to a process.
//! The parent sends a [`Briefing`], then one trial number at a time.

use std::io::stdin;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::trial;
use crate::config::Settings;
use crate::study::Study;
use crate::{Backend, Experiment};
use temper_cli::{Error, Result};
use temper_cli::{console, use_threads};

#[derive(Serialize, Deserialize)]
pub(super) struct Briefing {
    pub settings: String,
    pub folder: std::ffi::OsString,
    pub backend: Backend,
    pub threads: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Progress(f64),
    Ended {
        failure: Option<String>,
    },
    /// The worker cannot go on, and no other would do better.
    Fatal(String),
}

fn reply(message: &Reply) {
    console::print(serde_json::to_string(message).expect("a reply is plain data"));
}

/// Runs trials until standard input closes.
pub(crate) fn serve<E: Experiment>() -> Result<()> {
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        stdin().lines().map_while(std::io::Result::ok).for_each(|line| drop(sender.send(line)));
        // The parent is done or dead, even by SIGKILL. A trial can resume after any exit.
        std::process::exit(0);
    });
    if let Err(error) = obey::<E>(orders.iter()) {
        reply(&Reply::Fatal(error.to_string()));
    }
    Ok(())
}

fn obey<E: Experiment>(mut orders: impl Iterator<Item = String>) -> Result<()> {
    let garbled = |cause: serde_json::Error| Error::Workers(cause.into());
    let briefing: Briefing = serde_json::from_str(&orders.next().unwrap_or_default()).map_err(garbled)?;
    use_threads(briefing.threads)?;
    let settings = Settings::<E>::from_toml("the parent's settings", &briefing.settings)?;
    let study = Study::prepare(settings, briefing.backend, Some(briefing.folder.into()))?;
    for order in orders {
        let mut last_told = Instant::now();
        let failure = trial::run(&study, serde_json::from_str(&order).map_err(garbled)?, &mut |share| {
            if last_told.elapsed() > Duration::from_millis(200) {
                last_told = Instant::now();
                reply(&Reply::Progress(share));
            }
        })?;
        reply(&Reply::Ended { failure });
    }
    Ok(())
}
