//! The `temper-star` program.

fn main() -> std::process::ExitCode {
    temper_lab::main_with_tool::<temper_star::StarStudy>()
}
