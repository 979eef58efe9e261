//! Resolving the settings: the defaults, then a config file, then the command line.

use std::path::{Path, PathBuf};

use serde::Serialize;
use temper_cli::layers::{Layers, lines_of, table_of};
use temper_cli::{AtPath, Error, Result};
use toml::{Table, Value};

use crate::cli::Arguments;
use crate::{Backend, Experiment};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The keys that every experiment has.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub(crate) struct Common {
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<PathBuf>,
    pub checkpoint_seconds: u64,
    pub save_models: bool,
}

impl Common {
    const KEYS: [&str; 4] = ["seed", "data", "checkpoint_seconds", "save_models"];
    const DEFAULT: Self = Self { seed: 0, data: None, checkpoint_seconds: 30, save_models: false };
}

/// All settings of a run.
pub(crate) struct Settings<E: Experiment> {
    pub common: Common,
    pub config: E::Config,
    layers: Layers,
}

impl<E: Experiment> Settings<E> {
    fn defaults() -> Layers {
        let mut values = table_of(&E::Config::default());
        values.extend(table_of(&Common::DEFAULT));
        Layers::new(&values, &Common::KEYS)
    }

    fn resolve(layers: Layers) -> Result<Self> {
        let is_common = |key: &str| Common::KEYS.contains(&key);
        let common = layers.typed(is_common)?;
        let config = layers.typed(|key| !is_common(key))?;
        Ok(Self { common, config, layers })
    }

    pub fn from_arguments(arguments: &Arguments) -> Result<Self> {
        let mut layers = Self::defaults();
        if let Some(config) = &arguments.config {
            layers.add_file(&config.display().to_string(), &config_text::<E>(config)?)?;
        }
        for assignment in &arguments.set {
            layers.add_assignment(assignment)?;
        }
        if let Some(model) = &arguments.model {
            layers.set("--model".into(), "model", absolute(model)?.into())?;
        }
        let mut settings = Self::resolve(layers)?;
        let common = &mut settings.common;
        common.seed = arguments.seed.map_or(common.seed, i64::cast_unsigned);
        if let Some(data) = arguments.data.as_ref().or(common.data.as_ref()) {
            common.data = Some(absolute(data)?.into());
        }
        Ok(settings)
    }

    /// Settings as [`to_toml`](Self::to_toml) wrote them. A key added since then has its default.
    pub fn from_toml(name: &str, text: &str) -> Result<Self> {
        let mut layers = Self::defaults();
        layers.add_file(name, text)?;
        Self::resolve(layers)
    }

    /// What the same command meant when run folders had format 1.
    pub fn in_format_1(&self) -> Result<Self> {
        let defaults = E::FORMAT_1_DEFAULTS.parse().expect("an experiment's defaults are TOML");
        Ok(Self {
            common: self.common.clone(),
            ..Self::resolve(self.layers.clone().with_defaults(defaults))?
        })
    }

    pub fn to_toml(&self) -> String {
        let mut all = table_of(&self.config);
        all.extend(table_of(&self.common));
        lines_of(&all)
    }

    /// The command for a POSIX shell that has these settings.
    pub fn command(&self, backend: Backend) -> String {
        let mut words = Vec::from_iter([format!("temper-{}", E::NAME.split('-').next().unwrap_or(E::NAME))]);
        words.extend(E::COMMAND.map(String::from));
        let all = table_of(&self.config).into_iter().chain(table_of(&self.common));
        for (key, value) in all.filter(|(key, value)| self.layers.default_of(key) != Some(value)) {
            words.extend(match (key.as_str(), value) {
                ("data" | "model", Value::String(path)) => [format!("--{key}"), path],
                (_, value) => ["--set".into(), format!("{key}={value}")],
            });
        }
        if backend != Backend::Flex {
            words.extend(["--backend".into(), backend.to_string()]);
        }
        // No path or setting that was read from a command line or from TOML has the byte that quoting refuses.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// The settings that the results depend on.
    pub fn identity(&self) -> Table {
        let mut table = table_of(&self.config);
        table.retain(|key, _| !E::JUDGING_KEYS.contains(&key));
        table.insert("seed".into(), Value::Integer(self.common.seed.cast_signed()));
        table.insert("save_models".into(), self.common.save_models.into());
        table
    }

    /// Adds to an [`Invalid`] the place where its key was set.
    pub fn locate(&self, failure: impl Into<crate::Failure>) -> Error {
        self.layers.locate(failure.into())
    }
}

/// The run folder's config must work from any folder, and TOML holds only Unicode.
fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)
        .at(path)?
        .to_str()
        .ok_or("the path is not valid Unicode")
        .at(path)?
        .to_owned())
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
