//! One attack at one ε, or one corruption, and what the report needs of it.

use base64::prelude::{BASE64_STANDARD, Engine};
use temper::audit::{
    AttackName, AttackedRows, CorruptionName, Examples, Masking, Score, Subject, TableSubject, Tally,
};
use temper::audit::{marks, median};
use temper_lab::{Failure, Row, TrialContext, write_cells};

use super::{Config, Target, Trial};

/// The most rows of a table that a trial keeps for the report.
const SHOWN_ROWS: usize = 8;

pub(super) fn run(
    config: &Config,
    target: &Target,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    match *trial {
        Trial::Attack { attack, epsilon, .. } => {
            let epsilon = epsilon.ok_or("ε is not settled")?;
            let mut run = AttackRun { config, attack, epsilon, seed: context.seed("attack", &[]), context };
            Ok(vec![match target {
                Target::Images(subject) => run.on_images(subject)?,
                Target::Table(subject) => run.on_table(subject)?,
            }])
        }
        Trial::Corruption(corruption) => corrupt(target, corruption, context).map(|()| Vec::new()),
    }
}

/// Its rows are details, since they go to a file of their own.
fn corrupt(
    target: &Target,
    corruption: CorruptionName,
    context: &mut TrialContext<'_>,
) -> Result<(), Failure> {
    for severity in 1..=CorruptionName::SEVERITIES {
        let seed = context.seed(&format!("severity {severity}"), &["corruption"]);
        let found = match target {
            Target::Images(subject) => subject.corrupted(corruption, severity, seed)?,
            Target::Table(subject) => subject.corrupted(corruption, severity, seed)?,
        };
        let row = Row::new().with("severity", severity).with("samples", found.samples);
        context.add_detail(&match found.score {
            Score::Correct(correct) => row.with("correct", correct),
            Score::Rmse(error) => row.with("rmse", error),
        });
    }
    Ok(())
}

struct AttackRun<'a, 'b> {
    config: &'a Config,
    attack: AttackName,
    epsilon: f64,
    seed: u64,
    context: &'a mut TrialContext<'b>,
}

impl AttackRun<'_, '_> {
    fn name(&self) -> String {
        format!("{}_{}", self.attack, self.epsilon)
    }

    fn checks_gradients(&self) -> bool {
        self.config.checked_trial() == Some((self.attack, self.epsilon))
    }

    fn note_masking(&mut self, signs: Vec<Masking>, samples: usize) {
        for sign in signs {
            self.context.add_detail(&Row::new().with("sign", sign).with("samples", samples));
        }
    }

    fn on_images(&mut self, subject: &Subject) -> Result<Row, Failure> {
        let audit = self.config.audit();
        let threat = audit.threat(self.epsilon)?;
        let attack = self.attack.build(threat, audit.budget, self.seed)?;
        let checkpoint = self.context.take_checkpoint().map(|bytes| serde_json::from_slice(&bytes));
        let mut tally: Tally = checkpoint.transpose()?.unwrap_or_default();
        let open = || Examples::open(subject, &self.context.scratch_path(), tally.robust.len());
        let mut examples = self.config.save_examples.then(open).transpose()?;
        while let Some(attacked) = subject.attack_next(&attack, audit.batch_size, self.seed, &mut tally)? {
            examples.as_mut().map_or(Ok(()), |examples| examples.add(attacked))?;
            let state = || serde_json::to_vec(&tally).expect("a tally is plain data");
            self.context.reached(subject.share_done(&tally), state)?;
        }
        if let Some(examples) = examples {
            let name = self.name();
            self.context.save_example(&format!("{name}.npz"), |file| Ok(examples.write_npz(file)?))?;
            let digits = subject.images().len().ilog10() as usize + 1;
            let mut files = 0;
            examples.for_each_png(threat, |index, png| {
                files += 1;
                self.context.save_example(&format!("{name}/{index:0digits$}.png"), |file| {
                    Ok(std::io::Write::write_all(file, &png)?)
                })
            })?;
            self.context.add_detail(&Row::new().with("files", files));
        }
        self.context.add_detail(&Row::new().with("robust", &tally.robust));
        for shown in &tally.broken {
            let row = Row::new()
                .with("index", shown.index)
                .with("answer", shown.answer)
                .with("magnification", shown.magnification);
            let row = row.with("pixels", BASE64_STANDARD.encode(&shown.pixels));
            self.context.add_detail(&row.with("change", BASE64_STANDARD.encode(&shown.change)));
        }
        if self.checks_gradients() {
            self.note_masking(subject.masking(threat, self.seed)?, subject.checked());
        }
        let row = Row::new()
            .with("samples", subject.images().len())
            .with("clean_correct", tally.clean_correct)
            .with("robust_correct", tally.robust.matches('1').count());
        Ok(median(&tally.distances).into_iter().fold(row, |row, median| row.with("median_distance", median)))
    }

