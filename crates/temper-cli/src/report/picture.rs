//! A grid of small images.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use crate::Failure;

/// White pixels between images.
const GAP: usize = 2;

/// Rows of images of one shape.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// The file's name in `figures/`, without `.png`.
    pub name: String,
    /// What it shows.
    pub caption: String,
    /// `[channels, height, width]`, with 1 or 3 channels.
    pub shape: [usize; 3],
    /// Each row's images as `[images, channels, height, width]`, from 0 to 1.
    pub rows: Vec<Vec<f32>>,
    /// For each row, what is written under each image. Without any, the page shows the plain grid.
    pub labels: Vec<Vec<String>>,
}

impl Picture {
    /// A PNG file for each image of number `row`.
    pub(super) fn pngs_of(&self, row: usize) -> impl Iterator<Item = Result<Vec<u8>, Failure>> {
        let alone =
            |values: &[f32]| Self { shape: self.shape, rows: vec![values.to_vec()], ..Self::default() };
        self.rows[row].chunks(self.shape.iter().product()).map(move |values| alone(values).to_png())
    }

    pub(super) fn to_png(&self) -> Result<Vec<u8>, Failure> {
        let [channels, height, width] = self.shape;
        let columns = self.rows.iter().map(|row| row.len() / (channels * height * width)).max().unwrap_or(0);
        let grid = RgbImage::from_fn(
            (columns * (width + GAP)).saturating_sub(GAP) as u32,
            (self.rows.len() * (height + GAP)).saturating_sub(GAP) as u32,
            |x, y| {
                let (column, row) = (x as usize / (width + GAP), y as usize / (height + GAP));
                let (x, y) = (x as usize % (width + GAP), y as usize % (height + GAP));
                Rgb(std::array::from_fn(|channel| {
                    let value = self.rows[row]
                        .get(((column * channels + channel % channels) * height + y) * width + x);
                    value
                        .filter(|_| x < width && y < height)
                        .map_or(255, |value| (value * 255.0).round() as u8)
                }))
            },
        );
        let mut png = Cursor::new(Vec::new());
        grid.write_to(&mut png, ImageFormat::Png)?;
        Ok(png.into_inner())
    }
}
