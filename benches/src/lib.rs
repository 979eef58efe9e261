//! What the side-by-side benchmarks share: their command line and their way of timing, which is the
//! peer scripts' too.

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
}

/// Times the cases that the command line selects.
pub fn main(cases: impl IntoIterator<Item = Case>) -> ExitCode {
    let outcome = run(&Arguments::parse(), cases);
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments, cases: impl IntoIterator<Item = Case>) -> Result<(), Failure> {
    let (device, _) = arguments.backend.open()?;
    let isa = Isa::available()
        .into_iter()
        .find(|isa| arguments.simd.as_ref().is_none_or(|name| name == isa.name()));
    let isa = isa.ok_or("this processor does not have that instruction set")?;
    writeln!(std::io::stdout(), "case,peer,ms")?;
    for (name, set_up) in cases {
        if arguments.prefixes.is_empty() || arguments.prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            let milliseconds = isa.scope(|| median_ms(set_up(&device)?, &device))?;
            writeln!(std::io::stdout(), "{name},temper,{milliseconds:.4}")?;
        }
    }
    Ok(())
}

/// Two runs to warm up, then at least three runs and two seconds.
fn median_ms(mut work: Work, device: &Device) -> Result<f64, Failure> {
    let mut timed = || {
        let started = Instant::now();
        work()?;
        device.sync()?;
        Ok::<_, Failure>(started.elapsed().as_secs_f64())
    };
    timed()?;
    timed()?;
    let (mut times, mut total) = (Vec::new(), 0.0);
    while times.len() < 3 || total < 2.0 {
        let seconds = timed()?;
        times.push(seconds);
        total += seconds;
    }
    times.sort_by(f64::total_cmp);
    Ok(1e3 * times[times.len() / 2])
}