    fn on_table(&mut self, subject: &TableSubject) -> Result<Row, Failure> {
        let budget = self.config.audit().budget;
        let checkpoint = self.context.take_checkpoint().map(|bytes| serde_json::from_slice(&bytes));
        let mut attacked: AttackedRows = checkpoint.transpose()?.unwrap_or_default();
        while let Some(done) =
            subject.attack_next((self.attack, self.epsilon), budget, self.seed, &mut attacked)?
        {
            self.context.reached(done, || serde_json::to_vec(&attacked).expect("rows are plain data"))?;
        }
        self.save_rows(subject, &attacked)?;
        if self.checks_gradients() {
            self.note_masking(subject.masking(self.epsilon)?, subject.checked());
        }
        let robust = subject.robust(&attacked);
        let shifts = subject.shifts(&attacked);
        let samples = subject.truths().len();
        let mut shown = Vec::from_iter(0..samples);
        let row = Row::new().with("samples", samples);
        let row = match subject.score(subject.answers()) {
            Score::Correct(correct) => {
                shown.retain(|row| !robust[*row] && subject.answers()[*row] == subject.truths()[*row]);
                self.context.add_detail(&Row::new().with("robust", marks(&robust)));
                row.with("clean_correct", correct)
                    .with("robust_correct", robust.iter().filter(|robust| **robust).count())
            }
            Score::Rmse(error) => {
                shown.sort_by(|a, b| shifts[*b].total_cmp(&shifts[*a]));
                self.context.add_detail(&Row::new().with("shifts", serde_json::to_string(&shifts)?));
                let row = row
                    .with("clean_rmse", error)
                    .with("mean_shift", shifts.iter().sum::<f64>() / samples as f64);
                row.with("median_shift", median(&shifts).unwrap_or(0.0)).with("max_shift", shifts[shown[0]])
            }
        };
        for index in shown.into_iter().take(SHOWN_ROWS) {
            let changes = subject.changes(&attacked, index).into_iter().map(|change| change.to_string());
            let detail = Row::new().with("index", index).with("answer", attacked.answers()[index]);
            self.context.add_detail(&detail.with("changes", temper_data::table::listed(changes)));
        }
        Ok(row)
    }

    /// The answers have a file of their own, since more columns would keep a table without a header from being read.
    fn save_rows(&self, subject: &TableSubject, attacked: &AttackedRows) -> Result<(), Failure> {
        let rows = || 0..subject.truths().len();
        let cells = subject.header().into_iter().chain(rows().map(|row| subject.written(attacked, row)));
        self.context.save_example(&format!("{}.csv", self.name()), |file| write_cells(file, cells))?;
        let header = ["line", "target", "clean_prediction", "prediction"].map(String::from).into();
        let answers = rows().map(|row| {
            let answers = [subject.truths(), subject.answers(), attacked.answers()]
                .map(|all| subject.answer_text(all[row]));
            [subject.line(row).to_string()].into_iter().chain(answers).collect()
        });
        let name = format!("answers/{}.csv", self.name());
        self.context.save_example(&name, |file| write_cells(file, [header].into_iter().chain(answers)))
    }
}
