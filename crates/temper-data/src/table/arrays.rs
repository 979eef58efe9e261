//! MATLAB and NumPy files: one matrix, or features `X` beside targets `Y`.

use std::io::Read;

use matfile::{MatFile, NumericData};
use npyz::{DType, NpyFile, Order, TypeChar};

use super::number::Decimal;
use super::{Column, Naming, Parsed, Table, TableProblem, check_size};

const FEATURE_NAMES: [&str; 3] = ["x", "data", "features"];
const TARGET_NAMES: [&str; 5] = ["y", "target", "targets", "label", "labels"];

/// A named array, as the columns of a matrix.
pub(super) struct Array {
    name: String,
    rows: usize,
    columns: Vec<Column>,
}

impl Array {
    /// `values` come row by row, or with `by_column` column by column. A single row is turned upright
    /// if it holds targets.
    fn new<T>(
        name: &str,
        shape: &[usize],
        by_column: bool,
        values: impl Iterator<Item = std::io::Result<T>>,
        push: impl Fn(&mut Column, T),
    ) -> Parsed<Self> {
        let name = name.to_lowercase();
        let (rows, width) = match *shape {
            [1, len] if TARGET_NAMES.contains(&&*name) => (len, 1),
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            _ => {
                return Err(TableProblem::Unusable(format!(
                    "its array has shape {shape:?}, but a table has rows and columns"
                )));
            }
        };
        check_size(rows, width)?;
        let mut columns = Vec::from_iter((0..width).map(|index| Column::new("", index)));
        for (index, value) in values.take(rows * width).enumerate() {
            push(&mut columns[if by_column { index / rows } else { index % width }], value?);
        }
        if columns.last().is_none_or(|column| column.numbers().len() < rows) {
            return Err(TableProblem::Empty);
        }
        Ok(Self { name, rows, columns })
    }

    /// Reads a `.npy` file.
    pub fn from_npy(name: &str, source: impl Read) -> Parsed<Self> {
        let file = NpyFile::new(source).map_err(TableProblem::damaged("NumPy file"))?;
        let shape = Vec::from_iter(file.shape().iter().map(|len| *len as usize));
        let (by_column, dtype) = (file.order() == Order::Fortran, file.dtype());
        macro_rules! read {
            ($kind:ty, $push:expr) => {
                Self::new(
                    name,
                    &shape,
                    by_column,
                    file.data::<$kind>().map_err(TableProblem::damaged("NumPy file"))?,
                    $push,
                )
            };
            ($kind:ty) => {
                read!($kind, |column, value| column.push_number(value as f64))
            };
        }
        let kind =
            if let DType::Plain(kind) = &dtype { Some((kind.type_char(), kind.size_field())) } else { None };
        match kind {
            Some((TypeChar::Float, 4)) => read!(f32),
            Some((TypeChar::Float, 8)) => read!(f64, Column::push_number),
            Some((TypeChar::Int, 1)) => read!(i8),
            Some((TypeChar::Int, 2)) => read!(i16),
            Some((TypeChar::Int, 4)) => read!(i32),
            Some((TypeChar::Int, 8)) => read!(i64),
            Some((TypeChar::Uint, 1)) => read!(u8),
            Some((TypeChar::Uint, 2)) => read!(u16),
            Some((TypeChar::Uint, 4)) => read!(u32),
            Some((TypeChar::Uint, 8)) => read!(u64),
            Some((TypeChar::Bool, _)) => read!(bool, |column, truth| column.push_number(truth.into())),
            Some((TypeChar::UnicodeStr, _)) => {
                read!(String, |column, text| column.push_text(&text, Decimal::Point))
            }
            _ => Err(TableProblem::Unusable(format!(
                "its array holds values of type {}; save it as float32, float64, whole numbers or text",
                dtype.descr()
            ))),
        }
    }

