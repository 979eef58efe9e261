//! Scaling logits so that their probabilities come true as often as they say (Guo et al. 2017).

use crate::evaluation::Estimate;
use crate::predictions::likeliest;

/// The range of the factor's logarithm.
const LOG_SHARPNESS: [f64; 2] = [-7.0, 7.0];

/// The logits of images that their head did not see.
pub(super) struct HeldOut {
    /// `[images, classes]`.
    pub logits: Vec<f64>,
    pub labels: Vec<u32>,
    /// What is added to each class's logit after the scaling.
    pub offsets: Vec<f64>,
}

/// The best factor for some logits, and what they score with it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Calibrated {
    pub sharpness: f64,
    pub loss: f64,
    pub accuracy: Estimate,
}

impl HeldOut {
    pub fn calibrate(&self) -> Calibrated {
        // The loss is convex in the factor, so its slope has one zero.
        let [mut low, mut high] = LOG_SHARPNESS;
        for _ in 0..20 {
            let middle = f64::midpoint(low, high);
            let slope = self.mean(middle.exp(), |logit, probability, target| logit * (probability - target));
            *(if slope > 0.0 { &mut high } else { &mut low }) = middle;
        }
        let sharpness = low.exp();
        let is_right = |(logits, label): &(&[f64], &u32)| {
            likeliest(&self.probabilities(logits, sharpness)) == **label as usize
        };
        Calibrated {
            sharpness,
            loss: self
                .mean(sharpness, |_, probability, target| -target * probability.max(f64::MIN_POSITIVE).ln()),
            accuracy: Estimate::of_share(self.rows().filter(is_right).count(), self.labels.len()),
        }
    }

    fn rows(&self) -> impl Iterator<Item = (&[f64], &u32)> {
        self.logits.chunks(self.offsets.len()).zip(&self.labels)
    }

    fn probabilities(&self, logits: &[f64], sharpness: f64) -> Vec<f64> {
        let mut values = Vec::from_iter(
            logits.iter().zip(&self.offsets).map(|(logit, offset)| sharpness * logit + offset),
        );
        let largest = values.iter().copied().fold(f64::MIN, f64::max);
        values.iter_mut().for_each(|value| *value = (*value - largest).exp());
        let total: f64 = values.iter().sum();
        values.iter().map(|value| value / total).collect()
    }

    /// The mean over the images of the sum of each class's `term` of its logit, its probability and its target.
    ///
    /// As in Platt's scaling, n right answers show only that the next is right in n + 1 of n + 2 cases. Without that
    /// doubt, a head that made no error would be scaled to certainty. It goes to the likeliest other class.
    fn mean(&self, sharpness: f64, term: impl Fn(f64, f64, f64) -> f64) -> f64 {
        let images = self.labels.len() as f64;
        let doubt = (images + 2.0).recip();
        let of_image = |(logits, label): (&[f64], &u32)| {
            let label = *label as usize;
            let others = (0..logits.len()).filter(|class| *class != label);
            let rival = others.max_by(|a, b| logits[*a].total_cmp(&logits[*b]));
            let mut targets = vec![0.0; logits.len()];
            targets[rival.unwrap_or(label)] = doubt;
            targets[label] += 1.0 - doubt;
            let classes = logits.iter().zip(self.probabilities(logits, sharpness)).zip(targets);
            classes.map(|((logit, probability), target)| term(*logit, probability, target)).sum::<f64>()
        };
        self.rows().map(of_image).sum::<f64>() / images
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With one margin for all images, the best probability is the mean target.
    #[test]
    fn the_factor_is_the_closed_form_and_stays_finite_without_errors() {
        for (right, wrong) in [(75_usize, 25), (18, 0)] {
            let labels = [vec![0; right], vec![1; wrong]].concat();
            let found = HeldOut { logits: [0.5, 0.0].repeat(labels.len()), labels, offsets: vec![0.0; 2] }
                .calibrate();
            let [right, wrong] = [right, wrong].map(|count| count as f64);
            let doubt = 1.0 / (right + wrong + 2.0);
            let share = (right * (1.0 - doubt) + wrong * doubt) / (right + wrong);
            assert!((0.5 * found.sharpness - (share / (1.0 - share)).ln()).abs() < 1e-3, "{found:?}");
            assert_eq!(found.accuracy.value, right / (right + wrong));
        }
    }
}
