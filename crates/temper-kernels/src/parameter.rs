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

    /// That error, unless `holds`.
    pub fn unless(
        holds: bool,
        name: &'static str,
        found: impl ToString,
        need: impl ToString,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::new(name, found, need)) }
    }
}
