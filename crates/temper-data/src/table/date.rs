//! Dates and times, as days since 30 December 1899. That is how spreadsheets count them.

use std::fmt::{self, Display};
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, datetime};
use jiff::fmt::strtime::BrokenDownTime;
use serde::{Deserialize, Serialize};

const EPOCH: DateTime = datetime(1899, 12, 30, 0, 0, 0, 0);
const DAY_SECONDS: f64 = 86_400.0;
/// The days from 30 December 1899, where a table's dates start, to 1 January 1970.
pub const UNIX_DAYS: f64 = 25_569.0;
/// Only in these years is `20240131` or `2024-01` taken for a date.
const LIKELY_YEARS: std::ops::RangeInclusive<i16> = 1800..=2100;

/// Which comes first in a date that ends in its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
}

/// The days of a moment on the calendar.
pub(super) fn days_of(moment: DateTime) -> f64 {
    moment.duration_since(EPOCH).as_secs_f64() / DAY_SECONDS
}

/// The days of a Unix time.
pub(super) fn days_of_unix(seconds: f64) -> f64 {
    (UNIX_DAYS * DAY_SECONDS + seconds) / DAY_SECONDS
}

/// `days` as ISO 8601 text, to the second: a date, a time of day, or both.
pub fn date_text(days: f64) -> String {
    match moment(days) {
        Some(moment) if moment.date() == EPOCH.date() => moment.time().to_string(),
        Some(moment) if moment.time() == Time::midnight() => moment.date().to_string(),
        Some(moment) => format!("{} {}", moment.date(), moment.time()),
        None => days.to_string(),
    }
}

/// The date and time that `days` stands for, to the second.
pub(crate) fn moment(days: f64) -> Option<DateTime> {
    let seconds = Some((days * DAY_SECONDS).round()).filter(|seconds| !seconds.is_nan())?;
    EPOCH.checked_add(SignedDuration::from_secs(seconds as i64)).ok()
}

impl DateOrder {
    /// The days that trimmed `text` stands for. A time with an offset counts in UTC.
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        let (date, seconds) = match text.find(':') {
            None => (text, 0.0),
            Some(colon) => {
                let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
                (date.strip_suffix('T').unwrap_or(date), seconds_of(&text[date.len()..])?)
            }
        };
        let date = if date.is_empty() { EPOCH.date() } else { self.parse_date(date.trim_end())? };
        Some((date.duration_since(EPOCH.date()).as_secs_f64() + seconds) / DAY_SECONDS)
    }

    fn parse_date(self, text: &str) -> Option<Date> {
        let parts =
            Vec::from_iter(text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).take(4));
        let is_name = |part: &str| part.starts_with(char::is_alphabetic);
        let is_likely = |year: &str| year.parse().is_ok_and(|year| LIKELY_YEARS.contains(&year));
        let [year, month, day] = match parts[..] {
            [digits]
                if digits.len() == 8 && digits == text && digits.is_ascii() && is_likely(&digits[..4]) =>
            {
                [&digits[..4], &digits[4..6], &digits[6..]]
            }
            [month, year] if is_name(month) && is_likely(year) => [year, month, "1"],
            [year, month] if is_likely(year) && is_name(month) => [year, month, "1"],
            [year, month] if is_likely(year) && month.len() == 2 && text.contains(['-', '/']) => {
                [year, month, "1"]
            }
            [month, day, year] if is_name(month) => [year, month, day],
            [year, month, day] if year.len() == 4 => [year, month, day],
            [day, month, year] if is_name(month) => [year, month, day],
            // `1.2.10` is a version.
            [_, _, year] if year.len() == 2 && text.len() < 8 && !text.contains('/') => return None,
            [day, month, year] if self == Self::DayFirst => [year, month, day],
            [month, day, year] => [year, month, day],
            _ => return None,
        };
        let field = |formats: &[&str], text: &str| {
            formats.iter().find_map(|format| BrokenDownTime::parse(format, text).ok())
        };
        let year = match year.len() {
            2 => field(&["%y"], year)?.year()?,
            4 => year.parse().ok().filter(|year| *year >= 1000)?,
            _ => return None,
        };
        let month =
            if is_name(month) { field(&["%b", "%B"], month)?.month()? } else { month.parse().ok()? };
        Date::new(year, month, day.parse().ok()?).ok()
    }
}

/// The seconds since midnight of `13:45`, `1:45:10 PM` or `13:45:10.5+02:00`.
fn seconds_of(text: &str) -> Option<f64> {
    let formats = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let (fields, len) = formats.iter().find_map(|format| BrokenDownTime::parse_prefix(format, text).ok())?;
    let offset = match text[len..].trim_start() {
        "" | "Z" | "UTC" => 0,
        offset => {
            let fields =
                ["%:z", "%z", "%:::z"].iter().find_map(|format| BrokenDownTime::parse(format, offset).ok());
            fields?.offset()?.seconds()
        }
    };
    Some(fields.to_time().ok()?.duration_since(Time::midnight()).as_secs_f64() - f64::from(offset))
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_lowercase().replace(['-', '_'], "") {
            "dayfirst" | "dmy" => Ok(Self::DayFirst),
            "monthfirst" | "mdy" => Ok(Self::MonthFirst),
            _ => Err("day-first or month-first"),
        }
    }
}

impl Display for DateOrder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::DayFirst { "day-first" } else { "month-first" })
    }
}
