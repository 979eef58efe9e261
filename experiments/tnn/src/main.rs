//! The `temper-tnn` program.

fn main() -> std::process::ExitCode {
    temper_lab::main::<temper_tnn::Tnn>()
}
