//! One attack at one ε, a batch at a time.

use base64::prelude::{BASE64_STANDARD, Engine};
use temper::audit::{Examples, Subject, Tally};
use temper_lab::{Failure, Row, TrialContext};

use super::{Config, Trial};

pub(super) fn run(
    config: &Config,
    subject: &Subject,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Row, Failure> {
    let epsilon = trial.epsilon.ok_or("ε is not settled")?;
    let threat = trial.norm.threat(epsilon)?;
    let seed = context.seed("attack", &[]);
    let attack = trial.attack.build(threat, config.audit().budget, seed)?;
    let checkpoint = context.take_checkpoint().map(|bytes| serde_json::from_slice(&bytes));
    let mut tally: Tally = checkpoint.transpose()?.unwrap_or_default();
    let open = || Examples::open(subject, &context.scratch_path(), tally.robust.len());
    let mut examples = config.save_examples.then(open).transpose()?;
    while let Some(attacked) = subject.attack_next(&attack, config.batch_size, seed, &mut tally)? {
        examples.as_mut().map_or(Ok(()), |examples| examples.add(attacked))?;
        let state = serde_json::to_vec(&tally)?;
        context.reached(subject.share_done(&tally), || state)?;
    }
    if let Some(examples) = examples {
        context
            .save_example(&format!("{}_{epsilon}.npz", trial.attack), |file| Ok(examples.write_npz(file)?))?;
    }
    context.add_detail(
        &Row::new().with("robust", &tally.robust).with("images", BASE64_STANDARD.encode(&tally.shown)),
    );

    let samples = subject.images().len();
    let is_largest = config.epsilons.iter().flatten().all(|other| other.0 <= epsilon);
    if config.check_gradients && !config.smallest && is_largest && trial.attack == config.attacks[0] {
        for sign in subject.masking(threat, seed)? {
            context.add_detail(&Row::new().with("sign", sign).with("samples", subject.checked()));
        }
    }
    let row = Row::new()
        .with("samples", samples)
        .with("clean_correct", tally.clean_correct)
        .with("robust_correct", tally.robust.matches('1').count());
    Ok(tally.median_distance().into_iter().fold(row, |row, median| row.with("median_distance", median)))
}
