//! What can go wrong.

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a graph could not be read or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is unreadable, no ONNX model, or has no single input.
    #[error("{0}")]
    File(String),
    /// The output depends on these operators, which are not implemented.
    #[error("it needs operators that are not supported: {}", .0.join(", "))]
    Unsupported(Vec<String>),
    /// One node is malformed, too large, or uses an option that is not implemented.
    #[error("its {operator} node `{name}` cannot be used: {problem}")]
    Node {
        /// Its operator.
        operator: String,
        /// Its name, or else its output's.
        name: String,
        /// What is wrong.
        problem: String,
    },
    /// An input does not have the shape that the graph takes.
    #[error("{0}")]
    Shape(String),
}

/// What is wrong with a node, before it is known which one.
pub(crate) type Checked<T> = std::result::Result<T, String>;

pub(crate) fn ensure(holds: bool, problem: impl std::fmt::Display) -> Checked<()> {
    if holds { Ok(()) } else { Err(problem.to_string()) }
}
