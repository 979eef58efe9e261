//! Test-time sum augmentation: the mean of the logits of `λ·x + (1 − λ)·x′` over random partners `x′`.

use burn::module::Module;
use burn::tensor::Tensor;
use temper_train::shuffled;

use crate::Result;
use temper_train::Outputs;

use crate::error::require_shape;
use crate::mix::pick;
use temper_train::require;

/// Where the partners come from.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one per call, and a box would only burden callers")]
pub enum Partners<const D: usize> {
    /// Training samples, `[pool, ...]`, taken in turn in a random order. In each draw all inputs get
    /// the same one, so a prediction does not depend on the rest of its batch.
    Pool(Tensor<D>),
    /// A permutation of the batch itself in each draw, as in the paper.
    Batch,
}

/// The settings of test-time mixing. It helps most for a model whose cascade stopped at K = 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TestTimeMixing {
    lambda: f64,
    draws: usize,
    seed: u64,
}

impl TestTimeMixing {
    /// `draws` mixtures with the weight `lambda` on the input. The paper uses 0.5 and 125.
    ///
    /// # Errors
    /// Unless `lambda` is above 0 and at most 1, and `draws` at least 1.
    pub fn new(lambda: f64, draws: usize) -> Result<Self> {
        require(lambda > 0.0 && lambda <= 1.0, "lambda", lambda, "above 0 and at most 1")?;
        require(draws > 0, "the number of draws", draws, "at least 1")?;
        Ok(Self { lambda, draws, seed: 0 })
    }

    /// The seed of the draws; 0 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The mean logits of `model` in evaluation mode. They are differentiable in `inputs`.
    ///
    /// # Shapes
    /// `inputs`: `[batch, ...]`. Output: `[batch, classes]`.
    ///
    /// # Errors
    /// If the inputs or the pool are empty, or their samples differ in shape.
    pub fn logits<O: Outputs, M: Module, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
        partners: &Partners<D>,
    ) -> Result<Tensor<2>> {
        let (model, dims) = (model.valid(), inputs.dims());
        require_shape(!dims.contains(&0), "the inputs", &dims, "must not be empty")?;
        let mut order = Vec::new();
        if let Partners::Pool(pool) = partners {
            let fits = pool.dims()[0] > 0 && pool.dims()[1..] == dims[1..];
            require_shape(
                fits,
                "the partners",
                &pool.dims(),
                format_args!("must be one or more samples of shape {:?}", &dims[1..]),
            )?;
            order = shuffled(pool.dims()[0], self.seed);
        }
        let own = inputs.clone() * self.lambda;
        let draws = (0..self.draws).map(|draw| {
            let partners = match partners {
                Partners::Pool(pool) => {
                    pool.clone().narrow(0, order[draw % order.len()], 1).cast(own.dtype())
                }
                Partners::Batch => pick(&inputs, &shuffled(dims[0], self.seed.wrapping_add(draw as u64))),
            };
            forward(&model, own.clone() + partners * (1.0 - self.lambda)).into_result()
        });
        Ok(draws.reduce(|sum, draw| Ok(sum? + draw?)).expect("there is at least one draw")?
            / self.draws as f64)
    }
}
