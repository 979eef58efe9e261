//! A sparse linear map along one axis.

use std::ops::Range;

use crate::error::{Checked, ensure};

/// No network's pooling or resizing comes near this.
const MAX_TAPS: usize = 1 << 24;

/// For each place of the output, the places of the input that it sums, each with its weight.
#[derive(Clone, Debug, PartialEq)]
pub struct Taps {
    /// The input's length.
    pub sources: usize,
    /// Where each place's taps start, and where the last one's end.
    starts: Vec<usize>,
    taps: Vec<(usize, f32)>,
}

impl Taps {
    pub(crate) fn new<I: IntoIterator<Item = (usize, f32)>>(
        sources: usize,
        places: usize,
        mut taps_of: impl FnMut(usize) -> I,
    ) -> Checked<Self> {
        let too_large = "it is too large along one axis";
        ensure(places <= MAX_TAPS, too_large)?;
        let mut starts = vec![0];
        let mut taps = Vec::new();
        for place in 0..places {
            taps.extend(taps_of(place).into_iter().take(MAX_TAPS + 1));
            starts.push(taps.len());
            ensure(taps.len() <= MAX_TAPS, too_large)?;
        }
        ensure(taps.iter().all(|(source, _)| *source < sources), "an index is out of range")?;
        Ok(Self { sources, starts, taps })
    }

    /// Each place copies one source, or is 0.
    pub(crate) fn picking(
        sources: usize,
        places: usize,
        source_of: impl Fn(usize) -> Option<usize>,
    ) -> Checked<Self> {
        Self::new(sources, places, |place| source_of(place).map(|source| (source, 1.0)))
    }

    /// One place, which sums all sources with this `weight`.
    pub(crate) fn summing(sources: usize, weight: f32) -> Checked<Self> {
        Self::new(sources, 1, |_| (0..sources).map(|source| (source, weight)))
    }

    /// The output's length.
    pub fn places(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of all taps.
    pub(crate) fn count(&self) -> usize {
        self.taps.len()
    }

    /// The sources of one `place`, each with its weight.
    #[inline(always)]
    pub fn of(&self, place: usize) -> &[(usize, f32)] {
        &self.taps[self.starts[place]..self.starts[place + 1]]
    }

    /// The map that takes the output's gradient to the input's.
    pub(crate) fn transposed(&self) -> Self {
        let entries = (0..self.places())
            .flat_map(|place| self.of(place).iter().map(move |(source, weight)| (*source, (place, *weight))));
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|(source, _)| *source);
        let starts =
            (0..=self.sources).map(|source| entries.partition_point(|(own, _)| *own < source)).collect();
        Self { sources: self.places(), starts, taps: entries.into_iter().map(|(_, tap)| tap).collect() }
    }

    /// The sources, if it only copies a run of them.
    pub(crate) fn run(&self) -> Option<Range<usize>> {
        let (first, _) = *self.taps.first()?;
        let copies = (0..self.places()).all(|place| self.of(place) == [(first + place, 1.0)]);
        copies.then_some(first..first + self.places())
    }

    /// The weight, if it only sums all sources alike.
    pub(crate) fn common_weight(&self) -> Option<f32> {
        let (_, weight) = *self.taps.first()?;
        let sums_all = self.taps.iter().copied().eq((0..self.sources).map(|source| (source, weight)));
        (self.places() == 1 && sums_all).then_some(weight)
    }
}
