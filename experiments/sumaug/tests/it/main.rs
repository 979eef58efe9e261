//! `temper-sumaug` as a user runs it.

mod study;
mod tool;

use image::{Rgb, RgbImage};
use temper_testing::Sandbox;

/// A cascade and a baseline of a few steps, on the photos below.
const TINY: &str = "data = \"photos\"\nimage_size = 8\nper_class = [5]\nrepeats = 1\nbatch_size = 2\n\
                    stage_epochs = [1, 2, 2, 2]\nbaseline_epochs = 2\ntta_draws = 3\nrecord_every = 1\n";

/// In the order of their names, each with the channel that is bright in it.
const CLASSES: [&str; 3] = ["<b>", "=1+1", "écureuil"];

/// With `photos/`: eight images of many sizes in each class.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-sumaug"), TINY);
    for (bright, class) in CLASSES.iter().enumerate() {
        let folder = sandbox.path(&format!("photos/{class}"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("Thumbs.db"), "left by Windows").unwrap();
        for number in 0..8 {
            let level = |x: u32, y: u32, channel| {
                (if channel == bright { 150 } else { 0 } + (x * 7 + y * 13) * (number + 1) % 100) as u8
            };
            let photo = RgbImage::from_fn(10 + 5 * number, 40 - 3 * number, |x, y| {
                Rgb([0, 1, 2].map(|channel| level(x, y, channel)))
            });
            photo.save(folder.join(format!("{number}.{}", ["JPG", "png"][number as usize % 2]))).unwrap();
        }
    }
    sandbox
}
