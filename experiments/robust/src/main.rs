//! The `temper-robust` program.

use temper_lab::Command;
use temper_robust::{AttackStudy, CertifyStudy, RobustStudy};

fn main() -> std::process::ExitCode {
    temper_lab::main_with_commands::<RobustStudy>(&[
        Command::of::<AttackStudy>(),
        Command::of::<CertifyStudy>(),
    ])
}
