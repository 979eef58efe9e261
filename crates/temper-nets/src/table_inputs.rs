//! What a network of a table makes of its scaled inputs before its first layer.

use burn::tensor::{DType, Int, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, on_host, threads};

use crate::Result;
use crate::error::{MAX_WIDTH, require, require_positive, within};

/// A feature that rises from −1 to 1 over a stretch of one input: `clamp((input − centre) · slope, −1, 1)`.
/// Ramps that adjoin are a piecewise-linear encoding (Gorishniy, Rubachev and Babenko 2022), and a short one is a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ramp {
    /// The input's number.
    pub input: usize,
    /// The middle of the stretch.
    pub centre: f32,
    /// Two over its length.
    pub slope: f32,
}

/// The fixed features of several members: each input `z` as `z / √(1 + (z / reach)²)`, and then the member's own ramps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableInputs {
    /// The number of inputs.
    pub inputs: usize,
    /// What no input's feature exceeds.
    pub reach: f32,
    /// Each member's ramps. All have as many.
    pub ramps: Vec<Vec<Ramp>>,
}

impl TableInputs {
    /// The number of members.
    pub fn members(&self) -> usize {
        self.ramps.len()
    }

    /// The number of each member's features.
    pub fn features(&self) -> usize {
        self.inputs + self.ramps.first().map_or(0, Vec::len)
    }

    /// Checks that the settings fit each other.
    pub fn check(&self) -> Result<()> {
        within("the number of members", self.members(), 1, MAX_WIDTH)?;
        within("the number of inputs", self.inputs, 1, 100 * MAX_WIDTH)?;
        require_positive("the reach", self.reach)?;
        for ramps in &self.ramps {
            require(
                ramps.len() == self.ramps[0].len(),
                "a number of ramps",
                ramps.len(),
                "the first member's",
            )?;
            ramps.iter().try_for_each(|ramp| within("a ramp's input", ramp.input, 0, self.inputs - 1))?;
        }
        Ok(())
    }

    /// Each member's features for its own rows.
    ///
    /// # Shapes
    /// `inputs`: `[members, rows, inputs]`. Output: `[members, rows, features]`.
    ///
    /// # Panics
    /// If `inputs` has another shape, or [`check`](Self::check) fails.
    pub fn forward(&self, inputs: Tensor<3>) -> Tensor<3> {
        let [members, rows, width] = inputs.dims();
        assert_eq!(
            [members, width],
            [self.members(), self.inputs],
            "the members and inputs are not the network's"
        );
        if !on_host(&inputs) || inputs.is_autodiff() && inputs.is_tracked() {
            return self.forward_portably(inputs);
        }
        let device = inputs.device();
        let inputs = HostTensor::new(inputs);
        let isa = Isa::current();
        let mut features = Buffer::dirty(members * rows * self.features());
        let parts = features.chunks_mut(rows * self.features()).zip(inputs.chunks(rows * width));
        threads::for_each(parts.zip(&self.ramps), |((features, inputs), ramps)| {
            isa.vectorize(
                #[inline(always)]
                || self.fill(features, inputs, ramps),
            );
        });
        Tensor::from_data(features.into_data([members, rows, self.features()]), (&device, DType::F32))
    }

    #[inline(always)]
    fn fill(&self, features: &mut [f32], inputs: &[f32], ramps: &[Ramp]) {
        let softness = self.reach.powi(-2);
        let centres = Vec::from_iter(ramps.iter().map(|ramp| ramp.centre));
        let slopes = Vec::from_iter(ramps.iter().map(|ramp| ramp.slope));
        for (features, row) in
            features.chunks_exact_mut(self.features()).zip(inputs.chunks_exact(self.inputs))
        {
            let (squashed, ramped) = features.split_at_mut(self.inputs);
            for (feature, input) in squashed.iter_mut().zip(row) {
                *feature = input / (1.0 + input * input * softness).sqrt();
            }
            for (feature, ramp) in ramped.iter_mut().zip(ramps) {
                *feature = row[ramp.input];
            }
            for ((feature, centre), slope) in ramped.iter_mut().zip(&centres).zip(&slopes) {
                *feature = ((*feature - centre) * slope).clamp(-1.0, 1.0);
            }
        }
    }

    fn forward_portably(&self, inputs: Tensor<3>) -> Tensor<3> {
        let squashed = inputs.clone() / (inputs.clone().square() * self.reach.powi(-2) + 1.0).sqrt();
        let [members, rows, _] = inputs.dims();
        let count = self.features() - self.inputs;
        if count == 0 {
            return squashed;
        }
        let device = inputs.device();
        let ramps = || self.ramps.iter().flatten();
        let shape = [members, 1, count];
        let floats = |field: fn(&Ramp) -> f32| {
            Tensor::<3>::from_data(
                TensorData::new(ramps().map(field).collect(), shape),
                (&device, inputs.dtype()),
            )
        };
        let places = TensorData::new(ramps().map(|ramp| ramp.input as i32).collect(), shape);
        let places = Tensor::<3, Int>::from_data(places, &device).repeat_dim(1, rows);
        let ramped =
            (inputs.clone().gather(2, places) - floats(|ramp| ramp.centre)) * floats(|ramp| ramp.slope);
        Tensor::cat(vec![squashed, ramped.clamp(-1.0, 1.0)], 2)
    }
}
