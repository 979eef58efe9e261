//! The `temper-fuzzy` program.

fn main() -> std::process::ExitCode {
    temper_lab::main::<temper_fuzzy::FuzzyStudy>()
}
