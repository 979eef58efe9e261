//! The `temper-sumaug` program.

fn main() -> std::process::ExitCode {
    temper_lab::main_with_tool::<temper_sumaug::Sumaug>()
}
