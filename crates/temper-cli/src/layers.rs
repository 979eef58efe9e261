//! Values that override one another, each with the place where it was set.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde::de::DeserializeOwned;
use temper::settings::Invalid;
use toml::{Spanned, Table, Value};

use crate::{Error, Failure, Result};

/// A struct of settings as its keys and their values.
///
/// # Panics
/// If it is no table of TOML values.
pub fn table_of(settings: &impl Serialize) -> Table {
    Table::try_from(settings).expect("settings are a table of TOML values")
}

/// One line for each key, so that a key that is added at the end belongs to no `[section]`.
pub fn lines_of(table: &Table) -> String {
    table.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

/// The defaults, and over them what files and flags have set.
#[derive(Clone)]
pub struct Layers {
    defaults: Table,
    values: Table,
    /// Keys that may be set although they have no default.
    other_keys: &'static [&'static str],
    origins: HashMap<String, String>,
}

impl Layers {
    /// Starts from `defaults`. `other_keys` may be set too.
    pub fn new(defaults: &impl Serialize, other_keys: &'static [&'static str]) -> Self {
        Self { defaults: table_of(defaults), values: table_of(defaults), other_keys, origins: HashMap::new() }
    }

    /// Sets the keys in the TOML `text` of the file `name`.
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
        let origin = |offset: usize| {
            format!("{name}, line {}", 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
        };
        let entries: BTreeMap<Spanned<String>, Value> =
            toml::from_str(text).map_err(|error| Error::Config {
                origin: origin(error.span().map_or(0, |span| span.start)),
                problem: format!("not valid TOML: {}", error.message()),
            })?;
        entries
            .into_iter()
            .try_for_each(|(key, value)| self.set(origin(key.span().start), key.get_ref(), value))
    }

    /// Gives the keys that are not set the values in `defaults`.
    pub fn with_defaults(mut self, defaults: Table) -> Self {
        self.values.extend(defaults.into_iter().filter(|(key, _)| !self.origins.contains_key(key)));
        self
    }

    /// Sets the key of `--set KEY=VALUE`.
    pub fn add_assignment(&mut self, assignment: &str) -> Result<()> {
        let origin = format!("--set {assignment}");
        let refuse = |problem: String| Error::Config { origin: origin.clone(), problem };
        let (key, text) = assignment.split_once('=').ok_or_else(|| refuse("write KEY=VALUE".into()))?;
        let value = match text.trim().parse::<Value>() {
            Ok(value) => value,
            Err(error) if text.trim().starts_with(['[', '{', '"', '\'']) => {
                return Err(refuse(format!(
                    "not a TOML value ({}); words in a list need quotes",
                    error.message()
                )));
            }
            Err(_) => text.trim().into(),
        };
        self.set(origin.clone(), key.trim(), value)
    }

    /// Sets one key. `origin` says where, for errors.
    pub fn set(&mut self, origin: String, key: &str, value: Value) -> Result<()> {
        // `types.zip` is one entry of `types`.
        if let Some((outer, inner)) = key.split_once('.')
            && let Some(Value::Table(entries)) = self.values.get_mut(outer)
        {
            entries.insert(inner.trim_matches('"').to_owned(), value);
            self.origins.insert(outer.to_owned(), origin);
            return Ok(());
        }
        let known = || self.values.keys().map(String::as_str).chain(self.other_keys.iter().copied());
        if !known().any(|known| known == key) {
            let likeness = |known: &&str| (1e6 * strsim::jaro_winkler(known, &key.to_lowercase())) as u64;
            let nearest = known().max_by_key(likeness).unwrap_or_default();
            return Err(Error::Config {
                origin,
                problem: format!("unknown key `{key}`; the nearest is `{nearest}`"),
            });
        }
        let one_for_a_list = self.defaults.get(key).is_some_and(Value::is_array) && !value.is_array();
        self.values.insert(key.to_owned(), if one_for_a_list { vec![value].into() } else { value });
        self.origins.insert(key.to_owned(), origin);
        Ok(())
    }

    /// The value that `key` has by default.
    pub fn default_of(&self, key: &str) -> Option<&Value> {
        self.defaults.get(key)
    }

    /// Whether a file or a flag has set `key`, though it be to its default.
    pub fn is_set(&self, key: &str) -> bool {
        self.origins.contains_key(key)
    }

    /// The values whose keys are `wanted`, as a `T`.
    pub fn typed<T: DeserializeOwned>(&self, wanted: impl Fn(&str) -> bool) -> Result<T> {
        let mut table: Table = self.values.clone().into_iter().filter(|(key, _)| wanted(key)).collect();
        loop {
            let error = match serde_path_to_error::deserialize(table.clone()) {
                Ok(settings) => return Ok(settings),
                Err(error) => error,
            };
            // The path is lost in a group of keys that is flattened into another.
            let fails_alone = |key: &&String| {
                let mut alone: Table =
                    self.defaults.clone().into_iter().filter(|(key, _)| wanted(key)).collect();
                alone.insert((*key).clone(), table[*key].clone());
                alone.try_into::<T>().is_err()
            };
            let key = error.path().iter().next().map(ToString::to_string);
            let key = key.or_else(|| table.keys().find(fails_alone).cloned()).unwrap_or_default();
            match table.get_mut(&key) {
                // The names of choices are in lower case, and people write "Adam" and "MNIST".
                Some(Value::String(word)) if *word != word.to_lowercase() => *word = word.to_lowercase(),
                _ => return Err(self.error(&key, format_args!("`{key}`: {}", error.inner().message()))),
            }
        }
    }

    /// Adds to an [`Invalid`] the place where its key was set. Any other failure is the data's.
    pub fn locate(&self, failure: Failure) -> Error {
        match (failure.downcast_ref::<Invalid>(), failure.downcast_ref::<temper::Error>()) {
            (Some(invalid), _) | (_, Some(temper::Error::Setting(invalid))) => {
                self.error(invalid.key, invalid)
            }
            _ => Error::Data(failure),
        }
    }

    fn error(&self, key: &str, problem: impl ToString) -> Error {
        let origin = self.origins.get(key).map_or("the default settings", String::as_str).to_owned();
        Error::Config { origin, problem: problem.to_string() }
    }
}
