//! The one shape of all estimators, and what their observers are shown.

use star_ensemble::Scores;

use crate::images::{HeadScores, RobustScores, TuningScores};
use crate::table::{StarScores, Validation};
use crate::{Error, Flow, Result};

/// Something that happened during a long call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This share of the work, from 0 to 1, is done.
    Progress(f64),
    /// These columns have so many training values that lie far from all their others. A feature's are treated as
    /// unknown, and the target's as the nearest of the others.
    Wild(&'a [(&'a str, usize)]),
    /// Training rows were scored by networks that did not see them.
    Validated(&'a Validation),
    /// The fuzzy networks' number of rules was chosen out of fold.
    RulesChosen {
        /// The number that was best.
        rules: usize,
        /// Those that were tried.
        candidates: &'a [usize],
    },
    /// The kinds of member were blended, and the star was tried.
    Star(&'a StarScores),
    /// The finished ensemble of one of the paper's methods was scored on its training rows.
    Members {
        /// Each member's weight.
        weights: &'a [f32],
        /// The scores. A squared error is in the target's units.
        scores: &'a Scores,
    },
    /// The work goes on from this checkpoint.
    Resumed(&'a std::path::Path),
    /// A backbone's file does not give its normalisation, and this one is taken.
    Normalisation(&'static str),
    /// A head on a backbone's features was chosen by cross-validation.
    Head(&'a HeadScores),
    /// A backbone was fine-tuned.
    Tuned(&'a TuningScores),
    /// A model that was trained against attacks was attacked on images that it did not see.
    Attacked(&'a RobustScores),
    /// A stage of a cascade has ended.
    Stage(sumaug::Progress),
    /// The finished image model was scored on images that it did not see.
    Tested {
        /// `validation` or `test`.
        part: &'static str,
        /// Their number.
        images: usize,
        /// The share that it got wrong.
        error: f64,
    },
}

/// Parameters that make a model of data.
pub trait Fit {
    /// What it learns from.
    type Data;
    /// What it makes.
    type Model;

    /// Checks all that can be checked without data. [`fit`](Self::fit) starts with it.
    fn check(&self) -> Result<()>;

    /// [`fit`](Self::fit), for an observer behind a reference.
    fn fit_observed(
        &self,
        data: &Self::Data,
        observer: &mut dyn FnMut(Event<'_>) -> Flow,
    ) -> Result<Self::Model>;

    /// Trains a model. `observer` is shown every [`Event`], and returns nothing or a [`Flow`].
    ///
    /// # Errors
    /// If a parameter is out of range or does not suit the data, training diverges, or the observer stops it.
    fn fit<A: Into<Flow>>(
        &self,
        data: &Self::Data,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Self::Model> {
        self.fit_observed(data, &mut |event| observer(event).into())
    }
}

/// A caller's observer, whose `Stop` becomes an error and is remembered.
pub(crate) struct Observer<'a> {
    observe: &'a mut dyn FnMut(Event<'_>) -> Flow,
    has_stopped: bool,
}

impl<'a> Observer<'a> {
    pub fn new(observe: &'a mut dyn FnMut(Event<'_>) -> Flow) -> Self {
        Self { observe, has_stopped: false }
    }

    /// Shows `event`, for a library that takes a [`Flow`]. [`check`](Self::check) must follow its call.
    pub fn flow(&mut self, event: Event<'_>) -> Flow {
        self.has_stopped = self.has_stopped || (self.observe)(event) == Flow::Stop;
        if self.has_stopped { Flow::Stop } else { Flow::Continue }
    }

    pub fn check(&self) -> Result<()> {
        if self.has_stopped { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn tell(&mut self, event: Event<'_>) -> Result<()> {
        self.flow(event);
        self.check()
    }
}
