//! However a study is split or interrupted, its results are those of a plain run.

use std::process::{Child, Stdio};

use temper_testing::{Sandbox, files, wait_until};

use crate::sandbox;

/// Trials long enough to be interrupted, with a checkpoint after every epoch.
const LONGER: &str =
    "tiny.toml --set train_sizes=30 --set epochs=40 --set record_every=3 --set checkpoint_seconds=0";

fn count(sandbox: &Sandbox, name: &str) -> usize {
    files(&sandbox.path("run")).keys().filter(|path| path.ends_with(name)).count()
}

/// Starts a run, and returns once `checkpoints` trials are under way.
fn start(sandbox: &Sandbox, arguments: &str, checkpoints: usize) -> Child {
    let mut command = sandbox.command(&format!("{arguments} --out run"));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("there are checkpoints", || count(sandbox, "checkpoint") >= checkpoints);
    child
}

#[test]
fn jobs_threads_and_shards_change_nothing() {
    let sandbox = sandbox();
    // Large enough for the kernels to share out their work.
    let study = "tiny.toml --set widths=28 --set batch_size=30";
    sandbox.run(&format!("{study} --threads 1 --out plain"));
    for (flags, out) in [("--jobs 2", "jobs"), ("--threads 3", "threads")] {
        sandbox.run(&format!("{study} {flags} --out {out}"));
        sandbox.assert_same_results(out, "plain");
    }

    let (stdout, _) = sandbox.run(&format!("{study} --shard 2/3 --out shards"));
    assert!(stdout.contains("Only 1 of 4 trials"), "{stdout}");
    // At the same time, and one of them twice.
    std::thread::scope(|scope| {
        for shard in [0, 1, 0] {
            let sandbox = &sandbox;
            scope.spawn(move || sandbox.run(&format!("{study} --shard {shard}/3 --out shards")));
        }
    });
    sandbox.assert_same_results("shards", "plain");

    let before = sandbox.text("shards/results.csv");
    let (_, stderr) = sandbox.run(&format!("{study} --out shards"));
    assert!(stderr.contains("0 to run"), "{stderr}");
    assert_eq!(sandbox.text("shards/results.csv"), before);
}

#[test]
fn a_killed_run_goes_on_from_its_checkpoint() {
    let sandbox = sandbox();
    sandbox.run(&format!("{LONGER} --out plain"));
    let mut child = start(&sandbox, LONGER, 1);
    child.kill().unwrap();
    child.wait().unwrap();

    let left = files(&sandbox.path("run"));
    let (checkpoint, bytes) = left
        .iter()
        .find(|(path, _)| path.ends_with("checkpoint"))
        .expect("the run was killed within a trial");
    let history = checkpoint.with_file_name("history.csv");
    // The first row's timing, which a trial that started afresh would not keep, and half a row.
    let marked = String::from_utf8(left[&history].clone()).unwrap().replacen(",0.0000\n", ",0.1234\n", 1);
    std::fs::write(&history, marked + "6,2,30,0").unwrap();

    std::fs::write(checkpoint, &bytes[..bytes.len() - 1]).unwrap();
    let (_, stderr) = sandbox.finish(&format!("{LONGER} --out run"), false);
    assert!(stderr.contains("checkpoint: damaged"), "{stderr}");

    std::fs::write(checkpoint, bytes).unwrap();
    sandbox.run(&format!("{LONGER} --out run"));
    sandbox.assert_same_results("run", "plain");
    assert!(sandbox.text("run/history.csv").contains(",0.1234\n"));
    assert_eq!(count(&sandbox, "checkpoint"), 0);
}

#[cfg(target_os = "linux")]
mod signals {
    use super::*;

    fn workers_of(parent: &Child) -> Vec<String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", parent.id())).unwrap();
        let children: String = threads
            .map(|thread| std::fs::read_to_string(thread.unwrap().path().join("children")).unwrap())
            .collect();
        children.split_whitespace().map(String::from).collect()
    }

    fn signal(name: &str, target: &str) {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -{name} {target}")])
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn no_worker_outlives_ctrl_c_or_its_parent() {
        // Programs inherit an ignored SIGINT, as under a shell's `&`. SIGTERM then stands in for it.
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let interrupt = if ignored.unwrap() & 2 == 0 { "INT" } else { "TERM" };
        // A terminal sends Ctrl-C to the whole process group, which a negative number stands for.
        for (name, group) in [(interrupt, "-"), ("KILL", "")] {
            let sandbox = sandbox();
            let mut parent = start(&sandbox, &format!("{LONGER} --set epochs=100000 --jobs 2"), 2);
            let workers = workers_of(&parent);
            assert_eq!(workers.len(), 2);
            signal(name, &format!("{group}{}", parent.id()));
            wait_until("the parent has ended", || parent.try_wait().unwrap().is_some());
            let ended = |id: &String| {
                std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "))
            };
            wait_until("the workers have ended", || workers.iter().all(ended));
        }
    }

    #[test]
    fn a_dead_workers_trial_fails_and_resumes_in_the_next_run() {
        let (sandbox, study) = (sandbox(), format!("{LONGER} --jobs 2"));
        sandbox.run(&format!("{LONGER} --out plain"));
        let mut parent = start(&sandbox, &study, 2);
        signal("KILL", &workers_of(&parent)[0]);
        assert!(!parent.wait().unwrap().success());
        assert!(sandbox.text("run/report.html").contains("worker process died"));
        sandbox.run(&format!("{study} --out run"));
        sandbox.assert_same_results("run", "plain");
    }
}
