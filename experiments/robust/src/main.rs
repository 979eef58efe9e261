//! The `temper-robust` program.

fn main() -> std::process::ExitCode {
    temper_lab::main_with_command::<temper_robust::RobustStudy, temper_robust::AttackStudy>()
}
