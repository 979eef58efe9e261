//! The `temper-fuzzy` program.

fn main() -> std::process::ExitCode {
    temper_lab::main_with_explanations::<temper_fuzzy::FuzzyStudy>()
}
