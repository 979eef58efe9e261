//! A table's encoder: from an input for each column to a network's inputs.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use temper_data::dataset::{Coding, Cycle, Encoder, Feature, LARGEST_INPUT, Robust};
use temper_data::table::{ColumnSchema, Kind, Schema, UNIX_DAYS};
use temper_graph::{Attribute, Element, OnnxWriter, Wire};

use super::{PREDICTION, PROBABILITIES};

/// One column's inputs, each `[rows, n]`.
struct Coded {
    inputs: Vec<Wire>,
    /// For a robust number, whose first input is its scaled value.
    is_unusual: Option<Wire>,
}

/// `[rows, inputs]`, as [`Encoder::encode`] gives them.
pub(super) fn encoded(writer: &OnnxWriter, encoder: &Encoder) -> Wire {
    let schema = encoder.schema();
    let features = encoder.features();
    let code = |feature: &Feature| {
        let mut name = feature.name.clone();
        // An input cannot have an output's name.
        let is_taken = |name: &str| features.iter().any(|other| other.name == name && other != feature);
        while ["", PREDICTION, PROBABILITIES].contains(&name.as_str())
            || name != feature.name && is_taken(&name)
        {
            name.insert_str(0, "input_");
        }
        Column { writer, name, schema: &schema, own: &schema.columns[feature.place] }.code(&feature.coding)
    };
    let columns = Vec::from_iter(features.iter().map(code));
    let mut inputs = Vec::new();
    for (feature, column) in features.iter().zip(&columns) {
        let first = inputs.len();
        inputs.extend(&column.inputs);
        if let Coding::Robust(Robust { stand_in: Some(stand_in), .. }) = &feature.coding
            && let other = &columns[stand_in.feature]
            && let (Some(is_unusual), Some(is_other_unusual)) = (column.is_unusual, other.is_unusual)
        {
            let applies = writer.op("And", &[is_unusual, writer.op("Not", &[is_other_unusual])]);
            let sloped = writer.op("Mul", &[other.inputs[0], writer.float(stand_in.slope as f32)]);
            let estimate = writer.op("Add", &[sloped, writer.float(stand_in.offset as f32)]);
            inputs[first] = writer.op("Where", &[applies, estimate, inputs[first]]);
        }
    }
    writer.along("Concat", &inputs, 1)
}

struct Column<'a> {
    writer: &'a OnnxWriter,
    name: String,
    schema: &'a Schema,
    own: &'a ColumnSchema,
}

