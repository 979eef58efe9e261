//! The error that every library gives for a setting out of range.

/// A setting is outside its range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} is {found}, but must be {need}")]
pub struct Parameter {
    /// The setting.
    pub name: &'static str,
    /// Its value.
    pub found: String,
    /// Its range.
    pub need: String,
}

impl Parameter {
    /// The setting `name` is `found`, but must be `need`.
    pub fn new(name: &'static str, found: impl ToString, need: impl ToString) -> Self {
        Self { name, found: found.to_string(), need: need.to_string() }
    }
}

/// The error that the setting `name` is `found` but must be `need`, unless `holds`.
pub fn require(
    holds: bool,
    name: &'static str,
    found: impl ToString,
    need: impl ToString,
) -> Result<(), Parameter> {
    if holds { Ok(()) } else { Err(Parameter::new(name, found, need)) }
}

/// [`require`] for a setting that must be finite and above 0.
pub fn require_positive<T: Copy + Into<f64> + ToString>(
    name: &'static str,
    found: T,
) -> Result<(), Parameter> {
    let value: f64 = found.into();
    require(value.is_finite() && value > 0.0, name, found, "finite and above 0")
}
