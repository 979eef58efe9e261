//! Reading a new table by a training table's schema.

use std::path::Path;

use rayon::prelude::*;

use super::formats::{self, Request};
use super::missing::Missing;
use super::names::{Names, is_identifier_name};
use super::notation::{Convention, Evidence, Place};
use super::written::{Block, Written, WrittenColumn};
use super::{
    Column, ColumnSchema, DateOrder, Decimal, Kind, Naming, Options, Parsed, Role, Schema, Separator, Table,
    TableProblem, listed, open,
};
use crate::Error;

impl Schema {
    /// Reads the table at `path` part by part, and hands each part to `take`. A part has this schema's
    /// columns, in its order. Of `options`, `ignore` and `types` do not count. Its target is blank unless `with_target`.
    pub(crate) fn read_parts<E: From<Error>>(
        &self,
        path: &Path,
        options: &Options,
        with_target: bool,
        mut take: impl FnMut(Table) -> Result<(), E>,
    ) -> Result<(), E> {
        let request = Request { training: Some(self), ..Request::new(options) };
        let mut follower = Follower {
            schema: self,
            options,
            decimals: vec![options.decimal; self.columns.len()],
            date_orders: vec![options.date_order; self.columns.len()],
            with_target,
            is_first: true,
        };
        let mut refusal = None;
        let outcome = formats::read_blocks(&mut open(path)?, &request, &mut |block| {
            refusal = take(follower.read(&block, path)?).err();
            if refusal.is_some() {
                Err(std::io::Error::other("the rows were refused").into())
            } else {
                Ok(())
            }
        });
        refusal.map_or_else(
            || outcome.map_err(|problem| Error::Table { path: path.into(), problem }.into()),
            Err,
        )
    }

    /// Where each of this schema's columns stands in `table`.
    pub(crate) fn places_in(&self, table: &Table) -> crate::Result<Vec<Option<usize>>> {
        let places = if self.goes_by_position(table.naming()) {
            self.places_by_position(0..table.columns.len())
        } else {
            self.places_by_name(&Names::new(table.columns.iter().map(Column::name)), table.naming())
        };
        places.map_err(|problem| table.error(problem))
    }

    fn goes_by_position(&self, naming: Naming) -> bool {
        self.naming == Naming::Position || naming == Naming::Position
    }

    fn places_by_name(&self, names: &Names<'_>, naming: Naming) -> Parsed<Vec<Option<usize>>> {
        let mut places = Vec::new();
        let mut absent = Vec::new();
        for column in &self.columns {
            let is_needed = column.role == Role::Feature;
            let is_zero = naming == Naming::Sparse && column.name.starts_with("feature ");
            match names.places(&column.name) {
                [] if is_needed && !is_zero => absent.push(format!("`{}`", column.name)),
                [_, _, ..] if is_needed => return Err(TableProblem::RepeatedName(column.name.clone())),
                found => places.push(found.first().copied()),
            }
        }
        if absent.is_empty() { Ok(places) } else { Err(TableProblem::MissingColumns(listed(absent))) }
    }

    /// The columns are those of `span`, with or without the target.
    fn places_by_position(&self, mut span: std::ops::Range<usize>) -> Parsed<Vec<Option<usize>>> {
        let all = self.columns.len();
        if all.wrapping_sub(span.len()) > 1 {
            return Err(TableProblem::Unusable(format!(
                "it has {} columns, but without a header to go by, the model needs {} in its training table's order, or {all} with the target",
                span.len(),
                all.saturating_sub(1),
            )));
        }
        let has_target = span.len() == all;
        let is_there = |column: &ColumnSchema| has_target || column.role != Role::Target;
        Ok(self.columns.iter().map(|column| is_there(column).then(|| span.next()).flatten()).collect())
    }

    /// Refuses `columns` that have the width of a table with its target, if one in front makes up for the target.
    fn check_alignment(&self, columns: &[WrittenColumn]) -> Parsed<()> {
        let others = || self.columns.iter().filter(|column| column.role != Role::Target);
        let fits = |(schema, written): &(&ColumnSchema, &WrittenColumn)| {
            let Some([low, high]) = schema.range.filter(|_| schema.role == Role::Feature) else {
                return false;
            };
            let number = |cell: Written<'_>| schema.decimal.unwrap_or(Decimal::Point).parse(&cell.spelling());
            let numbers = Vec::from_iter(written.cells().take(100).filter_map(number));
            2 * numbers.iter().filter(|number| (low..=high).contains(*number)).count() > numbers.len()
        };
        let in_place = self.columns.iter().zip(columns).filter(fits).count();
        let shifted = others().zip(&columns[1..]).filter(fits).count();
        let has_new_identifier =
            self.columns[0].role == Role::Feature && is_identifier_name(&columns[0].name);
        if shifted > in_place || has_new_identifier {
            return Err(TableProblem::Unusable(
                "its columns are matched by position, and the first seems to be one that the training table lacks; remove it, or give both tables a header".into(),
            ));
        }
        Ok(())
    }
}

/// Reads one block after another, and keeps to what the earlier ones settled.
struct Follower<'a> {
    schema: &'a Schema,
    options: &'a Options,
    decimals: Vec<Option<Decimal>>,
    date_orders: Vec<Option<DateOrder>>,
    with_target: bool,
    is_first: bool,
}

