//! What a table's cells prove about its decimal mark, and about its order of day and month.

use super::written::WrittenColumn;
use super::{DateOrder, Decimal, Parsed, Separator, TableProblem};

/// A column is searched until this many of its cells have spoken.
const ENOUGH: usize = 1000;

/// One of two ways to write the same value.
pub(super) trait Convention: Copy + PartialEq {
    const BOTH: [Self; 2];

    fn value(self, text: &str) -> Option<f64>;

    /// Whether the two ways can make a difference in `column`.
    fn matters_in(column: &WrittenColumn) -> bool;

    /// The way to take if nothing proves one, or `None` if the user must say.
    fn usual(evidence: &Evidence<Self>, cell: &str, separator: Option<Separator>) -> Option<Self>;

    fn ambiguous(line: usize, column: String, cell: String) -> TableProblem;
}

impl Convention for Decimal {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    fn value(self, text: &str) -> Option<f64> {
        self.parse(text)
    }

    fn matters_in(column: &WrittenColumn) -> bool {
        column.has_either(*b".,")
    }

    /// `51.110` has decimals, unless it stands beside `900` in a file that could have decimal commas.
    fn usual(evidence: &Evidence<Self>, cell: &str, separator: Option<Separator>) -> Option<Self> {
        let may_group = evidence.has_plain && separator != Some(Separator::COMMA);
        (!cell.contains(',') && !may_group).then_some(Self::Point)
    }

    fn ambiguous(line: usize, column: String, cell: String) -> TableProblem {
        TableProblem::AmbiguousNumber { line, column, cell }
    }
}

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    fn value(self, text: &str) -> Option<f64> {
        self.parse(text)
    }

    fn matters_in(column: &WrittenColumn) -> bool {
        let mut texts =
            column.cells().filter_map(|cell| cell.text()).filter(|text| !super::missing::is_gap(text));
        texts.by_ref().take(20).any(|text| Self::BOTH.iter().any(|order| order.parse(text).is_some()))
    }

    /// Those who write dates with points put the day first.
    fn usual(_: &Evidence<Self>, cell: &str, _: Option<Separator>) -> Option<Self> {
        cell.trim_start_matches(|letter: char| letter.is_ascii_digit())
            .starts_with('.')
            .then_some(Self::DayFirst)
    }

    fn ambiguous(line: usize, column: String, cell: String) -> TableProblem {
        TableProblem::AmbiguousDate { line, column, cell }
    }
}

/// What one column's cells say about a convention.
#[derive(Clone, Debug)]
pub(super) struct Evidence<C> {
    /// The way that most of the cells need which only one way can read.
    pub proof: Option<C>,
    /// The first cell that has another value in each way, and its row.
    pub open: Option<(usize, String)>,
    /// Whether some cell other than zero has one value in both.
    has_plain: bool,
}

impl<C: Convention> Evidence<C> {
    pub fn of(column: &WrittenColumn) -> Self {
        let mut evidence = Self { proof: None, open: None, has_plain: false };
        if !C::matters_in(column) {
            return evidence;
        }
        let mut votes = [0, 0];
        let mut values = 0;
        let mut words = 0;
        for (row, text) in column.cells().enumerate().filter_map(|(row, cell)| Some((row, cell.text()?))) {
            let readings = C::BOTH.map(|way| way.value(text));
            match readings {
                [Some(_), None] => votes[0] += 1,
                [None, Some(_)] => votes[1] += 1,
                [Some(first), Some(second)] if first == second => evidence.has_plain |= first != 0.0,
                [Some(_), Some(_)] => _ = evidence.open.get_or_insert_with(|| (row, text.to_owned())),
                [None, None] => words += usize::from(!super::missing::is_gap(text)),
            }
            values += usize::from(readings != [None, None]);
            if votes[0] + votes[1] >= ENOUGH {
                break;
            }
        }
        // A version number among names says nothing of the table's numbers.
        if votes != [0, 0] && values >= words {
            evidence.proof = Some(C::BOTH[usize::from(votes[1] > votes[0])]);
        }
        evidence
    }

    /// The way that most of `columns` prove.
    pub fn of_table<'a>(columns: impl Iterator<Item = &'a Self>) -> Option<C>
    where
        C: 'a,
    {
        let proofs = Vec::from_iter(columns.filter_map(|column| column.proof));
        let votes = C::BOTH.map(|way| proofs.iter().filter(|proof| **proof == way).count());
        (votes[0] != votes[1]).then(|| C::BOTH[usize::from(votes[1] > votes[0])])
    }

    /// The way to take where nothing proves one, or `None` if it makes no difference.
    pub fn assume(&self, place: Place<'_>) -> Parsed<Option<C>> {
        let Some((_, cell)) = &self.open else { return Ok(None) };
        C::usual(self, cell, place.separator).map(Some).ok_or_else(|| self.doubt(place))
    }

    /// The error that names the first open cell.
    pub fn doubt(&self, place: Place<'_>) -> TableProblem {
        let (row, cell) = self.open.clone().unwrap_or_default();
        C::ambiguous(place.lines[row] as usize, place.name.to_owned(), cell)
    }
}

/// Where a column stands.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub name: &'a str,
    pub lines: &'a [u32],
    pub separator: Option<Separator>,
}
