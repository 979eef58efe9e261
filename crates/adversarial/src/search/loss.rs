//! What an attacker climbs, as functions of one sample's logits.

/// One sample's goal.
#[derive(Clone, Copy, Debug)]
pub struct Aim {
    /// The class to reach if `targeted`, else to leave.
    pub class: usize,
    /// Whether the class is to be reached.
    pub targeted: bool,
}

/// The likeliest class but for `except`; of equal ones, the first.
fn best(logits: &[f64], except: Option<usize>) -> usize {
    let classes = (0..logits.len()).rev().filter(|class| Some(*class) != except);
    classes.max_by(|a, b| (logits[*a] + 0.0).total_cmp(&(logits[*b] + 0.0))).unwrap_or(0)
}

/// The classes, the likeliest first.
pub(crate) fn ranking(logits: &[f64]) -> Vec<usize> {
    let mut classes = Vec::from_iter(0..logits.len());
    classes.sort_by(|a, b| logits[*b].total_cmp(&logits[*a]));
    classes
}

impl Aim {
    /// Whether `logits`, one for each class, meet it.
    pub fn is_met(self, logits: &[f64]) -> bool {
        (best(logits, None) == self.class) == self.targeted
    }
}

/// What a strategy climbs. Each is written for leaving the class, and negated for reaching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// `ln((1 − p) / p)` for the class's probability p. It rises with cross-entropy and has its gradient's
    /// direction, but does not flatten where p rounds to 1.
    LogOdds,
    /// A rival's logit less the class's. By default the rival is the likeliest other class.
    Margin(Option<usize>),
    /// The margin over the spread of the largest logits, which no scaling of them changes (Croce and Hein 2020).
    /// With too few classes for a spread that differs from the margin, it is the margin.
    Dlr(Option<usize>),
}

impl Loss {
    /// Adds the gradient to `slopes`, which start at zero, and returns the value.
    pub(crate) fn evaluate(self, aim: Aim, logits: &[f64], slopes: &mut [f64]) -> f64 {
        let (class, sign) = (aim.class, if aim.targeted { -1.0 } else { 1.0 });
        let rival = match self {
            Self::Margin(Some(rival)) | Self::Dlr(Some(rival)) => rival,
            _ => best(logits, Some(class)),
        };
        let mut value = logits[rival] - logits[class];
        (slopes[rival], slopes[class]) = (1.0, -1.0);
        match self {
            Self::LogOdds => {
                let others = || (0..logits.len()).filter(|other| *other != class);
                others().for_each(|other| slopes[other] = (logits[other] - logits[rival]).exp());
                let total: f64 = others().map(|other| slopes[other]).sum();
                // Slopes too small to matter would be subnormal in the model's `f32`, which is slow.
                others().for_each(|other| {
                    slopes[other] = if slopes[other] < 1e-20 { 0.0 } else { slopes[other] / total }
                });
                value += total.ln();
            }
            Self::Dlr(chosen) => {
                let lower = if chosen.is_some() || aim.targeted { 2..4 } else { 2..3 };
                let ranked = ranking(logits);
                let spread = |lower: &[usize]| {
                    logits[ranked[0]]
                        - lower.iter().map(|class| logits[*class]).sum::<f64>() / lower.len() as f64
                };
                if let Some(lower) = ranked.get(lower).filter(|lower| spread(lower) > 0.0) {
                    let spread = spread(lower);
                    value /= spread;
                    slopes[ranked[0]] -= value;
                    lower.iter().for_each(|class| slopes[*class] += value / lower.len() as f64);
                    slopes.iter_mut().for_each(|slope| *slope /= spread);
                }
            }
            Self::Margin(_) => {}
        }
        slopes.iter_mut().for_each(|slope| *slope *= sign);
        sign * value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loss_has_its_closed_form_and_its_slopes() {
        let (logits, aim) = ([1.0, 4.0, 0.0, 2.0f64], Aim { class: 1, targeted: false });
        let odds = (1f64.exp() + 1.0 + 2f64.exp()).ln() - 4.0;
        let losses = [
            (Loss::LogOdds, odds),
            (Loss::Margin(None), -2.0),
            (Loss::Margin(Some(2)), -4.0),
            (Loss::Dlr(None), -2.0 / 3.0),
            (Loss::Dlr(Some(0)), -3.0 / 3.5),
        ];
        for (loss, expected) in losses {
            assert!((loss.evaluate(aim, &logits, &mut [0.0; 4]) - expected).abs() < 1e-12, "{loss:?}");
            for (aim, class) in [aim, Aim { class: 3, targeted: true }]
                .into_iter()
                .flat_map(|aim| (0..4).map(move |class| (aim, class)))
            {
                let (mut slopes, mut moved) = ([0.0; 4], logits);
                moved[class] += 1e-7;
                let change =
                    loss.evaluate(aim, &moved, &mut [0.0; 4]) - loss.evaluate(aim, &logits, &mut slopes);
                assert!((change / 1e-7 - slopes[class]).abs() < 1e-5, "{loss:?} {aim:?} {class}");
            }
        }
    }
}