impl Follower<'_> {
    fn read(&mut self, block: &Block, path: &Path) -> Parsed<Table> {
        let places = self.places(block)?;
        let is_wanted = |column: &ColumnSchema| column.role != Role::Target || self.with_target;
        let wanted = places
            .iter()
            .zip(&self.schema.columns)
            .map(|(place, column)| place.filter(|_| is_wanted(column)));
        let written = Vec::from_iter(wanted.map(|place| place.map(|place| &block.columns[place])));
        let trained = self.schema;
        let separator = block.origin.separator;
        // A table that was saved another way may have changed its decimal mark with its separator.
        let keeps = |decimal: &Decimal| {
            separator == trained.separator
                || *decimal == Decimal::Comma && separator != Some(Separator::COMMA)
        };
        let decimals = Question { block, schema: trained, written: &written, kind: Kind::Number };
        decimals.answer(&mut self.decimals, |column, evidence| match column.decimal {
            _ if trained.is_format_1
                && evidence.open.as_ref().is_some_and(|(_, cell)| !cell.contains(',')) =>
            {
                Prior::Weak(Decimal::Point)
            }
            Some(decimal) => Prior::Trained { way: decimal, still_holds: keeps(&decimal) },
            None if separator == Some(Separator::SEMICOLON) => Prior::Doubt,
            None => Prior::None,
        })?;
        Question { kind: Kind::Date, ..decimals }.answer(&mut self.date_orders, |column, evidence| {
            // Dates with points speak against a training table that had the month first.
            let usual =
                evidence.open.as_ref().and_then(|(_, cell)| DateOrder::usual(evidence, cell, separator));
            match column.date_order {
                Some(way) if usual.is_some_and(|usual| usual != way) => Prior::Doubt,
                Some(way) => Prior::Trained { way, still_holds: true },
                None => Prior::None,
            }
        })?;

        let mut schema = trained.clone();
        schema.missing = self.options.missing.clone().or(schema.missing);
        let missing = Missing::new(schema.missing.as_deref());
        let columns =
            schema.columns.par_iter_mut().zip(&written).enumerate().map(|(place, (column, written))| {
                column.decimal = self.decimals[place].or(column.decimal);
                column.date_order = self.date_orders[place].or(column.date_order);
                match written {
                    Some(written) if column.role != Role::Empty => {
                        let mut values = Column::read(written, column, &missing);
                        values.count_truths();
                        values
                    }
                    None if column.role == Role::Feature => {
                        Column::filled(&column.name, 0.0, block.lines.len())
                    }
                    _ => {
                        column.role = if column.role == Role::Target { Role::Target } else { Role::Empty };
                        Column::filled(&column.name, f64::NAN, block.lines.len())
                    }
                }
            });
        let columns = columns.collect();
        Ok(Table {
            path: path.into(),
            schema,
            columns,
            lines: block.lines.clone(),
            remarks: block.origin.remarks.clone(),
        })
    }

    fn places(&mut self, block: &Block) -> Parsed<Vec<Option<usize>>> {
        let schema = self.schema;
        if !schema.goes_by_position(block.origin.naming) {
            let names = Vec::from_iter((0..block.columns.len()).map(|place| block.name(place)));
            return schema.places_by_name(&Names::new(names.iter().map(String::as_str)), block.origin.naming);
        }
        let is_first = std::mem::take(&mut self.is_first);
        let inside = block.inside_margins(0);
        let whole = 0..block.columns.len();
        // An empty column at the edge is a feature without values, if the width allows.
        let is_whole = schema.columns.len().wrapping_sub(whole.len()) <= 1;
        let span = if is_whole && (inside.start == 0 || inside.len() + 1 != schema.columns.len()) {
            whole
        } else {
            inside
        };
        let places = schema.places_by_position(span.clone())?;
        if is_first && span.len() == schema.columns.len() {
            schema.check_alignment(&block.columns[span])?;
        }
        Ok(places)
    }
}

/// What training says of a column's convention.
enum Prior<C> {
    Trained {
        way: C,
        still_holds: bool,
    },
    /// It holds unless the new table proves otherwise.
    Weak(C),
    /// The usual way is no safe assumption.
    Doubt,
    None,
}

/// Which convention the features of one `kind` have in a block.
#[derive(Clone, Copy)]
struct Question<'a> {
    block: &'a Block,
    schema: &'a Schema,
    written: &'a [Option<&'a WrittenColumn>],
    kind: Kind,
}

impl Question<'_> {
    /// Fills in `ways` where it matters: by a column's own proof, else by training, else by the other columns.
    fn answer<C: Convention>(
        self,
        ways: &mut [Option<C>],
        prior: impl Fn(&ColumnSchema, &Evidence<C>) -> Prior<C>,
    ) -> Parsed<()> {
        let columns = self.schema.columns.iter().zip(self.written).zip(ways);
        let columns = columns.filter(|((column, _), way)| column.kind == self.kind && way.is_none());
        let columns = Vec::from_iter(
            columns.filter_map(|((column, written), way)| Some((column, Evidence::of((*written)?), way))),
        );
        let of_table = Evidence::of_table(columns.iter().map(|(_, evidence, _)| evidence));
        let was_converted = columns.iter().any(|(column, evidence, _)| {
            matches!((prior(column, evidence), evidence.proof), (Prior::Trained { way, .. }, Some(proof)) if way != proof)
        });
        for (column, evidence, way) in
            columns.into_iter().filter(|(column, ..)| matches!(column.role, Role::Feature | Role::Target))
        {
            let place = Place {
                name: &column.name,
                lines: &self.block.lines,
                separator: self.block.origin.separator,
            };
            *way = match prior(column, &evidence) {
                _ if evidence.proof.is_some() || evidence.open.is_none() => evidence.proof,
                Prior::Trained { way, still_holds: true } if !was_converted => Some(way),
                _ if of_table.is_some() => of_table,
                Prior::Weak(way) => Some(way),
                Prior::Doubt => return Err(evidence.doubt(place)),
                Prior::Trained { .. } | Prior::None => evidence.assume(place)?,
            };
        }
        Ok(())
    }
}
