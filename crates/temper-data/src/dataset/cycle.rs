//! What repeats in a column of dates.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::table::moment;

const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str = "January February March April May June July August September October November December";

/// A cycle has an input for each of its parts, and then the sine and the cosine of its phase.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cycle {
    /// The hours of a day, to the minute.
    Hour,
    /// The days of a week from Monday, to the minute.
    Weekday,
    /// The months of a year, of which each day is a 31st.
    Month,
}

impl Cycle {
    /// The cycles that the `sorted` days go nearly once round, in more than one part.
    pub(super) fn of(sorted: &[f64]) -> Vec<Self> {
        let [first, .., last] = *sorted else { return Vec::new() };
        let shows = |cycle: &Self| {
            let part = |days: f64| cycle.position(days).map(f64::floor);
            last - first >= cycle.least_span() && sorted.iter().any(|days| part(*days) != part(first))
        };
        [Self::Hour, Self::Weekday, Self::Month].into_iter().filter(shows).collect()
    }

    fn least_span(self) -> f64 {
        match self {
            // Times without a date have nothing else.
            Self::Hour => 0.0,
            Self::Weekday => 6.0,
            Self::Month => 330.0,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Weekday => "weekday",
            Self::Month => "month",
        }
    }

    /// The number of its parts.
    pub fn parts(self) -> usize {
        match self {
            Self::Hour => 24,
            Self::Weekday => 7,
            Self::Month => 12,
        }
    }

    pub(super) fn part_names(self) -> Vec<String> {
        match self {
            Self::Hour => (0..self.parts()).map(|hour| hour.to_string()).collect(),
            Self::Weekday => WEEKDAYS.split(' ').map(String::from).collect(),
            Self::Month => MONTHS.split(' ').map(String::from).collect(),
        }
    }

    pub(super) fn inputs(self) -> usize {
        self.parts() + 2
    }

    /// The parts that have passed since the cycle began, with their fraction.
    fn position(self, days: f64) -> Option<f64> {
        let moment = moment(days)?;
        let hours = f64::from(moment.hour()) + f64::from(moment.minute()) / 60.0;
        Some(match self {
            Self::Hour => hours,
            Self::Weekday => f64::from(moment.weekday().to_monday_zero_offset()) + hours / 24.0,
            Self::Month => f64::from(moment.month() - 1) + f64::from(moment.day() - 1) / 31.0,
        })
    }

    /// Fills `slot`, which holds zeros and keeps them for a gap.
    pub(super) fn encode(self, days: f64, slot: &mut [f32]) {
        let Some(position) = self.position(days) else { return };
        let phase = TAU * position / self.parts() as f64;
        slot[position as usize] = 1.0;
        slot[self.parts()] = phase.sin() as f32;
        slot[self.parts() + 1] = phase.cos() as f32;
    }
}