    fn from_mat(array: &matfile::Array) -> Parsed<Self> {
        macro_rules! read {
            ($($kind:ident)*) => {
                match array.data() {
                    NumericData::Double { real, imag: None } => {
                        Self::new(array.name(), array.size(), true, real.iter().copied().map(Ok), Column::push_number)
                    }
                    $(NumericData::$kind { real, imag: None } => {
                        let values = real.iter().map(|value| Ok(*value as f64));
                        Self::new(array.name(), array.size(), true, values, Column::push_number)
                    })*
                    _ => Err(TableProblem::Unusable(format!("`{}` holds complex numbers", array.name()))),
                }
            };
        }
        read!(Single Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64)
    }

    /// The column of targets. A matrix with a single 1 in each row gives that column's number, from 1.
    fn into_targets(mut self) -> Parsed<Column> {
        if self.columns.len() == 1 {
            return Ok(self.columns.remove(0));
        }
        let mut labels = Column::new("", 0);
        for row in 0..self.rows {
            let mut marked = (1..).zip(&self.columns).filter(|(_, column)| column.numbers()[row] != 0.0);
            match (marked.next(), marked.next()) {
                (Some((class, column)), None) if column.numbers()[row] == 1.0 => {
                    labels.push_number(class.into())
                }
                _ => {
                    return Err(TableProblem::Unusable(format!(
                        "`{}` is neither one column nor one-hot",
                        self.name
                    )));
                }
            }
        }
        Ok(labels)
    }

    pub fn into_table(self) -> Parsed {
        Table::new(self.columns, Naming::Position, (1..=self.rows as u32).collect())
    }
}

pub(super) fn read_mat(bytes: &[u8]) -> Parsed {
    if bytes.starts_with(b"MATLAB 7.3") {
        return Err(TableProblem::Unusable(
            "MATLAB's version 7.3 files are not read; save it with -v7".into(),
        ));
    }
    let file = MatFile::parse(bytes).map_err(TableProblem::damaged("MATLAB file"))?;
    let names = Vec::from_iter(file.arrays().iter().map(matfile::Array::name));
    // The parser passes over what it cannot read, which might be the targets.
    let variables = count_variables(bytes)
        .ok_or_else(|| TableProblem::Unusable("the MATLAB file is truncated".into()))?;
    if variables > names.len() && !names.iter().any(|name| TARGET_NAMES.contains(&&*name.to_lowercase())) {
        return Err(TableProblem::Unusable(
            "it has variables that are not full numeric matrices; save `X` and `Y` as such".into(),
        ));
    }
    combine(&names, |index| Array::from_mat(&file.arrays()[index]))
}

/// After a header of 128 bytes that ends in the byte order, each variable starts with its type and length.
fn count_variables(bytes: &[u8]) -> Option<usize> {
    let ((header, mut rest), mut count) = (bytes.split_at_checked(128)?, 0);
    let word = if header.ends_with(b"IM") { u32::from_le_bytes } else { u32::from_be_bytes };
    while !rest.is_empty() {
        let len = word(*rest.get(4..)?.first_chunk()?);
        (rest, count) = (rest.get(8 + len as usize..)?, count + 1);
    }
    Some(count)
}

/// The table in a file's arrays, of which `load` reads those that are needed.
pub(super) fn combine(names: &[&str], mut load: impl FnMut(usize) -> Parsed<Array>) -> Parsed {
    let find = |wanted: &[&str]| names.iter().position(|name| wanted.contains(&&*name.to_lowercase()));
    let features = find(&FEATURE_NAMES).or((names.len() == 1).then_some(0)).ok_or_else(|| {
        TableProblem::Unusable(format!(
            "it must hold one numeric matrix, or `X` and `Y`, but has [{}]",
            names.join(", ")
        ))
    })?;
    let mut table = load(features)?;
    if let Some(targets) = find(&TARGET_NAMES).filter(|targets| *targets != features) {
        let (array, [x, y]) = (load(targets)?, [names[features], names[targets]]);
        if array.rows != table.rows {
            return Err(TableProblem::Unusable(format!(
                "`{x}` has {} rows, but `{y}` has {}",
                table.rows, array.rows
            )));
        }
        table.columns.push(array.into_targets()?.renamed(y));
    }
    table.into_table()
}
