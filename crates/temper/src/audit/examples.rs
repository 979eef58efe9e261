//! Attacked images, kept for a file that NumPy reads, and for PNG files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use adversarial::Threat;
use adversarial::search::Ball;
use burn::tensor::Tensor;
use temper_data::npz::NpzWriter;

use super::Subject;
use crate::error::AtPath;
use crate::images::labelled;
use crate::{Error, ImageSet, Result};

const FLOAT_BYTES: usize = size_of::<f32>();

/// The images that an attack has found so far. They wait in a scratch file, so that memory follows the batch and
/// an attack that is interrupted can go on.
#[derive(Debug)]
pub struct Examples<'a> {
    subject: &'a Subject,
    /// For each image its values and then the model's answer, as `f32`.
    scratch: File,
    path: PathBuf,
}

impl<'a> Examples<'a> {
    /// Opens the scratch file at `path`, and keeps its first `done` images.
    ///
    /// # Errors
    /// If it cannot be written, or has fewer.
    pub fn open(subject: &'a Subject, path: &Path, done: usize) -> Result<Self> {
        let scratch =
            File::options().create(true).truncate(false).read(true).write(true).open(path).at(path)?;
        let mut examples = Self { subject, scratch, path: path.to_owned() };
        let len = (done * (examples.image_len() + 1) * FLOAT_BYTES) as u64;
        if examples.scratch.metadata().at(path)?.len() < len {
            return Err(Error::Mismatch(format!(
                "{} lacks images that were attacked before",
                path.display()
            )));
        }
        examples.scratch.set_len(len).and_then(|()| examples.scratch.seek(SeekFrom::End(0))).at(path)?;
        Ok(examples)
    }

    fn image_len(&self) -> usize {
        self.subject.images().shape().iter().product()
    }

    fn arranged(&self, images: Tensor<4>) -> Vec<f32> {
        self.subject.model().stored.layout().arrange(images).into_data().iter::<f32>().collect()
    }

    /// Adds the next `attacked` images, `[batch, channels, height, width]`.
    ///
    /// # Errors
    /// If the scratch file cannot be written.
    pub fn add(&mut self, attacked: Tensor<4>) -> Result<()> {
        let answers = self.subject.model().stored.probabilities(attacked.clone())?.argmax(1).into_data();
        let values = self.arranged(attacked);
        let records = values.chunks(self.image_len()).zip(answers.iter::<f32>());
        let bytes = Vec::from_iter(
            records
                .flat_map(|(image, answer)| image.iter().copied().chain([answer]))
                .flat_map(f32::to_le_bytes),
        );
        self.scratch.write_all(&bytes).and_then(|()| self.scratch.sync_data()).at(&self.path)
    }

    /// Hands `take` the number and a PNG file of each image that the attack broke, once all are added. One that no longer
    /// fools the model within the `threat` when it has 8 bits is left out, which on [a grid](Threat::with_grid) none is.
    ///
    /// # Errors
    /// If an image is lacking. An error of `take` ends the work.
    pub fn for_each_png<E: From<Error>>(
        &self,
        threat: Threat,
        mut take: impl FnMut(usize, Vec<u8>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut reader = BufReader::new(&self.scratch);
        reader.rewind().at(&self.path)?;
        let mut record = vec![0; (self.image_len() + 1) * FLOAT_BYTES];
        for (index, answer) in self.subject.answers()?.into_iter().enumerate() {
            reader.read_exact(&mut record).at(&self.path)?;
            let mut values = Vec::from_iter(record.as_chunks().0.iter().copied().map(f32::from_le_bytes));
            let label = self.subject.images().labels()[index] as usize;
            if answer == label && values.pop() != Some(label as f32) {
                self.png(index, values, threat)?.map_or(Ok(()), |png| take(index, png))?;
            }
        }
        Ok(())
    }

    /// The file of number `index`, whose attacked values are `arranged` as the model takes them.
    fn png(&self, index: usize, arranged: Vec<f32>, threat: Threat) -> Result<Option<Vec<u8>>> {
        let model = self.subject.model();
        let images = self.subject.images();
        let shape = images.shape();
        let attacked = model.stored.layout().restore(Tensor::from_data(&arranged[..], &model.device), shape);
        let attacked = Vec::from_iter(attacked.into_data().iter::<f64>());
        let clean = Vec::from_iter(labelled(images, &[index], &model.device).0.into_data().iter::<f64>());
        let ball = Ball { threat: threat.with_grid(255)?, clean: &clean };
        let point = if threat.grid().is_some() { attacked } else { ball.on_grid(&attacked) };
        let pixels = Vec::from_iter(point.iter().map(|value| (255.0 * value).round() as u8));
        let answer =
            model.predict(&ImageSet::from_pixels(shape, pixels.clone(), vec![0])?)?.class_places()[0];
        let is_example = answer != images.labels()[index] as usize
            && ball.distance(&point) <= threat.epsilon() * (1.0 + 1e-4);
        Ok(is_example.then(|| temper_data::photos::input_png(&pixels, shape)).transpose()?)
    }

    /// Writes the arrays `inputs` (attacked), `clean`, `labels` and `predictions`, once all images are added.
    /// Images are from 0 to 1 and laid out as the model takes them, and classes are its outputs' numbers.
    ///
    /// # Errors
    /// If an image is lacking, or `output` fails.
    pub fn write_npz(&self, output: impl Write + Seek) -> io::Result<()> {
        let images = self.subject.images();
        let model = self.subject.model();
        let shape = [&[images.len()], &model.stored.layout().sample_shape(images.shape())[..]].concat();
        let record_len = self.image_len() + 1;
        let stored = |wants_answers: bool| {
            let mut reader = BufReader::new(&self.scratch);
            reader.rewind()?;
            let values = (0..images.len() * record_len).filter_map(move |index| {
                let mut bytes = [0; FLOAT_BYTES];
                let value = reader.read_exact(&mut bytes).map(|()| f32::from_le_bytes(bytes));
                (value.is_err() || (index + 1).is_multiple_of(record_len) == wants_answers).then_some(value)
            });
            io::Result::Ok(values)
        };
        let clean =
            (0..images.len()).flat_map(|index| self.arranged(labelled(images, &[index], &model.device).0));

        let mut file = NpzWriter::new(BufWriter::new(output));
        file.array("inputs", &shape, stored(false)?)?;
        file.array("clean", &shape, clean.map(Ok))?;
        file.array("labels", &shape[..1], images.labels().iter().map(|label| Ok(i64::from(*label))))?;
        file.array("predictions", &shape[..1], stored(true)?.map(|answer| Ok(answer? as i64)))?;
        file.finish()
    }
}
