//! Backbones against transformers and timm (scripts/make_backbone_fixtures.py), and heads on them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use burn::tensor::{Tensor, TensorData};
use temper::*;
use temper_data::photos::{Reading, read_images_with};
use temper_graph::{Element, OnnxWriter};
use temper_testing::{assert_near, devices, fixture, numbers, values};

use crate::cpu;

const FEATURES: &[u8] = include_bytes!("../fixtures/backbones/features.safetensors");

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/backbones").join(name)
}

/// From the photos' files on, so the preprocessing is held too.
fn assert_features_are_the_peers(name: &str, path: &Path, device: &Device) {
    let backbone = Backbone::open(path, None, device).unwrap();
    let shape = backbone.input().shape;
    let reading = Reading { framing: Some(backbone.framing()), ..Reading::of_shape(shape) };
    let pixels = read_images_with(&["wide.png", "narrow.png"].map(folder), reading).unwrap();
    let pixels = Vec::from_iter(pixels.into_iter().map(|byte| f32::from(byte) / 255.0));
    let images = Tensor::<4>::from_data(TensorData::new(pixels, [&[2], &shape[..]].concat()), device);
    let expected = Vec::from_iter(fixture(FEATURES, name).iter::<f64>());
    let found = numbers(&backbone.features(images.clone()).unwrap());
    let largest =
        found.iter().zip(&expected).map(|(found, expected)| (found - expected).abs()).fold(0.0, f64::max);
    println!("{name}: {largest:e}");
    assert!(found.len() == expected.len() && largest < 1e-4, "{name} differs by {largest}");
    if let Some(resnet) = backbone.resnet() {
        assert_near(&numbers(&resnet.forward(backbone.input().normalize(images))), &expected, 1e-4, name);
    }
}

#[test]
fn tiny_backbones_give_the_features_of_their_own_libraries() {
    for device in devices!(all) {
        for name in ["dinov2", "resnet18", "resnet50"] {
            assert_features_are_the_peers(name, &folder(name), &device);
        }
    }
}

#[cfg(feature = "download")]
#[test]
#[ignore = "it downloads 240 MB"]
fn published_backbones_are_fetched_and_give_the_features_of_their_own_libraries() {
    for published in &hub::BACKBONES {
        assert_features_are_the_peers(published.name, &published.fetch(|_, _| ()).unwrap(), &cpu());
    }
}

/// Noisy images of 10 × 10 that are brighter in the channel of their class, which has so many `counts` of them.
fn tinted(counts: &[usize], seed: u64) -> Split {
    let labels = Vec::from_iter((0..).zip(counts).flat_map(|(label, count)| vec![label; *count]));
    let noise = values(300 * labels.len(), seed).into_iter().enumerate();
    let tint = |place: usize| if place / 100 % 3 == labels[place / 300] as usize { 170.0 } else { 70.0 };
    let pixels = noise.map(|(place, noise)| (tint(place) + 50.0 * noise) as u8).collect();
    let classes = ["red", "green", "blue"][..counts.len()].iter().map(ToString::to_string).collect();
    Split::new(ImageSet::from_pixels([3, 10, 10], pixels, labels).unwrap(), classes).unwrap()
}

fn params(backbone: PathBuf) -> PretrainedParams {
    PretrainedParams { device: Some(cpu()), ..PretrainedParams::new(backbone) }
}

fn accuracy(model: &ImageModel, data: &Split) -> f64 {
    model.evaluate(data).unwrap().metrics()[0].model.value
}

