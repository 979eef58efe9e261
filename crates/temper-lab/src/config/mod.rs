//! Resolving the settings: the defaults, then a config file, then the command line.

mod values;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Table, Value};
pub use values::{CountOr, Fraction, Invalid, Word};

use crate::Experiment;
use crate::cli::Arguments;
use crate::error::{AtPath, Error, Result};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The keys that every experiment has.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub(crate) struct Common {
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<PathBuf>,
    pub checkpoint_seconds: u64,
}

/// All settings of a run.
pub(crate) struct Settings<E: Experiment> {
    pub common: Common,
    pub config: E::Config,
    /// Where each key that is not a default was set.
    origins: HashMap<String, String>,
}

impl<E: Experiment> Settings<E> {
    pub fn from_arguments(arguments: &Arguments) -> Result<Self> {
        let mut layers = Layers::defaults::<E>();
        if let Some(config) = &arguments.config {
            layers.add_file(&config.display().to_string(), &config_text::<E>(config)?)?;
        }
        for assignment in &arguments.set {
            layers.add_assignment(assignment)?;
        }
        let mut settings: Self = layers.resolve()?;
        let common = &mut settings.common;
        common.seed = arguments.seed.map_or(common.seed, i64::cast_unsigned);
        if let Some(data) = arguments.data.as_ref().or(common.data.as_ref()) {
            // The run folder's config must work from any folder, and TOML holds only Unicode.
            let absolute = std::path::absolute(data).at(data)?;
            absolute.to_str().ok_or("the path is not valid Unicode").at(data)?;
            common.data = Some(absolute);
        }
        Ok(settings)
    }

    /// Settings as [`to_toml`](Self::to_toml) wrote them. A key added since then has its default.
    pub fn from_toml(name: &str, text: &str) -> Result<Self> {
        let mut layers = Layers::defaults::<E>();
        layers.add_file(name, text)?;
        layers.resolve()
    }

    pub fn to_toml(&self) -> String {
        let mut all = table_of(&self.config);
        all.extend(table_of(&self.common));
        all.to_string()
    }

    /// The settings that the results depend on.
    pub fn identity(&self) -> Table {
        let mut table = table_of(&self.config);
        table.insert("seed".into(), Value::Integer(self.common.seed.cast_signed()));
        table
    }

    /// Adds to `invalid` the place where its key was set.
    pub fn locate(&self, invalid: &Invalid) -> Error {
        config_error(&self.origins, invalid.key, invalid)
    }
}

fn config_error(origins: &HashMap<String, String>, key: &str, problem: impl ToString) -> Error {
    let origin = origins.get(key).map_or("the default settings", String::as_str).to_owned();
    Error::Config { origin, problem: problem.to_string() }
}

fn table_of(settings: &impl Serialize) -> Table {
    Table::try_from(settings).expect("settings are a table of TOML values")
}

fn config_text<E: Experiment>(config: &Path) -> Result<String> {
    if config.is_dir() || !config.exists() {
        let name = config.to_string_lossy();
        let published =
            E::CONFIGS.iter().find(|(known, _)| name.strip_suffix(".toml").unwrap_or(&name) == *known);
        let names: Vec<_> = E::CONFIGS.iter().map(|(name, _)| *name).collect();
        let missing =
            || format!("no such config file, nor one of the published configs ({})", names.join(", "));
        return published.map(|(_, text)| (*text).to_owned()).ok_or_else(missing).at(config);
    }
    if config.metadata().at(config)?.len() > MAX_CONFIG_BYTES {
        return Err("too large for a config file, which may have 1 MiB; data goes behind --data").at(config);
    }
    std::fs::read_to_string(config).at(config)
}

/// Values that override one another, each with its origin.
struct Layers {
    values: Table,
    origins: HashMap<String, String>,
}

impl Layers {
    const COMMON_KEYS: [&str; 3] = ["seed", "data", "checkpoint_seconds"];

    fn defaults<E: Experiment>() -> Self {
        let mut values = table_of(&E::Config::default());
        values.extend(table_of(&Common { seed: 0, data: None, checkpoint_seconds: 30 }));
        Self { values, origins: HashMap::new() }
    }

    fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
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

    fn add_assignment(&mut self, assignment: &str) -> Result<()> {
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

    fn set(&mut self, origin: String, key: &str, value: Value) -> Result<()> {
        let known = || self.values.keys().map(String::as_str).chain(Self::COMMON_KEYS);
        if !known().any(|known| known == key) {
            let likeness = |known: &&str| (1e6 * strsim::jaro_winkler(known, &key.to_lowercase())) as u64;
            let nearest = known().max_by_key(likeness).unwrap_or_default();
            return Err(Error::Config {
                origin,
                problem: format!("unknown key `{key}`; the nearest is `{nearest}`"),
            });
        }
        let one_for_a_list = self.values.get(key).is_some_and(Value::is_array) && !value.is_array();
        self.values.insert(key.to_owned(), if one_for_a_list { vec![value].into() } else { value });
        self.origins.insert(key.to_owned(), origin);
        Ok(())
    }

    fn resolve<E: Experiment>(self) -> Result<Settings<E>> {
        let (common, config) =
            self.values.clone().into_iter().partition(|(key, _)| Self::COMMON_KEYS.contains(&key.as_str()));
        Ok(Settings { common: self.typed(common)?, config: self.typed(config)?, origins: self.origins })
    }

    fn typed<T: DeserializeOwned>(&self, table: Table) -> Result<T> {
        serde_path_to_error::deserialize(table).map_err(|error| {
            let key = error.path().iter().next().map(ToString::to_string).unwrap_or_default();
            config_error(&self.origins, &key, format_args!("`{key}`: {}", error.inner().message()))
        })
    }
}