impl Column<'_> {
    fn code(&self, coding: &Coding) -> Coded {
        let plain = |input: Wire| Coded { inputs: vec![input], is_unusual: None };
        match coding {
            Coding::Category { shares, off, flags_gaps } => plain(self.category(shares, *off, *flags_gaps)),
            Coding::Number { mean, centre, unit } => {
                let (value, _) = self.number(Element::Float, *mean);
                plain(self.scaled(value, *centre, *unit))
            }
            Coding::Robust(coding) => self.robust(coding),
        }
    }

    /// `operator` of `value` and a constant, in doubles.
    fn with(&self, operator: &str, value: Wire, constant: f64) -> Wire {
        self.writer.op(operator, &[value, self.writer.doubles(&[], [constant])])
    }

    /// The column's input as doubles in the table's own units, with `filler` for a gap, and where the gaps are.
    fn number(&self, element: Element, filler: f64) -> (Wire, Wire) {
        let writer = self.writer;
        let given = writer.cast(writer.input(&self.name, element, &[1]), Element::Double);
        let value = if self.own.kind == Kind::Date { self.with("Add", given, UNIX_DAYS) } else { given };
        let is_gap = writer.op("IsNaN", &[writer.cast(given, Element::Float)]);
        (writer.op("Where", &[is_gap, writer.doubles(&[], [filler]), value]), is_gap)
    }

    fn held(&self, value: Wire, [low, high]: [f64; 2]) -> Wire {
        self.with("Min", self.with("Max", value, low), high)
    }

    fn scaled(&self, value: Wire, centre: f64, unit: f64) -> Wire {
        let offset =
            self.held(self.with("Sub", value, centre), [-LARGEST_INPUT * unit, LARGEST_INPUT * unit]);
        self.writer.cast(if unit > 0.0 { self.with("Div", offset, unit) } else { offset }, Element::Float)
    }

    fn robust(&self, coding: &Robust) -> Coded {
        let writer = self.writer;
        // A float holds today's days only to a few minutes.
        let element = if coding.cycles.contains(&Cycle::Hour) { Element::Double } else { Element::Float };
        let (value, is_gap) = self.number(element, coding.median);
        let is_outside = |[low, high]: [f64; 2]| {
            writer.op("Or", &[self.with("Less", value, low), self.with("Greater", value, high)])
        };
        let mut scaled = self.scaled(self.held(value, coding.usual_range()), coding.median, coding.unit);
        if let Some(range) = coding.believed_range() {
            scaled = writer.op("Where", &[is_outside(range), writer.float(0.0), scaled]);
        }
        let mut inputs = vec![scaled];
        inputs.extend(coding.flags_gaps.then(|| writer.cast(is_gap, Element::Float)));
        let is_present = || writer.cast(writer.op("Not", &[is_gap]), Element::Float);
        inputs.extend(
            coding.cycles.iter().map(|cycle| writer.op("Mul", &[self.cycle(*cycle, value), is_present()])),
        );
        Coded { inputs, is_unusual: Some(is_outside(coding.usual_range())) }
    }

    fn quotient(&self, value: Wire, divisor: f64) -> Wire {
        self.writer.op("Floor", &[self.with("Div", value, divisor)])
    }

    fn remainder(&self, value: Wire, divisor: f64) -> Wire {
        self.writer.op("Sub", &[value, self.with("Mul", self.quotient(value, divisor), divisor)])
    }

    fn cycle(&self, cycle: Cycle, days: Wire) -> Wire {
        /// The days count from a Saturday.
        const FIRST_WEEKDAY: f64 = 5.0;
        const DAY_MINUTES: f64 = 1440.0;
        let writer = self.writer;
        let minutes = self.quotient(writer.op("Round", &[self.with("Mul", days, 60.0 * DAY_MINUTES)]), 60.0);
        let position = match cycle {
            Cycle::Hour => self.with("Div", self.remainder(minutes, DAY_MINUTES), 60.0),
            Cycle::Weekday => {
                let since_monday = self.with("Add", minutes, FIRST_WEEKDAY * DAY_MINUTES);
                self.with("Div", self.remainder(since_monday, 7.0 * DAY_MINUTES), DAY_MINUTES)
            }
            Cycle::Month => self.month_position(self.quotient(minutes, DAY_MINUTES)),
        };
        let parts = cycle.parts();
        let part = writer.cast(writer.op("Floor", &[position]), Element::Int64);
        let is_part = writer
            .cast(writer.op("Equal", &[part, writer.ints(&Vec::from_iter(0..parts as i64))]), Element::Float);
        let phase = writer.cast(self.with("Mul", position, TAU / parts as f64), Element::Float);
        writer.along("Concat", &[is_part, writer.op("Sin", &[phase]), writer.op("Cos", &[phase])], 1)
    }

    /// The month from 0, and a 31st for each of its days that has passed. Years count from March, so that a leap day
    /// is their last (Hinnant's `civil_from_days`).
    fn month_position(&self, days: Wire) -> Wire {
        /// From 1 March of the year 0 to 30 December 1899.
        const ERA_START: f64 = 693_899.0;
        let writer = self.writer;
        let signed_sum = |value: Wire, terms: &[(f64, f64)]| {
            let terms = terms
                .iter()
                .map(|(factor, divisor)| self.with("Mul", self.quotient(value, *divisor), *factor));
            terms.reduce(|sum, term| writer.op("Add", &[sum, term])).unwrap_or(value)
        };
        let of_era = self.remainder(self.with("Add", days, ERA_START), 146_097.0);
        let without_leaps =
            signed_sum(of_era, &[(1.0, 1.0), (-1.0, 1460.0), (1.0, 36_524.0), (-1.0, 146_096.0)]);
        let year_start =
            signed_sum(self.quotient(without_leaps, 365.0), &[(365.0, 1.0), (1.0, 4.0), (-1.0, 100.0)]);
        let of_year = writer.op("Sub", &[of_era, year_start]);
        let month = self.quotient(self.with("Add", self.with("Mul", of_year, 5.0), 2.0), 153.0);
        let month_start = self.quotient(self.with("Add", self.with("Mul", month, 153.0), 2.0), 5.0);
        let passed = self.with("Div", writer.op("Sub", &[of_year, month_start]), 31.0);
        writer.op("Add", &[self.remainder(self.with("Add", month, 2.0), 12.0), passed])
    }

    /// Looks the text up in a table with a row for each category, then one for a gap and one for what is unknown.
    fn category(&self, shares: &[(String, f64)], off: f64, flags_gaps: bool) -> Wire {
        let writer = self.writer;
        let gap = shares.len();
        let unknown = gap + 1;
        let width = shares.len() + usize::from(flags_gaps);
        let value = |row: usize, input: usize| {
            let is_known = row < gap || row == gap && flags_gaps;
            let share = if is_known {
                f64::from(row == input)
            } else {
                shares.get(input).map_or(0.0, |(_, share)| *share)
            };
            (off + (1.0 - off) * share) as f32
        };
        let table = writer.floats(
            &[unknown + 1, width],
            (0..=unknown).flat_map(|row| (0..width).map(move |input| value(row, input))),
        );

        // What comes later wins: a gap's marker over another spelling, and a category's own over both.
        let labels = || shares.iter().map(|(label, _)| label).enumerate().rev();
        let mut rows = BTreeMap::new();
        rows.extend(labels().flat_map(|(row, label)| spellings(label).map(move |spelling| (spelling, row))));
        rows.extend(self.schema.gap_markers().map(|marker| (marker.to_owned(), gap)));
        rows.extend(labels().map(|(row, label)| (label.clone(), row)));
        let attributes = [
            ("keys_strings", Attribute::Texts(rows.keys().cloned().collect())),
            ("values_int64s", Attribute::Ints(rows.values().map(|row| *row as i64).collect())),
            ("default_int64", Attribute::Int(unknown as i64)),
        ];
        let texts = writer.reshape(writer.input(&self.name, Element::Text, &[1]), &[-1]);
        writer.op("Gather", &[table, writer.op_with("ai.onnx.ml.LabelEncoder", &[texts], attributes)])
    }
}

/// The usual other ways to write `label`. ONNX cannot fold letter case by itself without a locale.
fn spellings(label: &str) -> impl Iterator<Item = String> + use<> {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        first.to_uppercase() + rest
    };
    let lower = label.to_lowercase();
    let title = Vec::from_iter(lower.split(' ').map(capitalised)).join(" ");
    let as_number =
        label.parse::<f64>().into_iter().flat_map(|number| [format!("{number}"), format!("{number:?}")]);
    [capitalised(&lower), title, label.to_uppercase(), lower].into_iter().chain(as_number)
}
