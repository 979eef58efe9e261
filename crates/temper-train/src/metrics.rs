//! Scores of predictions, defined as scikit-learn's are.

/// The scores of a regression, in the target's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    /// The mean squared error.
    pub mse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The mean of the absolute error over the true value's size, as a share. A true 0 makes it huge.
    pub mape: f64,
    /// The share of the variance that is explained. For constant truth it is 1 if exact, else 0.
    pub r2: f64,
}

impl Errors {
    /// Compares `predicted` with `truth`, pair by pair.
    pub fn new(predicted: &[f64], truth: &[f64]) -> Self {
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            predicted.iter().zip(truth).map(|(predicted, truth)| term(predicted - truth, *truth)).sum::<f64>()
                / truth.len() as f64
        };
        let (mse, centre) = (mean(&|error, _| error * error), mean(&|_, truth| truth));
        let variance = mean(&|_, truth| (truth - centre).powi(2));
        Self {
            mse,
            mae: mean(&|error, _| error.abs()),
            mape: mean(&|error, truth| error.abs() / truth.abs().max(f64::EPSILON)),
            r2: if variance > 0.0 { 1.0 - mse / variance } else { f64::from(mse == 0.0) },
        }
    }
}

/// The place of the largest score; of equal ones, the first.
pub fn best_class(scores: &[f32]) -> usize {
    scores.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(class, _)| class)
}

/// How often each class is taken for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    /// A row for each true class, with a count for each predicted one.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    /// Counts the best class of each row of `scores`, which is `[labels.len(), classes]`.
    ///
    /// # Panics
    /// If there is no label, or one is not below the number of classes.
    pub fn new(scores: &[f32], labels: &[u32]) -> Self {
        let classes = scores.len() / labels.len();
        let mut counts = vec![vec![0; classes]; classes];
        scores
            .chunks(classes)
            .zip(labels)
            .for_each(|(scores, label)| counts[*label as usize][best_class(scores)] += 1);
        Self { counts }
    }

    /// The share of right answers.
    pub fn accuracy(&self) -> f64 {
        let right: usize = self.counts.iter().enumerate().map(|(class, row)| row[class]).sum();
        right as f64 / self.counts.iter().flatten().sum::<usize>() as f64
    }

    /// The mean F1 score of the classes that occur or are predicted.
    pub fn macro_f1(&self) -> f64 {
        let f1 = |(class, row): (usize, &Vec<usize>)| {
            let cases = row.iter().sum::<usize>() + self.counts.iter().map(|row| row[class]).sum::<usize>();
            (cases > 0).then(|| 2.0 * row[class] as f64 / cases as f64)
        };
        let scores = Vec::from_iter(self.counts.iter().enumerate().filter_map(f1));
        scores.iter().sum::<f64>() / scores.len() as f64
    }
}
