//! What a training table's cells were taken to mean.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{DateOrder, Decimal, Naming, Separator, listed};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Amounts.
    Number,
    /// Labels, in which letter case and spacing do not count.
    Category,
    /// Labels that differ whenever their spelling does.
    Code,
    /// Dates or times, as days since 30 December 1899.
    Date,
}

impl Kind {
    /// Whether the cells are labels, and not amounts.
    pub fn is_categorical(self) -> bool {
        matches!(self, Self::Category | Self::Code)
    }
}

/// What a column is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A model learns from it.
    Feature,
    /// A model predicts it.
    Target,
    /// It tells the rows apart. Predictions repeat it.
    Identifier,
    /// The user left it out. Predictions repeat it.
    Ignored,
    /// It has no cells to use.
    Empty,
}

impl Role {
    pub(super) fn is_carried(self) -> bool {
        matches!(self, Self::Identifier | Self::Ignored)
    }
}

/// How one column is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ColumnSchema {
    /// Its name in the header, or `column N`.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// What it is used for.
    pub role: Role,
    /// Its decimal mark, if the table showed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    /// The order of day and month, if the table showed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Its labels that would otherwise stand for a missing value, such as `NA` among countries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<String>,
    /// Its least and its greatest number, by which it is known in a table without names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// Whether the user or the file's format gave its kind.
    #[serde(skip)]
    pub(crate) declared: bool,
    /// The first row with a bare `NA` that was taken for a label.
    #[serde(skip)]
    pub(crate) doubtful_row: Option<usize>,
}

impl ColumnSchema {
    pub(crate) fn new(name: String, kind: Kind, role: Role) -> Self {
        Self {
            name,
            kind,
            role,
            decimal: None,
            date_order: None,
            words: Vec::new(),
            range: None,
            declared: false,
            doubtful_row: None,
        }
    }
}

/// How a table is read. It is settled on the training table, and kept in the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Schema {
    /// Whether there is a header.
    pub naming: Naming,
    /// What separates the cells, if the table is text.
    pub separator: Option<Separator>,
    /// The sheet, if it is a workbook.
    pub sheet: Option<String>,
    /// What stands for a missing value, if not the usual markers.
    pub missing: Option<Vec<String>>,
    /// The columns, in the training table's order.
    pub columns: Vec<ColumnSchema>,
    /// Whether it stands in for the schema that a model or a run of format 1 does not have.
    #[serde(skip)]
    pub(crate) is_format_1: bool,
}

impl Schema {
    pub(crate) fn of_format_1(naming: Naming, columns: Vec<ColumnSchema>) -> Self {
        Self { naming, separator: None, sheet: None, missing: None, columns, is_format_1: true }
    }

    /// The column that a model predicts.
    pub fn target(&self) -> Option<&ColumnSchema> {
        self.columns.iter().find(|column| column.role == Role::Target)
    }

    /// The texts that stand for a missing category, the empty one too.
    pub fn gap_markers(&self) -> impl Iterator<Item = &str> {
        let usual = super::missing::MARKERS.into_iter().filter(|_| self.missing.is_none());
        usual.chain(self.missing.iter().flatten().map(String::as_str)).chain([""])
    }

    /// The columns that a model needs or predicts.
    fn used(&self) -> impl Iterator<Item = &ColumnSchema> {
        self.columns.iter().filter(|column| matches!(column.role, Role::Feature | Role::Target))
    }
}

impl Display for Schema {
    /// A line of the keys that would give this schema, and a line for each kind of column.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn distinct<T: Display>(values: impl Iterator<Item = T>) -> Option<String> {
            let values = std::collections::BTreeSet::from_iter(values.map(|value| value.to_string()));
            (!values.is_empty()).then(|| Vec::from_iter(values).join(" or "))
        }
        let missing = self.missing.as_ref().map_or("auto".into(), |markers| format!("{markers:?}"));
        let keys = [
            ("header", Some((self.naming == Naming::Header).to_string())),
            ("separator", self.separator.map(|separator| separator.to_string())),
            ("sheet", self.sheet.as_ref().map(|sheet| format!("{sheet:?}"))),
            ("decimal", distinct(self.used().filter_map(|column| column.decimal))),
            ("date_order", distinct(self.used().filter_map(|column| column.date_order))),
            ("missing", Some(missing)),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?)));
        formatter.write_str(&Vec::from_iter(keys).join(", "))?;
        let kinds = [
            (Kind::Number, "number"),
            (Kind::Date, "date"),
            (Kind::Category, "category"),
            (Kind::Code, "code"),
        ];
        for (kind, word) in kinds {
            let names = listed(self.used().filter(|column| column.kind == kind).map(|column| {
                match &*column.words.join(", ") {
                    "" => format!("`{}`", column.name),
                    words => format!("`{}` (where {words} is a word)", column.name),
                }
            }));
            if !names.is_empty() {
                write!(formatter, "\n  {word}: {names}")?;
            }
        }
        Ok(())
    }
}