#[test]
fn a_head_learns_rare_classes_and_its_file_and_its_export_hold_the_backbone() -> Result<()> {
    let mut scores = None;
    let model = PretrainedParams { flip: true, ..params(folder("dinov2")) }.fit(
        &tinted(&[20, 4, 1], 0).into(),
        |event| {
            if let Event::Head(found) = event {
                scores = Some(found.clone());
            }
        },
    )?;
    let scores = scores.unwrap();
    assert!(
        scores.images == 24 && scores.accuracy.value == 1.0 && scores.cascade_loss.is_some(),
        "{scores:?}"
    );
    let unseen = tinted(&[6, 6, 6], 1);
    assert_eq!(accuracy(&model, &unseen), 1.0);

    let expected = model.predict(&unseen.train)?;
    assert_eq!(ImageModel::from_bytes(&model.to_bytes(), &cpu())?.predict(&unseen.train)?, expected);
    let exported =
        temper_graph::OnnxModel::from_bytes(model.to_onnx()?).unwrap().graph(&[3, 20, 20]).unwrap();
    let (images, _) = images::labelled(&model.framed(unseen.train), &[0, 7, 17], &cpu());
    let own = numbers(&model.network().probabilities(images.clone())?);
    assert_near(&numbers(&exported.forward(images).unwrap()), &own, 1e-5, "the export");
    Ok(())
}

#[test]
fn fine_tuning_moves_the_weights_and_an_interrupted_fit_ends_alike() -> Result<()> {
    let data = Collection::from(tinted(&[6, 6], 2));
    let unseen = tinted(&[5, 5], 3);
    let frozen = params(folder("resnet18"));
    let tuning =
        PretrainedParams { fine_tune: true, steps: Some(6), batch_size: 3, start_k: 2, ..frozen.clone() };
    let whole = tuning.fit(&data, |_| ())?;
    assert_eq!(accuracy(&whole, &unseen), 1.0);
    assert_ne!(whole.predict(&unseen.train)?, frozen.fit(&data, |_| ())?.predict(&unseen.train)?);

    let place = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::beside(place.path().join("model"), Duration::ZERO);
    let kept = PretrainedParams { checkpoints: Some(checkpoints.clone()), ..tuning };
    for share in [0.05, 0.6] {
        let stop = |event: Event<'_>| match event {
            Event::Progress(done) if done > share => Flow::Stop,
            _ => Flow::Continue,
        };
        assert!(matches!(kept.fit(&data, stop), Err(Error::Cancelled)));
    }
    let mut resumptions = 0;
    let mut count = |event: Event<'_>| resumptions += usize::from(matches!(event, Event::Resumed(_)));
    assert_eq!(kept.fit(&data, &mut count)?.predict(&unseen.train)?, whole.predict(&unseen.train)?);
    PretrainedParams { fine_tune: false, ..kept }.fit(&data, &mut count)?;
    assert_eq!(resumptions, 1);
    checkpoints.clear();
    assert_eq!(place.path().read_dir().unwrap().count(), 0);

    let error =
        PretrainedParams { fine_tune: true, ..params(folder("dinov2")) }.fit(&data, |_| ()).unwrap_err();
    assert!(error.to_string().starts_with("`fine_tune` needs a ResNet"), "{error}");
    Ok(())
}

/// As Keras writes one: channels last, and for values from 0 to 255. Its own head tells nothing apart.
#[test]
fn an_onnx_classifier_loses_its_head_and_gets_the_normalisation_that_it_needs() -> Result<()> {
    let writer = OnnxWriter::default();
    let images = writer.input("images", Element::Float, &[10, 10, 3]);
    let bright = writer.op("Relu", &[writer.op("Sub", &[images, writer.float(100.0)])]);
    let means = writer.op("GlobalAveragePool", &[writer.transpose(bright, &[0, 3, 1, 2])]);
    let logits = writer.op("MatMul", &[writer.op("Flatten", &[means]), writer.floats(&[3, 2], [0.0; 6])]);
    writer.output("scores", writer.op("Softmax", &[logits]), Element::Float, &[2]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, writer.finish(&[]).unwrap()).unwrap();

    let mut name = "";
    let model = params(file.path().into()).fit(&tinted(&[5, 5, 5], 4).into(), |event| {
        if let Event::Normalisation(found) = event {
            name = found;
        }
    })?;
    assert_eq!((name, accuracy(&model, &tinted(&[4, 4, 4], 5))), ("that to 0 to 255", 1.0));
    Ok(())
}
