//! Parquet files.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::Sink;
use crate::table::date::days_of_unix;
use crate::table::written::{Block, Origin, Written, WrittenColumn};
use crate::table::{Naming, Parsed, TableProblem, check_size};

const DAY_SECONDS: f64 = 86_400.0;

fn damaged(cause: impl std::fmt::Display) -> TableProblem {
    TableProblem::damaged("Parquet file")(cause)
}

/// The parser panics on some damage.
fn guarded<T>(step: impl FnOnce() -> parquet::errors::Result<T>) -> Parsed<T> {
    catch_unwind(AssertUnwindSafe(step))
        .map_err(|_| damaged("its contents are inconsistent"))?
        .map_err(damaged)
}

pub(super) fn read(bytes: Vec<u8>, sink: &mut Sink<'_>) -> Parsed<()> {
    let reader = guarded(|| SerializedFileReader::new(bytes::Bytes::from(bytes)))?;
    let metadata = reader.metadata().file_metadata();
    let fields = metadata.schema().get_fields();
    check_size(1, fields.len())?;
    if let Some(field) = fields.iter().find(|field| !is_flat(field)) {
        return Err(TableProblem::Unusable(format!(
            "the column `{}` holds lists, records or intervals; save a table of single values",
            field.name()
        )));
    }
    // pandas stores its index last, where it would be taken for the target.
    let index = index_columns(metadata.key_value_metadata().map_or(&[], Vec::as_slice));
    let mut order = Vec::from_iter(0..fields.len());
    order.sort_by_key(|place| !index.iter().any(|name| name == fields[*place].name()));
    let name = |place: &usize| Some(fields[*place].name()).filter(|name| !name.starts_with("__index_level_"));
    let columns =
        order.iter().map(|place| WrittenColumn::named(name(place).unwrap_or_default().trim())).collect();

    let mut block = Block::new(Origin::new(Naming::Header), columns);
    let mut rows = guarded(|| reader.get_row_iter(None))?;
    for line in 1..=u32::MAX {
        let Some(row) = guarded(|| rows.next().transpose())? else { break };
        let cells = row.into_columns();
        for (column, place) in block.columns.iter_mut().zip(&order) {
            push(column, &cells[*place].1, &fields[*place]);
        }
        block.lines.push(line);
        sink.give_if_full(&mut block)?;
    }
    sink.give(block)
}

fn is_flat(field: &Type) -> bool {
    let info = field.get_basic_info();
    let is_repeated = info.has_repetition() && info.repetition() == parquet::basic::Repetition::REPEATED;
    field.is_primitive() && !is_repeated && info.converted_type() != ConvertedType::INTERVAL
}

fn index_columns(notes: &[parquet::file::metadata::KeyValue]) -> Vec<String> {
    let pandas = notes.iter().find(|note| note.key == "pandas").and_then(|note| note.value.as_deref());
    let pandas: serde_json::Value =
        pandas.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let index = pandas["index_columns"].as_array().into_iter().flatten();
    index.filter_map(|name| name.as_str().map(String::from)).collect()
}

fn push(column: &mut WrittenColumn, cell: &Field, field: &Type) {
    /// Longer whole numbers are identifiers, which lose digits as floats.
    const EXACT: u64 = 1 << 53;
    let moment = |ticks: i64, per_second: f64| Written::date(days_of_unix(ticks as f64 / per_second));
    let time = |ticks: i64, per_second: f64| Written::date(ticks as f64 / per_second / DAY_SECONDS);
    let text;
    column.push(match (cell, field.get_basic_info().logical_type_ref()) {
        (Field::Null, _) => Written::Empty,
        (Field::Long(ticks), Some(LogicalType::Timestamp(kind))) => moment(*ticks, per_second(&kind.unit)),
        (Field::Long(ticks), Some(LogicalType::Time(kind))) => time(*ticks, per_second(&kind.unit)),
        (Field::TimestampMillis(ticks), _) => moment(*ticks, 1e3),
        (Field::TimestampMicros(ticks), _) => moment(*ticks, 1e6),
        (Field::TimeMillis(ticks), _) => time((*ticks).into(), 1e3),
        (Field::TimeMicros(ticks), _) => time(*ticks, 1e6),
        (Field::Date(days), _) => Written::date(days_of_unix(f64::from(*days) * DAY_SECONDS)),
        (Field::Bool(truth), _) => Written::Bare(if *truth { "True" } else { "False" }),
        (Field::Double(number), _) => Written::number(*number),
        (Field::Float(number), _) => Written::number((*number).into()),
        (Field::Int(number), _) => Written::Number((*number).into()),
        (Field::Long(number), _) if number.unsigned_abs() < EXACT => Written::Number(*number as f64),
        (Field::Str(text), _) => Written::quoted(text),
        (Field::Bytes(bytes), _) => {
            let hexadecimal = || bytes.data().iter().map(|byte| format!("{byte:02x}")).collect();
            text = bytes.as_utf8().map_or_else(|_| hexadecimal(), String::from);
            Written::quoted(&text)
        }
        (Field::Long(_) | Field::ULong(_), _) => {
            text = cell.to_string();
            Written::Bare(&text)
        }
        (other, _) => other.to_string().parse().map_or(Written::Empty, Written::number),
    });
}

fn per_second(unit: &TimeUnit) -> f64 {
    match unit {
        TimeUnit::MILLIS => 1e3,
        TimeUnit::MICROS => 1e6,
        TimeUnit::NANOS => 1e9,
    }
}
