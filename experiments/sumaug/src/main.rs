//! The `temper-sumaug` program.

fn main() -> std::process::ExitCode {
    temper_lab::main::<temper_sumaug::Sumaug>()
}
