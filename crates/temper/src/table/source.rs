//! The keys that say what a user's table is.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Dataset, Options, Result, TargetColumn, Task};

/// The values of the key `task`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskName {
    /// What the target column suggests.
    #[default]
    Auto,
    /// Predict a number.
    Regression,
    /// Predict a label.
    Classification,
}

impl From<TaskName> for Option<Task> {
    fn from(name: TaskName) -> Self {
        match name {
            TaskName::Auto => None,
            TaskName::Regression => Some(Task::Regression),
            TaskName::Classification => Some(Task::Classification),
        }
    }
}

/// How a training table is written, and what is to be learnt of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableSource {
    /// The column to predict.
    pub target: TargetColumn,
    /// What kind of answer is wanted.
    pub task: TaskName,
    /// What is not to be guessed.
    #[serde(flatten)]
    pub options: Options,
}

impl TableSource {
    /// Reads the table at `path`.
    ///
    /// # Errors
    /// As [`Dataset::read`].
    pub fn read(&self, path: &Path) -> Result<Dataset> {
        Ok(Dataset::read(path, &self.options, &self.target, self.task.into())?)
    }
}
