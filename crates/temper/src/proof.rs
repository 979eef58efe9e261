//! Proving that a model of images withstands every change of some size.

use std::fmt;

use burn::tensor::{Int, Tensor};
use certify::{Lipschitz, Margins, Method, Norm, Prover, Region, Smoothing};
use serde::{Deserialize, Serialize};
use temper_models::{ImageLayout, Model, Network};

use crate::audit::NormName;
use crate::fit::Observer;
use crate::images::labelled;
use crate::settings::Invalid;
use crate::{Error, Event, Flow, ImageModel, ImageSet, Result};

/// A t-layer's spectral norm is computed in `f32`, and is raised by this factor for that.
const SPECTRAL_ALLOWANCE: f64 = 1.0001;

/// A way to prove, by its name in a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    /// Interval bounds.
    Ibp,
    /// Linear bounds.
    Crown,
    /// A t-NN's spectral norms.
    Lipschitz,
    /// Randomised smoothing, whose certificates are about the smoothed classifier.
    Smoothing,
}

impl MethodName {
    /// Whether it gives each image a radius, which serves every ε at once.
    pub fn gives_radii(self) -> bool {
        matches!(self, Self::Lipschitz | Self::Smoothing)
    }
}

impl fmt::Display for MethodName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl From<NormName> for Norm {
    fn from(name: NormName) -> Self {
        match name {
            NormName::Linf => Self::Linf,
            NormName::L2 => Self::L2,
            NormName::L1 => Self::L1,
        }
    }
}

/// The parameters of one method's proofs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CertifyParams {
    /// The method.
    pub method: MethodName,
    /// How a change is measured.
    pub norm: NormName,
    /// Its size, on pixels from 0 to 1.
    pub epsilon: f64,
    /// The standard deviation of smoothing's noise.
    pub sigma: f64,
    /// Smoothing's draws for an image.
    pub draws: usize,
    /// The most images or draws at a time. It changes no result.
    pub batch_size: usize,
    /// The seed of the noise.
    pub seed: u64,
}

/// What is proved of one image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proof {
    /// Whether the answer for the image itself is right. Under smoothing, that is the smoothed classifier's.
    pub is_correct: bool,
    /// The size of change up to which the answer is proved right, if any. Bounds try only the ε that they are given.
    pub radius: Option<f64>,
}

impl Proof {
    /// Whether the answer is proved right under every change of at most `epsilon`.
    pub fn holds_at(&self, epsilon: f64) -> bool {
        self.radius.is_some_and(|radius| radius >= epsilon)
    }
}

/// A model and a method that suits it.
#[derive(Debug)]
pub struct Certifier {
    model: ImageModel,
    params: CertifyParams,
    means: Means,
}

#[derive(Debug)]
enum Means {
    Bounds(Prover, Method),
    Lipschitz(Prover, Lipschitz),
    Smoothing(Smoothing),
}

impl CertifyParams {
    /// The defaults for a `method`, a `norm` and an `epsilon`.
    pub fn new(method: MethodName, norm: NormName, epsilon: f64) -> Self {
        Self { method, norm, epsilon, sigma: 0.25, draws: 1000, batch_size: 128, seed: 0 }
    }

    /// Checks all that can be checked without a model.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        Invalid::amount("epsilons", self.epsilon)?;
        Invalid::rate("sigma", self.sigma)?;
        Invalid::within("draws", self.draws, 1..=100_000_000)?;
        Invalid::count("batch_size", self.batch_size)
    }

    /// The smoothing that they describe.
    ///
    /// # Errors
    /// If `sigma` or `draws` is out of range.
    pub fn smoothing(&self) -> Result<Smoothing> {
        Ok(Smoothing::new(self.sigma)?.with_draws(self.draws)?)
    }

    /// Prepares `model` for the method.
    ///
    /// # Errors
    /// If a parameter is out of range, or the method does not take the model.
    pub fn certifier(&self, model: &ImageModel) -> Result<Certifier> {
        self.check_keys()?;
        let stored = model.network();
        let means = match self.method {
            MethodName::Ibp => Means::Bounds(prover(stored)?, Method::Ibp),
            MethodName::Crown => {
                let prover = prover(stored)?;
                prover.check(Method::Crown)?;
                Means::Bounds(prover, Method::Crown)
            }
            MethodName::Lipschitz => {
                let constant = lipschitz(stored)?;
                Means::Lipschitz(prover(stored)?, constant)
            }
            MethodName::Smoothing => {
                let most = self.batch_size.min(stored.largest_batch()).min(2 * model.batch_size());
                Means::Smoothing(self.smoothing()?.with_batch_size(most))
            }
        };
        Ok(Certifier { model: model.clone(), params: *self, means })
    }

    /// A proof for each of `images`, which are labelled by the model's outputs, as [`ImageModel::known`] gives them.
    ///
    /// # Errors
    /// As [`certifier`](Self::certifier), and if the images are not the model's or `observer` stops it.
    pub fn certify<A: Into<Flow>>(
        &self,
        model: &ImageModel,
        images: &ImageSet,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Vec<Proof>> {
        let certifier = self.certifier(model)?;
        let images = model.framed(images.clone());
        let mut flow = |event: Event<'_>| observer(event).into();
        let mut observer = Observer::new(&mut flow);
        let mut proofs = Vec::new();
        while certifier.prove_next(&images, &mut proofs)? {
            observer.tell(Event::Progress(proofs.len() as f64 / images.len() as f64))?;
        }
        Ok(proofs)
    }
}

