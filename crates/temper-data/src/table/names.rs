//! Finding columns by their names.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::words::folded;
use super::{Naming, Parsed, TableProblem};

/// A column, as a user names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a column's name or number")]
pub enum ColumnName {
    /// Counted from 1, or backwards from −1.
    Number(i64),
    /// A name. If no column has it and it is a number, that column.
    Name(String),
}

impl Default for ColumnName {
    /// The last column.
    fn default() -> Self {
        Self::Number(-1)
    }
}

impl Display for ColumnName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

/// An index of a table's names.
pub(super) struct Names<'a> {
    names: Vec<&'a str>,
    exact: HashMap<&'a str, Vec<usize>>,
    alike: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Names<'a> {
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names);
        Self { exact: places(names.iter().copied()), names, alike: OnceCell::new() }
    }

    /// The places of the columns called `name`: exactly, or else in another letter case or spacing.
    pub fn places(&self, name: &str) -> &[usize] {
        let alike = || self.alike.get_or_init(|| places(self.names.iter().map(|name| name_key(name))));
        // Temper's own files put an apostrophe before what a spreadsheet would run.
        let marked = || self.exact.get(&*format!("'{name}"));
        self.exact
            .get(name)
            .or_else(|| alike().get(&name_key(name)))
            .or_else(marked)
            .map_or(&[], Vec::as_slice)
    }

    /// The place of the column that the setting `key` names.
    pub fn find(&self, key: &'static str, column: &ColumnName, naming: Naming) -> Parsed<usize> {
        let name = column.to_string();
        let number = name.parse::<i64>().ok();
        let numbered = number.and_then(|number| {
            let place = usize::try_from(number.unsigned_abs()).ok()?.checked_sub(1)?;
            let mut places = 0..self.names.len();
            if number > 0 { places.nth(place) } else { places.nth_back(place) }
        });
        let named = self.places(&name).first().copied();
        let found =
            if matches!(column, ColumnName::Number(_)) { numbered.or(named) } else { named.or(numbered) };
        found.ok_or_else(|| {
            let wanted = folded(&name);
            let likeness = |other: &&&str| (1e6 * strsim::jaro_winkler(&folded(other), &wanted)) as u64;
            let hint = match self.names.iter().max_by_key(likeness) {
                Some(nearest) if naming == Naming::Header && number.is_none() => {
                    format!("the nearest name is `{nearest}`")
                }
                _ => format!("give a number from 1 to {}", self.names.len()),
            };
            match key {
                "target" => TableProblem::UnknownTarget { target: name, hint },
                key => TableProblem::UnknownColumn { key, column: name, hint },
            }
        })
    }
}

fn places<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> HashMap<K, Vec<usize>> {
    let mut places = HashMap::<K, Vec<usize>>::new();
    keys.enumerate().for_each(|(place, key)| places.entry(key).or_default().push(place));
    places
}

/// What two spellings of a name share. A spreadsheet saves the wavelength `900.0` as `900`.
pub(super) fn name_key(name: &str) -> String {
    super::Decimal::parse_either(name).map_or_else(|| folded(name), |number| number.to_string())
}

/// Whether a column of this name is meant to number the rows.
pub(crate) fn is_identifier_name(name: &str) -> bool {
    const WORDS: [&str; 9] = ["id", "index", "idx", "row", "rownames", "no", "nr", "key", "#"];
    let plain = folded(name.trim_end_matches('.'));
    let is_camel_case = ["Id", "ID"].iter().any(|end| {
        name.strip_suffix(end).is_some_and(|start| start.ends_with(|letter: char| letter.is_lowercase()))
    });
    let last_word = plain.rsplit([' ', '.', '-']).next().unwrap_or_default();
    is_camel_case
        || plain == "unnamed: 0"
        || WORDS.contains(&&*plain)
        || ["id", "no", "nr"].contains(&last_word)
}
