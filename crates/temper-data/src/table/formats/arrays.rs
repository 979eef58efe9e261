//! NumPy's arrays, and the table in a file of several: one matrix, or features beside their targets.

use std::io::{BufReader, Read};

use npyz::{DType, NpyFile, Order, TypeChar};

use super::Request;
use crate::table::written::{Block, Origin, Written, WrittenColumn};
use crate::table::{Naming, Parsed, Role, TableProblem, check_size, listed};

const FEATURE_NAMES: [&str; 4] = ["x", "data", "features", "fea"];
const TARGET_NAMES: [&str; 6] = ["y", "target", "targets", "label", "labels", "gnd"];

/// An array of a file, before it is loaded.
pub(super) struct Variable {
    pub name: String,
    pub shape: Vec<usize>,
}

impl Variable {
    pub fn of_npy(name: &str, source: impl Read) -> Parsed<Self> {
        let header = npyz::NpyHeader::from_reader(source).map_err(TableProblem::damaged("NumPy file"))?;
        Ok(Self { name: name.to_owned(), shape: header.shape().iter().map(|len| *len as usize).collect() })
    }

    fn is_called(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    /// Whether it has a value, or a row of them, for each of `rows`.
    fn has_rows(&self, rows: usize) -> bool {
        self.shape.first() == Some(&rows) || self.shape == [1, rows]
    }
}

/// The columns of an array of `shape`. `values` come row by row, or with `by_column` column by column.
pub(super) fn columns_of<T>(
    shape: &[usize],
    by_column: bool,
    values: impl Iterator<Item = std::io::Result<T>>,
    cell: impl Fn(&T) -> Written<'_>,
) -> Parsed<Vec<WrittenColumn>> {
    let (rows, width) = match *shape {
        [rows] => (rows, 1),
        [rows, width] => (rows, width),
        _ => {
            let problem = format!("its array has shape {shape:?}, but a table has rows and columns");
            return Err(TableProblem::Unusable(problem));
        }
    };
    check_size(rows, width)?;
    let mut columns = vec![WrittenColumn::default(); width];
    for (index, value) in values.take(rows * width).enumerate() {
        columns[if by_column { index / rows } else { index % width }].push(cell(&value?));
    }
    if columns.last().is_none_or(|column| column.len() < rows) {
        Err(TableProblem::Empty)
    } else {
        Ok(columns)
    }
}

/// The columns of a `.npy` file.
pub(super) fn npy_columns(source: impl Read) -> Parsed<Vec<WrittenColumn>> {
    let file = NpyFile::new(BufReader::new(source)).map_err(TableProblem::damaged("NumPy file"))?;
    let mut shape = Vec::from_iter(file.shape().iter().map(|len| *len as usize));
    if shape.is_empty() {
        shape.push(1);
    }
    let by_column = file.order() == Order::Fortran;
    let dtype = file.dtype();
    macro_rules! read {
        ($kind:ty, $cell:expr) => {
            columns_of(
                &shape,
                by_column,
                file.data::<$kind>().map_err(TableProblem::damaged("NumPy file"))?,
                $cell,
            )
        };
        ($kind:ty) => {
            read!($kind, |value| Written::number(*value as f64))
        };
    }
    let kind =
        if let DType::Plain(kind) = &dtype { Some((kind.type_char(), kind.size_field())) } else { None };
    match kind {
        Some((TypeChar::Float, 4)) => read!(f32),
        Some((TypeChar::Float, 8)) => read!(f64, |value| Written::number(*value)),
        Some((TypeChar::Int, 1)) => read!(i8),
        Some((TypeChar::Int, 2)) => read!(i16),
        Some((TypeChar::Int, 4)) => read!(i32),
        Some((TypeChar::Int, 8)) => read!(i64),
        Some((TypeChar::Uint, 1)) => read!(u8),
        Some((TypeChar::Uint, 2)) => read!(u16),
        Some((TypeChar::Uint, 4)) => read!(u32),
        Some((TypeChar::Uint, 8)) => read!(u64),
        Some((TypeChar::Bool, _)) => read!(bool, |truth| Written::Number((*truth).into())),
        Some((TypeChar::UnicodeStr, _)) => read!(String, |text| Written::bare(text)),
        _ => Err(TableProblem::Unusable(format!(
            "its array holds values of type {}; save it as float32, float64, whole numbers or text",
            dtype.descr()
        ))),
    }
}

pub(super) fn read_npy(source: impl Read) -> Parsed<Block> {
    Ok(block_of(npy_columns(source)?))
}

fn block_of(columns: Vec<WrittenColumn>) -> Block {
    Block { origin: Origin::new(Naming::Position), lines: (1..=columns[0].len() as u32).collect(), columns }
}

/// The table in a file's `variables`, of which `load` reads those that are needed.
pub(super) fn combine(
    variables: &[Variable],
    request: &Request<'_>,
    mut load: impl FnMut(usize) -> Parsed<Vec<WrittenColumn>>,
) -> Parsed<Block> {
    let names = |places: &[usize]| listed(places.iter().map(|place| format!("`{}`", variables[*place].name)));
    let all = Vec::from_iter(0..variables.len());
    let is_matrix =
        |place: &usize| matches!(variables[*place].shape[..], [rows, width] if rows > 1 && width > 1);
    let only = |places: Vec<usize>| (places.len() == 1).then(|| places[0]);
    let features = variables.iter().position(|variable| variable.is_called(&FEATURE_NAMES));
    let features = features.or(only(all.clone())).or(only(all.iter().copied().filter(is_matrix).collect()));
    let features = features.ok_or_else(|| {
        TableProblem::Unusable(format!(
            "it must hold one numeric matrix, or `X` and `Y`, but has [{}]",
            names(&all)
        ))
    })?;
    let mut columns = load(features)?;
    let rows = columns[0].len();

    let others = Vec::from_iter(all.into_iter().filter(|place| *place != features));
    let called = |names: &[&str]| others.iter().copied().find(|place| variables[*place].is_called(names));
    let trained =
        request.training.and_then(|schema| schema.columns.iter().find(|column| column.role == Role::Target));
    let asked = request.target.as_deref().or(trained.map(|column| &*column.name));
    let targets = match asked.and_then(|name| called(&[name])) {
        _ if request.is_format_1 => called(&TARGET_NAMES[..5]),
        Some(asked) => Some(asked),
        None if request.training.is_some() => None,
        None => {
            let fitting =
                Vec::from_iter(others.iter().copied().filter(|place| variables[*place].has_rows(rows)));
            let found = called(&TARGET_NAMES).or(only(fitting.clone()));
            if found.is_none() && !others.is_empty() && asked.is_none_or(|target| target == "-1") {
                return Err(TableProblem::Unusable(format!(
                    "it is unclear which of {} holds the targets of the {rows} rows of {}; give its name, or a column's number, as the `target`",
                    names(if fitting.is_empty() { &others } else { &fitting }),
                    names(&[features]),
                )));
            }
            found
        }
    };
    if let Some(targets) = targets {
        let variable = &variables[targets];
        if !variable.has_rows(rows) {
            let problem = format!(
                "{} has {rows} rows, but `{}` has shape {:?}",
                names(&[features]),
                variable.name,
                variable.shape
            );
            return Err(TableProblem::Unusable(problem));
        }
        columns.push(target_column(&variable.name, &load(targets)?, rows)?);
    }
    Ok(block_of(columns))
}

/// A column, a row turned upright, or the place from 1 of the single 1 in each row.
fn target_column(name: &str, columns: &[WrittenColumn], rows: usize) -> Parsed<WrittenColumn> {
    let mut targets = WrittenColumn::named(name);
    if columns.len() * columns[0].len() == rows {
        columns.iter().flat_map(WrittenColumn::cells).for_each(|cell| targets.push(cell));
        return Ok(targets);
    }
    let mut columns = Vec::from_iter(columns.iter().map(WrittenColumn::cells));
    for _ in 0..rows {
        let row = Vec::from_iter(columns.iter_mut().filter_map(Iterator::next));
        let mut marked = (1..).zip(row).filter(|(_, cell)| *cell != Written::Number(0.0));
        match (marked.next(), marked.next()) {
            (Some((class, Written::Number(1.0))), None) => targets.push(Written::Number(class.into())),
            _ => return Err(TableProblem::Unusable(format!("`{name}` is neither one column nor one-hot"))),
        }
    }
    Ok(targets)
}
