//! Any ONNX file of images as a backbone.

use temper_data::photos::{Framing, Margin};
use temper_graph::{Element, OnnxModel, OnnxWriter, Wire};

use super::folder::{IMAGENET_DEVIATION, IMAGENET_MEAN};
use super::{Backbone, Preprocessing};
use crate::error::check_fit;
use crate::{ImageInput, ImageLayout, OnnxClassifier, Result};

/// The side of the images where a file leaves it open.
const USUAL_SIDE: usize = 224;
/// More features than this are no summary of an image.
const MAX_WIDTH: usize = 1 << 16;

pub(super) fn open(file: OnnxModel, side: Option<usize>) -> Result<Backbone> {
    let classifier = OnnxClassifier::new(file.without_head())?;
    let [height, width] = classifier.size().unwrap_or([side.unwrap_or(USUAL_SIDE); 2]);
    let problem = format_args!("the file takes only images of {height} × {width}");
    check_fit(side.is_none_or(|side| [side; 2] == [height, width]), problem)?;
    let shape = [classifier.channels(), height, width];

    let mut input = ImageInput::raw(shape);
    input.check()?;
    let takes_bytes = file.input_element() == Some(Element::Byte);
    let is_guessed = !takes_bytes && classifier.classes().is_none();
    if takes_bytes {
        input.deviation.fill(255f32.recip());
    } else if is_guessed && shape[0] == 3 {
        input = ImageInput { shape, mean: IMAGENET_MEAN.into(), deviation: IMAGENET_DEVIATION.into() };
    }
    let layout = classifier.layout();
    let sample_shape = layout.sample_shape(shape);
    let output_shape = classifier.file().graph(&sample_shape)?.output_shape().to_vec();
    let framing = Framing { cover: [height, width], margin: Margin::Down };
    let backbone = Backbone::new(Preprocessing { input, framing, is_guessed }, |writer, images| {
        let images = match layout {
            ImageLayout::ChannelsFirst => images,
            ImageLayout::ChannelsLast => writer.transpose(images, &[0, 2, 3, 1]),
            ImageLayout::Plane | ImageLayout::Flat => writer.reshape(
                images,
                &Vec::from_iter([0].into_iter().chain(sample_shape.iter().map(|side| *side as i64))),
            ),
        };
        Ok(pooled(writer, writer.embed(classifier.file(), images), &output_shape))
    })?;
    let problem =
        format_args!("it gives {} values for an image, which are too many to be features", backbone.width());
    check_fit(backbone.width() <= MAX_WIDTH, problem).map(|()| backbone)
}

/// A row of features from an `output` that has this `shape` for a sample.
fn pooled(writer: &OnnxWriter, output: Wire, shape: &[usize]) -> Wire {
    let flat = |values| writer.op("Flatten", &[values]);
    let mean = |channels_first| flat(writer.op("GlobalAveragePool", &[channels_first]));
    match *shape {
        // The first of a transformer's tokens may or may not be a class token.
        [tokens, _] if tokens > 1 => {
            let first = flat(writer.along("Gather", &[output, writer.ints(&[0])], 1));
            writer.along("Concat", &[first, mean(writer.transpose(output, &[0, 2, 1]))], 1)
        }
        [channels, _, width] if channels >= width => mean(output),
        [_, _, _] => mean(writer.transpose(output, &[0, 3, 1, 2])),
        _ => flat(output),
    }
}
