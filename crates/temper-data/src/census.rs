//! What a user is told of labelled images.

use std::fmt;
use std::path::PathBuf;

use crate::photos::Levels;

/// It is shown as a phrase.
pub(crate) struct Census {
    pub train: usize,
    pub test: usize,
    /// `[height, width]`, once the images have one size.
    pub size: Option<[usize; 2]>,
    pub classes: usize,
    pub levels: Option<Levels>,
}

impl fmt::Display for Census {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} training images", self.train)?;
        if self.test > 0 {
            write!(formatter, " and {} test images", self.test)?;
        }
        if let Some([height, width]) = self.size {
            write!(formatter, " of {height} × {width}")?;
        }
        write!(formatter, " in {} classes", self.classes)?;
        if let Some(Levels { black, white }) = self.levels {
            write!(formatter, ", with the values {} to {} as black to white", black as f32, white as f32)?;
        }
        Ok(())
    }
}

/// A clause on the `skipped` files, if there are any.
pub(crate) fn passed_over(skipped: &[PathBuf]) -> String {
    let clause =
        |first: &PathBuf| format!("; {} other files passed over, such as {}", skipped.len(), first.display());
    skipped.first().map(clause).unwrap_or_default()
}
