//! Kinds of value that parameters and configs share, and the checks on them.

pub mod or_auto;

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A setting whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct Invalid {
    /// The setting.
    pub key: &'static str,
    /// What is wrong, as the rest of a sentence that starts with the key.
    pub problem: String,
}

impl Invalid {
    /// An error for `key` with `problem`, unless `holds`.
    pub fn unless(holds: bool, key: &'static str, problem: impl Display) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self { key, problem: problem.to_string() }) }
    }

    /// An error unless `value` is in `range`.
    pub fn within<T: PartialOrd + Display>(
        key: &'static str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<(), Self> {
        Self::unless(
            range.contains(&value),
            key,
            format_args!("must be from {} to {}, not {value}", range.start(), range.end()),
        )
    }

    /// An error if `value` is 0.
    pub fn count(key: &'static str, value: usize) -> Result<(), Self> {
        Self::unless(value > 0, key, "must be at least 1, not 0")
    }

    /// An error unless `value` is finite and at least 0.
    pub fn amount(key: &'static str, value: f64) -> Result<(), Self> {
        Self::unless(
            value.is_finite() && value >= 0.0,
            key,
            format_args!("must be finite and at least 0, not {value}"),
        )
    }

    /// An error unless `value` is finite and above 0.
    pub fn rate(key: &'static str, value: f64) -> Result<(), Self> {
        Self::unless(
            value.is_finite() && value > 0.0,
            key,
            format_args!("must be finite and above 0, not {value}"),
        )
    }

    /// An error unless `value` is from 0 to below 1.
    pub fn share(key: &'static str, value: f64) -> Result<(), Self> {
        Self::unless((0.0..1.0).contains(&value), key, format_args!("must be from 0 to below 1, not {value}"))
    }

    /// An error unless `value` is above 0 and below 1.
    pub fn probability(key: &'static str, value: f64) -> Result<(), Self> {
        Self::unless(
            0.0 < value && value < 1.0,
            key,
            format_args!("must be above 0 and below 1, not {value}"),
        )
    }

    /// An error unless `repeats` is at least 1, and the grid with these `axes` has at most 100,000 trials.
    pub fn grid(axes: &[usize], repeats: usize) -> Result<(), Self> {
        const MAX_TRIALS: usize = 100_000;
        let trials = axes.iter().copied().fold(repeats, usize::saturating_mul);
        Self::count("repeats", repeats)?;
        Self::unless(
            trials <= MAX_TRIALS,
            "repeats",
            format_args!("times the grid makes {trials} trials; the limit is {MAX_TRIALS}"),
        )
    }

    /// An error unless `values`, an axis of a grid, has 1 to 1,000 values and none of them twice.
    pub fn axis<T: PartialEq + Display>(key: &'static str, values: &[T]) -> Result<(), Self> {
        Self::unless((1..=1000).contains(&values.len()), key, "must list 1 to 1000 values")?;
        let once = |(index, value): (usize, &T)| {
            Self::unless(!values[..index].contains(value), key, format_args!("lists {value} twice"))
        };
        values.iter().enumerate().try_for_each(once)
    }
}

/// A value as a config or a command line has it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a word")]
enum Given {
    Whole(i64),
    Real(f64),
    Text(String),
}

impl Display for Given {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(formatter),
            Self::Real(real) => write!(formatter, "{real:?}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
        }
    }
}

/// A number that may also be written as a fraction, such as `"20/255"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fraction(pub f64);

impl Fraction {
    /// For a reader: in grey levels if it is a few whole ones, such as `8/255`, and else to four significant digits.
    pub fn short(self) -> String {
        let levels = 255.0 * self.0;
        if (0.5..50.5).contains(&levels) && (levels - levels.round()).abs() < 1e-9 {
            return format!("{}/255", levels.round());
        }
        let rounded = format!("{:.3e}", self.0);
        rounded.parse::<f64>().map_or(rounded, |number| number.to_string())
    }
}

impl Display for Fraction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Given::deserialize(deserializer)?;
        let quotient = |text: &str| {
            let (above, below) = text.split_once('/').unwrap_or((text, "1"));
            Some(above.trim().parse::<f64>().ok()? / below.trim().parse::<f64>().ok()?)
        };
        let number = match &value {
            Given::Whole(whole) => Some(*whole as f64),
            Given::Real(real) => Some(*real),
            Given::Text(text) => quotient(text),
        };
        number.map(Self).ok_or_else(|| {
            D::Error::custom(format_args!("{value} is not a number or a fraction such as \"20/255\""))
        })
    }
}

/// The word that a [`CountOr`] accepts in place of a number.
pub trait Word {
    /// The word, in lower case.
    const WORD: &'static str;
}

/// As many as there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct All;

impl Word for All {
    const WORD: &'static str = "all";
}

/// A number that follows from the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Auto;

impl Word for Auto {
    const WORD: &'static str = "auto";
}

/// A whole number, or a word such as `"all"` for no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CountOr<W>(Option<usize>, PhantomData<W>);

impl<W> CountOr<W> {
    /// A number, or with `None` the word.
    pub fn new(count: impl Into<Option<usize>>) -> Self {
        Self(count.into(), PhantomData)
    }

    /// The number, or `None` for the word.
    pub fn count(&self) -> Option<usize> {
        self.0
    }
}

impl<W> From<usize> for CountOr<W> {
    fn from(count: usize) -> Self {
        Self::new(count)
    }
}

impl<W: Word> Display for CountOr<W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(count) => count.fmt(formatter),
            None => W::WORD.fmt(formatter),
        }
    }
}

impl<W: Word> Serialize for CountOr<W> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(count) => count.serialize(serializer),
            None => W::WORD.serialize(serializer),
        }
    }
}

impl<'de, W: Word> Deserialize<'de> for CountOr<W> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Given::deserialize(deserializer)? {
            Given::Whole(count @ 0..) => Ok(Self::new(count as usize)),
            Given::Text(word) if word.eq_ignore_ascii_case(W::WORD) => Ok(Self::new(None)),
            other => Err(D::Error::custom(format_args!("{other} is neither a count nor \"{}\"", W::WORD))),
        }
    }
}
