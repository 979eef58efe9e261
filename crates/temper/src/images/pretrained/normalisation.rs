//! Finding the normalisation of a backbone whose file does not give it. With the wrong one, its features can be noise.

use temper_train::shuffled;

use super::Work;
use super::features::Extraction;
use crate::images::model::batch_size;
use crate::images::normalisation::USUAL;
use crate::{Backbone, Event, Result};

const MOST_IMAGES: usize = 64;
/// They come from so many classes, so that each has neighbours of its own.
const MOST_CLASSES: usize = 8;
/// Another normalisation replaces the first only if it errs this share as often, and by so many images less.
const CLEAR_SHARE: f64 = 0.7;
const CLEAR_IMAGES: usize = 4;

impl Work<'_, '_> {
    /// `backbone` with its first guess, unless a usual normalisation keeps the classes clearly better apart.
    pub(super) fn settle_normalisation(&mut self, backbone: Backbone) -> Result<Backbone> {
        if !backbone.guesses_normalisation() {
            return Ok(backbone);
        }
        let labels = self.data.train.labels();
        let order = shuffled(self.kept.len(), self.params.seed).into_iter().map(|place| self.kept[place]);
        let images =
            Vec::from_iter(order.filter(|image| (labels[*image] as usize) < MOST_CLASSES).take(MOST_IMAGES));
        let own = self.neighbour_errors(&backbone, &images);
        let mut most = own.as_ref().map_or(usize::MAX, |errors| {
            (errors + 1).saturating_sub(CLEAR_IMAGES).min((CLEAR_SHARE * *errors as f64) as usize + 1)
        });
        let mut name = USUAL[if backbone.input().shape[0] == 3 { 0 } else { USUAL.len() - 1 }].name;
        let mut best = backbone.clone();
        // Those of the data sets are too like one another to tell apart.
        for usual in &USUAL[3..] {
            let Some(input) = usual.input(backbone.input().shape).filter(|_| most > 0) else { continue };
            let other = backbone.clone().with_input(input)?;
            // A scale that overflows the network is not its own.
            if let Some(errors) = self.neighbour_errors(&other, &images).ok().filter(|errors| *errors < most)
            {
                most = errors;
                name = usual.name;
                best = other;
            }
        }
        if most == usize::MAX {
            own?;
        }
        self.observer.tell(Event::Normalisation(name))?;
        Ok(best)
    }

    /// The number of `images` whose features point most like those of an image of another class.
    fn neighbour_errors(&self, backbone: &Backbone, images: &[usize]) -> Result<usize> {
        let album = &self.data.train;
        let extraction = Extraction { backbone, album, images, views: 1, name: "" };
        let batches = images.chunks(batch_size(backbone.input().shape));
        let values = batches
            .map(|batch| extraction.of_batch(batch, &self.device))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let width = backbone.width();
        let mean = |column: usize| values[column..].iter().step_by(width).sum::<f32>() / images.len() as f32;
        let centre = Vec::from_iter((0..width.min(values.len())).map(mean));
        let centred = |row: &[f32]| {
            Vec::from_iter(row.iter().zip(&centre).map(|(value, mean)| f64::from(value - mean)))
        };
        let rows = Vec::from_iter(values.chunks(width).map(centred));
        let dot = |a: usize, b: usize| rows[a].iter().zip(&rows[b]).map(|(a, b)| a * b).sum::<f64>();
        let is_wrong = |own: &usize| {
            let others = (0..rows.len()).filter(|other| other != own);
            let likenesses = others.map(|other| (dot(*own, other) / dot(other, other).sqrt(), other));
            let nearest = likenesses.max_by(|a, b| a.0.total_cmp(&b.0));
            nearest.is_some_and(|(_, other)| album.labels()[images[other]] != album.labels()[images[*own]])
        };
        Ok((0..rows.len()).filter(is_wrong).count())
    }
}
