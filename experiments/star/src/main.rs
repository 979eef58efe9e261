//! The `temper-star` program.

fn main() -> std::process::ExitCode {
    temper_lab::main::<temper_star::StarStudy>()
}
