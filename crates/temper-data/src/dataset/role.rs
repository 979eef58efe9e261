//! Which columns are features.

use std::collections::HashSet;

use crate::Result;
use crate::table::words::folded;
use crate::table::{Column, Kind, MAX_LABEL_NUMBERS, Naming, Role, Table, YEARS, is_identifier_name};

/// With fewer rows, an amount may differ in each and leave few gaps by chance.
const MIN_COUNTED_ROWS: usize = 15;

/// Gives each of the table's columns but the target its role, and says which are left out and why.
pub(super) fn assign(table: &mut Table) -> Result<Vec<String>> {
    let open = table.schema().columns.iter().filter(|column| column.role == Role::Feature).count();
    let mut left_out = Vec::new();
    for place in 0..table.columns().len() {
        let useless = match table.schema().columns[place].role {
            Role::Feature => uselessness(table, place, open == 1)?,
            Role::Ignored => Some((Role::Ignored, "ignored")),
            _ => None,
        };
        if let Some((role, why)) = useless {
            table.set_role(place, role);
            left_out.push(format!("`{}` ({why})", table.columns()[place].name()));
        }
    }
    Ok(left_out)
}

fn uselessness(table: &Table, place: usize, is_only_feature: bool) -> Result<Option<(Role, &'static str)>> {
    let column = &table.columns()[place];
    let schema = &table.schema().columns[place];
    if column.is_blank() {
        return Ok(Some((Role::Empty, "empty")));
    }
    if schema.kind.is_categorical() {
        let identifies = !schema.declared && seldom_repeats(column);
        return Ok(identifies.then_some((Role::Identifier, "text that seldom repeats")));
    }
    table.check_numbers(place)?;
    // A row's number gives away the target of a sorted table.
    let is_nameless = table.naming() == Naming::Header && column.name().starts_with("column ");
    let is_meant = if table.schema().is_format_1 {
        is_nameless || ["id", "index", "unnamed: 0"].contains(&&*folded(column.name()))
    } else {
        is_nameless || is_identifier_name(column.name()) || !is_only_feature && counts(column)
    };
    let gaps = if table.schema().is_format_1 { 0 } else { table.rows() / 10 };
    let identifies =
        is_meant && !schema.declared && schema.kind == Kind::Number && is_whole_and_different(column, gaps);
    Ok(identifies.then_some((Role::Identifier, "row numbers")))
}

fn seldom_repeats(column: &Column) -> bool {
    let texts = || (0..column.numbers().len()).filter_map(|row| column.text(row));
    let different = HashSet::<_>::from_iter(texts()).len();
    different > MAX_LABEL_NUMBERS && 2 * different > texts().count()
}

/// Whether its numbers are whole and all different, with at most `gaps` rows that have none.
fn is_whole_and_different(column: &Column, gaps: usize) -> bool {
    let mut seen = HashSet::new();
    column.values().all(|number| number.fract() == 0.0 && seen.insert(number.to_bits()))
        && seen.len() + gaps >= column.numbers().len()
}

/// Whether different numbers would fill at least half of their range, as a counter's do after rows were dropped.
fn counts(column: &Column) -> bool {
    let rows = column.numbers().len();
    let is_dense = |[low, high]: [f64; 2]| {
        high - low < 2.0 * rows as f64 && !(YEARS.contains(&low) && YEARS.contains(&high))
    };
    rows >= MIN_COUNTED_ROWS && folded(column.name()) != "year" && column.range().is_some_and(is_dense)
}
