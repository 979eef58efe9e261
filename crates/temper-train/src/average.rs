//! A running average of a module's weights.

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::Tensor;

use crate::archive::parameters;

/// `average`, moved this `share` of the way to `current`, which is a later state of the same module.
pub(crate) fn moved_towards<M: Module>(average: M, current: &M, share: f64) -> M {
    struct Move {
        goals: std::vec::IntoIter<Tensor<1>>,
        share: f64,
    }
    impl ModuleMapper for Move {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let goal = self.goals.next().expect("a module is mapped in the order in which it is visited");
            param.map(|old| (goal.reshape(old.dims()) - old.clone()) * self.share + old)
        }
    }
    let goals = Vec::from_iter(parameters(current).into_iter().map(|(_, _, values)| values));
    average.map(&mut Move { goals: goals.into_iter(), share })
}
