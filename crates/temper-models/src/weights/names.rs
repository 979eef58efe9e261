//! What PyTorch calls a network's tensors, and which of a file's others can do no harm.

use crate::Architecture;

impl Architecture {
    /// What PyTorch calls the tensor at `path`.
    pub(super) fn pytorch_name(&self, path: &str) -> Option<String> {
        let (layer, tensor) = path.rsplit_once('.')?;
        let tensor = match tensor {
            "gamma" => "weight",
            "beta" => "bias",
            other => other,
        };
        let layer = match (self, &Vec::from_iter(layer.split('.'))[..]) {
            (Self::SmallCnn(_), _) => layer.to_owned(),
            (Self::LeNet(_), [kind, index]) => format!(
                "{}{}",
                if *kind == "convs" { "conv" } else { "fc" },
                index.parse::<usize>().ok()? + 1
            ),
            (Self::LeNet(_), _) => "fc3".into(),
            (Self::WideResNet(config), ["blocks", index, part]) => {
                let (index, blocks) = (index.parse::<usize>().ok()?, config.depth / 6);
                format!(
                    "block{}.layer.{}.{}",
                    index / blocks + 1,
                    index % blocks,
                    part.replace("norm", "bn").replace("shortcut", "convShortcut")
                )
            }
            (Self::WideResNet(_), _) => {
                layer.replace("stem", "conv1").replace("norm", "bn1").replace("head", "fc")
            }
            (Self::Mlp(_) | Self::TNet(_) | Self::Onnx(_), _) => return None,
        };
        Some(format!("{layer}.{tensor}"))
    }
}

/// Whether the tensor `name`, of `len` values, is known to play no part in a network's answers.
pub(super) fn is_unused(name: &str, len: usize) -> bool {
    const TRAINING_STATE: [&str; 6] = ["optim", "scheduler", "scaler", "rng", "criterion", "callbacks"];
    const MOMENTS: [&str; 5] =
        ["num_batches_tracked", "exp_avg", "exp_avg_sq", "momentum_buffer", "n_averaged"];
    const RECORDS: [&str; 10] =
        ["loss", "acc", "epoch", "step", "iter", "best", "prec", "lr", "seed", "error"];
    let name = name.to_lowercase();
    let parts = Vec::from_iter(name.split('.'));
    let last = parts[parts.len() - 1];
    // The WideResNet of TRADES and RobustBench builds `sub_block1` and never calls it.
    parts.iter().any(|part| {
        ["sub_block1", "opt"].contains(part) || TRAINING_STATE.iter().any(|word| part.contains(word))
    }) || MOMENTS.contains(&last)
        || RECORDS.iter().any(|word| {
            parts[0].contains(word) && !last.ends_with("weight") && last != "bias"
                || len == 1 && last.contains(word)
        })
}

/// Which of `[mean, deviation]` the tensor `name` is, if it belongs to a normalisation of the input.
pub(super) fn normalization_part(name: &str) -> Option<usize> {
    const NAMES: [&[&str]; 2] =
        [&["mean", "means", "mu"], &["std", "stds", "sigma", "sds", "stdev", "stddev", "deviation"]];
    let name = name.to_lowercase();
    let word = name.rsplit(['.', '_']).next().filter(|_| !name.ends_with("running_mean"))?;
    NAMES.iter().position(|names| names.contains(&word))
}
