//! A star of RFNNs on a table: the one named on the command line, or else Boston housing.

use burn::tensor::{Device, Tensor, TensorData};
use fuzzy_nn::{Rfnn, RfnnConfig};
use star_ensemble::{Comparison, Method, Optimizer, StarConfig, Targets};
use temper_data::dataset::{Dataset, Outcome, Scaling, TargetColumn};
use temper_data::table::Table;
use temper_data::{split, tables};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let table =
        std::env::args_os().nth(1).map_or_else(|| Ok(tables::boston()), |path| Table::read(path.as_ref()))?;
    let (dataset, device) = (Dataset::new(table, &TargetColumn::default(), None)?, Device::default());
    let (train, test) = split::hold_out(dataset.rows(), dataset.labels(dataset.rows()).as_deref(), 0.3, 0);
    let encoder = dataset.encoder(&train, Scaling::Range);
    let examples = |rows: &[usize]| {
        let encoded = encoder.encode(dataset.table(), rows)?;
        let targets = match encoder.outcome() {
            Outcome::Classes(names) => {
                Targets::classes(&dataset.labels(rows).unwrap_or_default(), names.len(), &device)?
            }
            Outcome::Amount { mean, deviation } => {
                let amounts = Tensor::<1>::from_data(&dataset.amounts(rows)[..], &device).unsqueeze_dim(1);
                Targets::values((amounts - *mean) / *deviation)
            }
        };
        Ok::<_, Box<dyn std::error::Error>>((
            Tensor::<2>::from_data(TensorData::new(encoded.values, encoded.shape), &device),
            targets,
        ))
    };
    let ((inputs, targets), test) = (examples(&train)?, examples(&test)?);

    // Each member clusters the rows with a seed of its own.
    let (rfnn, rows) = (RfnnConfig::new(encoder.inputs(), targets.outputs()), inputs.clone());
    rfnn.init_from(&rows)?;
    let make = move |seed| rfnn.with_seed(seed).init_from(&rows).expect("it worked above");
    let config = StarConfig::new(Optimizer::adam(), 0.006).with_epochs(60);
    let mut comparison = Comparison::new(config, make, Rfnn::forward, (&inputs, &targets))?;

    println!("{}\nTest loss: cross-entropy, or squared error over the target's variance", dataset.describe());
    for method in
        [Method::Single, Method::Ensemble, Method::ClassicStar, Method::Snapshot, Method::SnapStarShot]
    {
        let ensemble = comparison.fit(method, 3)?.ensemble;
        println!(
            "{method:>15}: {:.4}, with the weights {:.2?}",
            ensemble.score(&test.0, &test.1)?.ensemble.loss,
            ensemble.weights()
        );
    }
    Ok(())
}
