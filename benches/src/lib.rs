//! What the side-by-side benchmarks share: their command line and their way of timing, which is the
//! peer scripts' too.

pub mod agreement;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use burn::tensor::Device;
use clap::Parser;
use temper_kernels::simd::Isa;
use temper_lab::{Backend, Failure};

/// Something to time. It has done its work when it returns.
pub type Work = Box<dyn FnMut() -> Result<(), Failure>>;

/// A named benchmark, which sets up its work on a device.
pub type Case = (String, Box<dyn Fn(&Device) -> Result<Work, Failure>>);

/// Prints `case,peer,ms`, with the median time of each case
#[derive(Parser)]
struct Arguments {
    /// Run only the cases whose names start with one of these
    #[arg(value_name = "CASE_PREFIX")]
    prefixes: Vec<String>,
    /// flex, ndarray, wgpu or wgpu:N
    #[arg(long, default_value_t)]
    backend: Backend,
    /// Limit the kernels to avx2 or baseline instructions
    #[arg(long)]
    simd: Option<String>,
    /// Threads for the CPU backends [default: the cores]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    threads: usize,
    /// The least time to spend on a case, after two runs to warm up
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Take the prefixes as whole names
    #[arg(long)]
    exact: bool,
    /// Print `case,difference`: how far the backend's results are from flex's
    #[arg(long)]
    check: bool,
    /// Print only the names of the cases
    #[arg(long)]
    list: bool,
    /// Print only the name of the device
    #[arg(long)]
    describe: bool,
}

impl Arguments {
    fn selects(&self, name: &str) -> bool {
        let fits = |prefix: &String| if self.exact { name == prefix } else { name.starts_with(prefix) };
        self.prefixes.is_empty() || self.prefixes.iter().any(fits)
    }
}

/// Times the cases that the command line selects.
pub fn main(cases: impl IntoIterator<Item = Case>) -> ExitCode {
    let outcome = run(&Arguments::parse(), cases);
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments, cases: impl IntoIterator<Item = Case>) -> Result<(), Failure> {
    let mut out = std::io::stdout();
    let cases = cases.into_iter().filter(|(name, _)| arguments.selects(name));
    let checks = agreement::CASES.into_iter().filter(|(name, _)| arguments.selects(name));
    if arguments.list {
        let names: Vec<String> = if arguments.check {
            checks.map(|(name, _)| name.to_owned()).collect()
        } else {
            cases.map(|(name, _)| name).collect()
        };
        return Ok(writeln!(out, "{}", names.join("\n"))?);
    }
    rayon::ThreadPoolBuilder::new().num_threads(arguments.threads).build_global()?;
    let (device, description) = arguments.backend.open()?;
    if arguments.describe {
        return Ok(writeln!(out, "{description}")?);
    }
    if arguments.check {
        let (reference, _) = Backend::Flex.open()?;
        writeln!(out, "case,difference")?;
        for (name, results) in checks {
            writeln!(out, "{name},{:e}", agreement::difference(results, &device, &reference)?)?;
        }
        return Ok(());
    }
    let isa = Isa::available()
        .into_iter()
        .find(|isa| arguments.simd.as_ref().is_none_or(|name| name == isa.name()));
    let isa = isa.ok_or("this processor does not have that instruction set")?;
    writeln!(out, "case,peer,ms")?;
    for (name, set_up) in cases {
        let milliseconds = isa.scope(|| median_ms(set_up(&device)?, &device, arguments.seconds))?;
        writeln!(out, "{name},temper,{milliseconds:.4}")?;
    }
    Ok(())
}

/// Two runs to warm up, then at least three runs and `least_seconds`.
fn median_ms(mut work: Work, device: &Device, least_seconds: f64) -> Result<f64, Failure> {
    let mut timed = || {
        let started = Instant::now();
        work()?;
        device.sync()?;
        Ok::<_, Failure>(started.elapsed().as_secs_f64())
    };
    timed()?;
    timed()?;
    let (mut times, mut total) = (Vec::new(), 0.0);
    while times.len() < 3 || total < least_seconds {
        let seconds = timed()?;
        times.push(seconds);
        total += seconds;
    }
    times.sort_by(f64::total_cmp);
    Ok(1e3 * times[times.len() / 2])
}
