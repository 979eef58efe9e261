//! Images through a backbone, a batch at a time.

use burn::tensor::{Tensor, TensorData};
use temper_data::{Album, Augmentation};
use temper_train::Archive;

use super::Work;
use crate::images::model::batch_size;
use crate::{Backbone, Device, Error, Result, images};

/// The features of some images.
pub(super) struct Features {
    /// `[images, views, width]`. The second view is the mirrored image's.
    pub values: Vec<f32>,
    pub views: usize,
    pub width: usize,
}

impl Features {
    /// Those of each image as it is.
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.width).step_by(self.views)
    }

    /// `[images · views, width]`.
    pub fn tensor(&self, device: &Device) -> Tensor<2> {
        Tensor::from_data(
            TensorData::new(self.values.clone(), [self.values.len() / self.width, self.width]),
            device,
        )
    }

    fn store(&self, name: &str, archive: &mut Archive) {
        archive.put_data(name, TensorData::new(self.values.clone(), [self.values.len()]));
    }
}

/// Which features are wanted.
#[derive(Clone, Copy)]
pub(super) struct Extraction<'a> {
    pub backbone: &'a Backbone,
    pub album: &'a Album,
    pub images: &'a [usize],
    pub views: usize,
    /// Their name in a checkpoint.
    pub name: &'a str,
}

impl Extraction<'_> {
    /// `[batch, views, width]`.
    pub fn of_batch(self, batch: &[usize], device: &Device) -> Result<Vec<f32>> {
        let images = self.album.read(batch, self.backbone.input().shape, Some(self.backbone.framing()))?;
        let images =
            images::tensor(&images, &Vec::from_iter(0..batch.len()), Augmentation::default(), 0, device);
        let mirrored = (self.views > 1).then(|| images.clone().flip([3]));
        let views = [images].into_iter().chain(mirrored).map(|view| self.backbone.features(view));
        let features = Tensor::cat(views.collect::<std::result::Result<_, _>>()?, 1);
        let values = Vec::from_iter(features.into_data().iter::<f32>());
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::Mismatch("the backbone's features are not finite".into()));
        }
        Ok(values)
    }
}

impl Work<'_, '_> {
    /// Computes the features that the checkpoint lacks, and adds them to `state`.
    pub(super) fn extract(&mut self, extraction: Extraction<'_>, state: &mut Archive) -> Result<Features> {
        let Extraction { backbone, images, views, name, .. } = extraction;
        let mut features = Features { values: Vec::new(), views, width: backbone.width() };
        self.resumption.restore(|archive| {
            let stored = archive.tensors().find(|(own, _)| *own == name);
            features.values.extend(stored.iter().flat_map(|(_, data)| data.iter::<f32>()));
            Ok(())
        })?;
        let done = images.len().min(features.values.len() / (views * features.width));
        self.advance(views * done)?;
        for batch in images[done..].chunks(batch_size(backbone.input().shape)) {
            features.values.extend(extraction.of_batch(batch, &self.device)?);
            self.resumption.offer(|| {
                let mut archive = state.clone();
                features.store(name, &mut archive);
                archive
            })?;
            self.advance(views * batch.len())?;
        }
        features.store(name, state);
        Ok(features)
    }
}
