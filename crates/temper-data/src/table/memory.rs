//! Tables from values in memory.

use super::written::{Block, Origin, Written, WrittenColumn};
use super::{Naming, Options, Parsed, Table, TableProblem, check_size, guess};
use crate::Result;

/// One column's values. NaN and empty text are missing. Text is understood as a file's quoted cells are, so
/// it may hold labels, numbers or dates. Make them with `into` from a `Vec`, or by collecting.
#[derive(Clone, Debug)]
pub struct Values(WrittenColumn);

macro_rules! values_of {
    ($($kind:ty => $cell:expr,)*) => {$(
        impl<'a> FromIterator<$kind> for Values {
            fn from_iter<I: IntoIterator<Item = $kind>>(values: I) -> Self {
                let cell: for<'v> fn(&'v $kind) -> Written<'v> = $cell;
                let mut column = WrittenColumn::default();
                values.into_iter().for_each(|value| column.push(cell(&value)));
                Self(column)
            }
        }
    )*};
}

values_of! {
    f64 => |number| Written::number(*number),
    f32 => |number| Written::number((*number).into()),
    i32 => |number| Written::number((*number).into()),
    u32 => |number| Written::number((*number).into()),
    bool => |truth| Written::Quoted(if *truth { "true" } else { "false" }),
    String => |text| Written::quoted(text),
    &'a str => |text| Written::quoted(text),
}

impl<T> From<Vec<T>> for Values
where
    Self: FromIterator<T>,
{
    fn from(values: Vec<T>) -> Self {
        values.into_iter().collect()
    }
}

impl Table {
    /// A table of named columns.
    ///
    /// # Errors
    /// If there is no row, the columns differ in length, or their text is ambiguous.
    pub fn from_columns(columns: impl IntoIterator<Item = (impl Into<String>, Values)>) -> Result<Self> {
        Self::from_columns_with(columns, &Options::default())
    }

    /// As [`from_columns`](Self::from_columns), and guesses only what `options` leave open.
    pub fn from_columns_with(
        columns: impl IntoIterator<Item = (impl Into<String>, Values)>,
        options: &Options,
    ) -> Result<Self> {
        let named = columns.into_iter().map(|(name, Values(mut column))| {
            column.name = name.into();
            column
        });
        Self::located(
            block_of(named.collect()).and_then(|block| guess::table_of(block, options, None)),
            "the table".as_ref(),
        )
    }
}

fn block_of(columns: Vec<WrittenColumn>) -> Parsed<Block> {
    let rows = columns.first().map_or(0, WrittenColumn::len);
    check_size(rows, columns.len())?;
    if let Some(other) = columns.iter().find(|column| column.len() != rows) {
        let problem =
            format!("`{}` has {rows} values, but `{}` has {}", columns[0].name, other.name, other.len());
        return Err(TableProblem::Unusable(problem));
    }
    if rows == 0 {
        return Err(TableProblem::Empty);
    }
    Ok(Block { origin: Origin::new(Naming::Header), columns, lines: (1..=rows as u32).collect() })
}
