//! Attacks that look for the smallest change. With a finite ε they stop at the first success within it;
//! under [`Threat::unlimited`](crate::Threat::unlimited) they keep the nearest. Where they fail, the result is the input.

mod carlini_wagner;
mod deep_fool;
mod fab;

pub use carlini_wagner::CarliniWagner;
pub use deep_fool::DeepFool;
pub use fab::Fab;

use crate::search::Sample;

/// The nearest success so far that is within ε.
#[derive(Default)]
struct Nearest(Option<(f64, Vec<f64>)>);

impl Nearest {
    /// Takes note of a success, and returns whether it ends the search.
    fn offer(&mut self, sample: &Sample<'_>, point: &[f64]) -> bool {
        let (distance, epsilon) = (sample.ball.distance(point), sample.ball.threat.epsilon());
        if distance <= epsilon && self.0.as_ref().is_none_or(|(least, _)| distance < *least) {
            self.0 = Some((distance, point.to_vec()));
        }
        self.0.is_some() && epsilon.is_finite()
    }

    fn into_point(self) -> Option<Vec<f64>> {
        self.0.map(|(_, point)| point)
    }
}
