//! What a user may say about a table, in place of the reader's guesses.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{ColumnName, DateOrder, Decimal, Kind};

/// Overrides of the reader's guesses. As settings, the fields are keys, and `None` is `"auto"`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Whether there is a header, or on which line.
    #[serde(with = "or_auto")]
    pub header: Option<Header>,
    /// What stands between the cells of text.
    #[serde(with = "or_auto")]
    pub separator: Option<Separator>,
    /// The mark before the decimals.
    #[serde(with = "or_auto")]
    pub decimal: Option<Decimal>,
    /// Whether 03/04/2024 is in April or in March.
    #[serde(with = "or_auto")]
    pub date_order: Option<DateOrder>,
    /// A workbook's sheet, by name or by number from 1.
    #[serde(with = "or_auto")]
    pub sheet: Option<String>,
    /// The words and numbers that stand for a missing value. An empty cell always does.
    #[serde(with = "list_or_auto")]
    pub missing: Option<Vec<String>>,
    /// Columns that are no features.
    pub ignore: Vec<ColumnName>,
    /// Columns' kinds, by name or number. A column that is listed here is never taken for an identifier.
    pub types: BTreeMap<String, Kind>,
}

/// Where a table's header is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// There is none: `false`.
    Absent,
    /// There is one, below any titles: `true`.
    Present,
    /// It is on this line, from 1, and the lines above it are skipped.
    Line(u32),
}

impl FromStr for Header {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_lowercase() {
            "false" | "no" | "none" => Ok(Self::Absent),
            "true" | "yes" => Ok(Self::Present),
            line => match line.parse() {
                Ok(line @ 1..) => Ok(Self::Line(line)),
                _ => Err("true, false or the header's line, from 1"),
            },
        }
    }
}

impl Display for Header {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => formatter.write_str("false"),
            Self::Present => formatter.write_str("true"),
            Self::Line(line) => line.fmt(formatter),
        }
    }
}

/// What stands between the cells of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Separator {
    /// One ASCII character.
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
    /// Nothing: each line is one cell.
    None,
}

impl Separator {
    /// `,`
    pub const COMMA: Self = Self::Byte(b',');
    /// `;`
    pub const SEMICOLON: Self = Self::Byte(b';');
    /// A tab.
    pub const TAB: Self = Self::Byte(b'\t');
    /// `|`
    pub const BAR: Self = Self::Byte(b'|');

    const NAMES: [(&str, Self); 9] = [
        ("comma", Self::COMMA),
        ("semicolon", Self::SEMICOLON),
        ("tab", Self::TAB),
        ("bar", Self::BAR),
        ("blanks", Self::Blanks),
        ("none", Self::None),
        ("space", Self::Blanks),
        (" ", Self::Blanks),
        ("\\t", Self::TAB),
    ];
}

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)), text.as_bytes()) {
            (Some((_, separator)), _) => Ok(*separator),
            (None, &[byte]) if !b"\"\r\n".contains(&byte) => Ok(Self::Byte(byte)),
            _ => Err("comma, semicolon, tab, bar, blanks, none or one ASCII character"),
        }
    }
}

impl Display for Separator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::NAMES.iter().find(|(_, separator)| separator == self), self) {
            (None, Self::Byte(byte)) => char::from(*byte).fmt(formatter),
            (named, _) => formatter.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}

const AUTO: &str = "auto";

/// A setting's value, which a command line may have typed as a number or a truth value.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a word or a number")]
enum Scalar {
    Text(String),
    Truth(bool),
    Number(f64),
}

impl Scalar {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Truth(truth) => truth.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

mod or_auto {
    use serde::{Deserializer, Serializer, de};

    use super::{AUTO, Deserialize, Display, FromStr, Scalar};

    pub fn serialize<S: Serializer>(value: &Option<impl Display>, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(value) => serializer.collect_str(value),
            None => serializer.serialize_str(AUTO),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
        deserializer: D,
    ) -> Result<Option<T>, D::Error> {
        let text = Scalar::deserialize(deserializer)?.into_text();
        let value = (!text.eq_ignore_ascii_case(AUTO)).then(|| text.parse()).transpose();
        value.map_err(|expected| de::Error::custom(format_args!("expected auto, {expected}")))
    }
}

mod list_or_auto {
    use serde::{Deserializer, Serializer};

    use super::{AUTO, Deserialize, Scalar};

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "auto, or a list of words and numbers")]
    enum Given {
        One(Scalar),
        Many(Vec<Scalar>),
    }

    pub fn serialize<S: Serializer>(list: &Option<Vec<String>>, serializer: S) -> Result<S::Ok, S::Error> {
        match list {
            Some(list) => serializer.collect_seq(list),
            None => serializer.serialize_str(AUTO),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
        Ok(match Given::deserialize(deserializer)? {
            Given::One(Scalar::Text(text)) if text.eq_ignore_ascii_case(AUTO) => None,
            Given::One(one) => Some(vec![one.into_text()]),
            Given::Many(many) => Some(many.into_iter().map(Scalar::into_text).collect()),
        })
    }
}
