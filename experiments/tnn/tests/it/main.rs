//! `temper-tnn` as a user runs it, and with it everything that `temper-lab` promises.

mod backends;
mod errors;
mod resume;
mod study;

use temper_testing::Sandbox;

/// Four trials of a fraction of a second.
const TINY: &str =
    "widths = [6]\nranks = [2, \"full\"]\ntrain_sizes = [20, 30]\nrepeats = 1\nepochs = 2\nbatch_size = 8\n";

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_temper-tnn"), TINY)
}