impl Certifier {
    /// Adds the next few of `images` that `proofs` lack, and tells whether there were any.
    ///
    /// # Errors
    /// If the images are not the model's, or it gives no finite logits.
    pub fn prove_next(&self, images: &ImageSet, proofs: &mut Vec<Proof>) -> Result<bool> {
        let CertifyParams { norm, epsilon, seed, batch_size, .. } = self.params;
        let stored = self.model.network();
        let first = proofs.len();
        let most = if let Means::Smoothing(_) = self.means { 1 } else { 16 * rayon::current_num_threads() };
        let batch =
            Vec::from_iter((first..images.len()).take(batch_size.min(most).min(stored.largest_batch())));
        if batch.is_empty() {
            return Ok(false);
        }
        let (inputs, labels) = labelled(images, &batch, &self.model.device);
        let len = images.shape().iter().product();
        // A radius is not itself covered.
        let in_norm = |radius: f64| Norm::from(norm).within_l2(radius, len).next_down();
        let radii = match &self.means {
            Means::Smoothing(smoothing) => {
                let smoothing = smoothing.with_seed(seed.wrapping_add(first as u64));
                let found = smoothing.certify_fn(|images| stored.logits(images), inputs)?[0];
                let right = found.filter(|found| found.class == images.labels()[first] as usize);
                proofs.push(Proof {
                    is_correct: right.is_some(),
                    radius: right.map(|right| in_norm(right.radius)),
                });
                return Ok(true);
            }
            Means::Bounds(prover, method) => {
                let margins = self.margins(prover, *method, epsilon, &inputs, labels)?;
                Vec::from_iter(margins.iter().map(|margins| margins.is_certified().then_some(epsilon)))
            }
            Means::Lipschitz(prover, lipschitz) => {
                let margins = self.margins(prover, Method::Crown, 0.0, &inputs, labels)?;
                let radius = |margins: &Margins| {
                    Ok(Some(in_norm(lipschitz.radius(margins)?)).filter(|radius| *radius > 0.0))
                };
                margins.iter().map(radius).collect::<Result<_>>()?
            }
        };
        let logits = crate::predictions::finite(temper_train::class_logits(stored.logits(inputs)?))?;
        let answers = logits.chunks(stored.classes().len()).map(crate::predictions::likeliest);
        proofs.extend(
            answers
                .zip(&images.labels()[first..])
                .zip(radii)
                .map(|((answer, label), radius)| Proof { is_correct: answer == *label as usize, radius }),
        );
        Ok(true)
    }

    fn margins(
        &self,
        prover: &Prover,
        method: Method,
        epsilon: f64,
        images: &Tensor<4>,
        labels: Tensor<1, Int>,
    ) -> Result<Vec<Margins>> {
        let region = Region::new(self.params.norm.into(), epsilon)?;
        Ok(prover.margins(method, region, self.model.network().layout().arrange(images.clone()), labels)?)
    }
}

fn prover(model: &Model) -> Result<Prover> {
    let (graph, input) = model.graph()?;
    let [_, height, width] = input.shape;
    let run = if model.layout() == ImageLayout::ChannelsLast { 1 } else { height * width };
    let [mean, deviation] = [input.mean, input.deviation]
        .map(|values| Vec::from_iter(values.into_iter().flat_map(|value| std::iter::repeat_n(value, run))));
    Ok(Prover::normalized(&graph, &mean, &deviation)?)
}

fn lipschitz(model: &Model) -> Result<Lipschitz> {
    let Some(Network::TNet(net)) = model.sole_network() else {
        return Err(Error::Mismatch(
            "`lipschitz` needs a single t-NN that mixes nothing; smoothing takes any network".into(),
        ));
    };
    let mut constant =
        model.input().deviation.iter().map(|deviation| f64::from(*deviation).recip()).fold(0.0, f64::max);
    for layer in net.layers() {
        if !layer.transform().is_orthonormal() && layer.transform().name() != "fourier" {
            return Err(Error::Mismatch(
                "`lipschitz` needs a transform that is orthonormal, or Fourier's".into(),
            ));
        }
        constant *=
            SPECTRAL_ALLOWANCE * layer.spectrum().map_err(temper_models::Error::from)?.spectral_norm();
    }
    Ok(Lipschitz::new(constant, net.head().flatten::<2>(1, 2).transpose())?)
}
