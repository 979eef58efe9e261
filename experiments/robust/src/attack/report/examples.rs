//! Some images or rows that were broken, each at the smallest ε that did it.

use base64::prelude::{BASE64_STANDARD, Engine};
use temper::ImageSet;
use temper::audit::{Shown, Subject, TableSubject, unmarked};
use temper::evaluation::significant;
use temper_data::Augmentation;
use temper_lab::{Failure, Picture, Report, Row, SummaryTable};

use super::{Facts, Target};
use crate::rows::short_epsilon;

const MAX_EXAMPLES: usize = 6;

/// The attack and the size of the trial that kept `detail`.
fn origin(detail: &Row) -> String {
    let attack = detail.text("attack").unwrap_or_default();
    match detail.number("epsilon") {
        Some(f64::INFINITY) => attack.into(),
        _ => format!("{attack}, ε = {}", short_epsilon(detail)),
    }
}

fn values(bytes: &[u8]) -> Vec<f32> {
    bytes.iter().map(|byte| f32::from(*byte) / 255.0).collect()
}

impl Facts<'_> {
    pub(super) fn add_examples(&self, report: &mut Report) -> Result<(), Failure> {
        match self.target {
            Target::Images(subject) => report.pictures.extend(self.picture(subject)?),
            Target::Table(subject) => report.tables.extend(self.rows(subject)),
        }
        let files: f64 = self.details.0.iter().filter_map(|row| row.number("files")).sum();
        let broken = self
            .audit
            .results
            .iter()
            .map(|result| result.clean_correct.saturating_sub(super::count(&result.robust)));
        let broken = broken.sum::<usize>() as f64;
        if self.config.save_examples && matches!(self.target, Target::Images(_)) && files < broken {
            report.introduction.push(format!(
                "Of the {broken} broken images, {files} still fool the model within ε once they have 8 bits, and only those are saved as PNG files. With quantize = true, all do."
            ));
        }
        Ok(())
    }

    /// The details in the order in which their examples are preferred. A regression shows its farthest pushes.
    fn preferred(&self) -> Vec<&Row> {
        let mut details = Vec::from_iter(self.details.0.iter().filter(|row| row.text("attack").is_some()));
        let sign = if self.classes.is_empty() { -1.0 } else { 1.0 };
        let size = |row: &Row| sign * row.number("epsilon").unwrap_or(0.0);
        details.sort_by(|a, b| size(a).total_cmp(&size(b)));
        details
    }

    fn rows(&self, subject: &TableSubject) -> Option<SummaryTable> {
        let mut seen = std::collections::HashSet::new();
        let text = |answer: f64| {
            if self.classes.is_empty() { subject.short_text(answer) } else { subject.answer_text(answer) }
        };
        let line = |detail: &Row| {
            let index = Some(detail.number("index")? as usize).filter(|index| seen.insert(*index))?;
            let answers = [self.truths[index], self.answers[index], detail.number("answer")?].map(text);
            let cells = [subject.line(index).to_string()].into_iter().chain(answers);
            Some(cells.chain([origin(detail), detail.text("changes")?.into()]).collect())
        };
        let rows = Vec::from_iter(self.preferred().into_iter().filter_map(line).take(MAX_EXAMPLES));
        let header = ["line", "true", "predicted", "attacked", "by", "changes"].map(String::from).into();
        (!rows.is_empty()).then(|| SummaryTable { title: "Some attacked rows".into(), header, rows })
    }

    fn picture(&self, subject: &Subject) -> Result<Option<Picture>, Failure> {
        let mut seen = std::collections::HashSet::new();
        let mut picture = Picture {
            name: "attacked-images".into(),
            caption: "Images that were broken: as they are, as the attack left them, and the change between the two, with grey for none.".into(),
            shape: subject.images().shape(),
            ..Picture::default()
        };
        for detail in self.preferred() {
            for shown in self.shown(subject, detail)? {
                if seen.len() == MAX_EXAMPLES || !seen.insert(shown.index) {
                    continue;
                }
                let clean = subject.images().batch(&[shown.index], Augmentation::default(), 0);
                picture.rows.push([clean, values(&shown.pixels), values(&shown.change)].concat());
                picture.labels.push(vec![
                    format!("true: {}", self.classes[self.truths[shown.index] as usize]),
                    format!("predicted: {}", self.classes[shown.answer]),
                    format!("change × {}; {}", significant(shown.magnification, 2), origin(detail)),
                ]);
            }
        }
        Ok(Some(picture).filter(|picture| !picture.rows.is_empty()))
    }

    /// The broken images that `detail` holds.
    fn shown(&self, subject: &Subject, detail: &Row) -> Result<Vec<Shown>, Failure> {
        let bytes = |column: &str| BASE64_STANDARD.decode(detail.text(column).unwrap_or_default());
        if let (Some(index), Some(answer), Some(magnification)) =
            (detail.number("index"), detail.number("answer"), detail.number("magnification"))
        {
            let [index, answer] = [index, answer].map(|number| number as usize);
            return Ok(vec![Shown {
                index,
                answer,
                pixels: bytes("pixels")?,
                change: bytes("change")?,
                magnification,
            }]);
        }
        // A run of format 1 kept its first images, broken or not, without the answers.
        let shape = subject.images().shape();
        let pixels = bytes("images")?;
        let robust = unmarked(detail.text("robust").unwrap_or_default());
        let mut shown = Vec::new();
        for (index, pixels) in
            pixels.chunks(shape.iter().product()).enumerate().filter(|(index, _)| !robust[*index])
        {
            let image = ImageSet::from_pixels(shape, pixels.to_vec(), vec![0])?;
            let answer = subject.model().predict(&image)?.class_places()[0];
            if self.truths[index] == self.answers[index] && self.truths[index] != answer as f64 {
                let clean = subject.images().batch(&[index], Augmentation::default(), 0);
                shown.push(Shown::new(index, answer, &clean, &values(pixels)));
            }
        }
        Ok(shown)
    }
}
