//! One attack at one ε, a batch at a time.

use adversarial::{Evaluation, check_gradients};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use temper_lab::{Failure, Row, TrialContext, images};

use super::{Config, Subject, Trial};
use crate::attacks::attack_batch;

/// The report shows this many attacked images.
pub(super) const SHOWN: usize = 10;
/// The gradients are checked on this many.
const CHECKED: usize = 32;

/// All that is done so far, which is also the checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    clean_correct: usize,
    /// A 1 or a 0 for each sample.
    robust: String,
    shown: Vec<u8>,
    /// The size of each change that was made.
    distances: Vec<f64>,
}

pub(super) fn run(
    config: &Config,
    subject: &Subject,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Row, Failure> {
    let (device, threat, seed) =
        (context.device().clone(), trial.norm.threat(trial.epsilon)?, context.seed("attack", &[]));
    let (attack, all) =
        (trial.attack.build(threat, config.budget(), seed)?, Vec::from_iter(0..subject.images.len()));
    let mut tally: Tally = context
        .take_checkpoint()
        .map(|bytes| serde_json::from_slice(&bytes))
        .transpose()?
        .unwrap_or_default();
    for batch in all[tally.robust.len()..].chunks(config.batch_size) {
        let (classifier, mut score) =
            (subject.classifier(config, seed ^ (batch[0] as u64) << 32, &device)?, Evaluation::default());
        let found = attack_batch(&mut score, (&classifier, &attack), (&subject.images, batch), &device)?;
        if config.smallest {
            let distances =
                threat.norm().of(found.clone() - images::labelled(&subject.images, batch, &device).0);
            tally.distances.extend(distances.into_data().iter::<f64>().filter(|distance| *distance > 0.0));
        }
        if batch[0] < SHOWN {
            let shown = found.narrow(0, 0, batch.len().min(SHOWN - batch[0])).into_data();
            tally.shown.extend(shown.iter::<f32>().map(|value| (255.0 * value).round() as u8));
        }
        tally.clean_correct += score.clean_correct;
        tally.robust.extend(score.robust.iter().map(|robust| if *robust { '1' } else { '0' }));
        let state = serde_json::to_vec(&tally)?;
        context.reached(tally.robust.len() as f64 / all.len() as f64, || state)?;
    }
    context.add_detail(
        &Row::new().with("robust", &tally.robust).with("images", BASE64_STANDARD.encode(&tally.shown)),
    );

    let is_largest = config.epsilons.iter().all(|epsilon| epsilon.0 <= trial.epsilon);
    if config.check_gradients && !config.smallest && is_largest && trial.attack == config.attacks[0] {
        let (inputs, labels) = images::labelled(&subject.images, &all[..CHECKED.min(all.len())], &device);
        for sign in
            check_gradients(&subject.classifier(config, !seed, &device)?, threat, inputs.clone(), labels)?
        {
            context.add_detail(&Row::new().with("sign", sign).with("samples", inputs.dims()[0]));
        }
    }
    let row = Row::new().with("samples", all.len()).with("clean_correct", tally.clean_correct);
    let (row, count) = (row.with("robust_correct", tally.robust.matches('1').count()), tally.distances.len());
    tally.distances.sort_by(f64::total_cmp);
    Ok(if count == 0 {
        row
    } else {
        row.with("median_distance", (tally.distances[(count - 1) / 2] + tally.distances[count / 2]) / 2.0)
    })
}
