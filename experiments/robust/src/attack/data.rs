//! Loading the model to attack, and its images.

use std::path::Path;

use temper::audit::{CorruptionName, Subject};
use temper::images::Known;
use temper::{Device, ImageModel, OpenOnnx};
use temper_data::photos::Reading;
use temper_data::sha256;
use temper_lab::data::{ImageSetName, Images};
use temper_lab::{Failure, Invalid, Loaded, RunFormat};
use temper_models::{is_model_file, is_table_model_file};

use super::{Config, Target, table};

/// A model with its images.
struct Opened {
    model: ImageModel,
    images: Images,
    /// What was decided about the model, each as a phrase that starts with a comma.
    remarks: String,
    /// What tells the model from another: its file, with the weights that lie beside it.
    bytes: Vec<u8>,
}

/// With `recorded`, the data source of a run of format 1, all is read as that run read it.
pub(super) fn load(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
    recorded: Option<&str>,
) -> Result<Loaded<Target>, Failure> {
    Invalid::unless(!config.model.is_empty(), "model", "is not set; give the file with --model")?;
    let bytes = std::fs::read(&config.model).map_err(|cause| in_file(config, cause))?;
    let is_named_onnx =
        Path::new(&config.model).extension().is_some_and(|end| end.eq_ignore_ascii_case("onnx"));
    let bytes = (!is_named_onnx || is_model_file(&bytes)).then_some(bytes);
    let is_table = match &bytes {
        Some(bytes) => is_table_model_file(bytes),
        None => path.is_some_and(|path| {
            path.is_file() && !temper_data::holds_images(path) && !temper_data::npz::is_here(path)
        }),
    };
    CorruptionName::resolve(&config.corruptions, is_table)?;
    Ok(if is_table {
        table::load(config, path, device, bytes)?.map(Target::Table)
    } else {
        load_images(config, path, device, recorded, bytes)?.map(Target::Images)
    })
}

/// Without `bytes`, the model is an ONNX file.
fn load_images(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
    recorded: Option<&str>,
    bytes: Option<Vec<u8>>,
) -> Result<Loaded<Subject>, Failure> {
    let format = if recorded.is_some() { RunFormat::Format1 } else { RunFormat::Current };
    let is_foreign = !bytes.as_deref().is_some_and(is_model_file);
    let read = |reading| {
        let problem = "or --data must give the images for weights that were trained elsewhere. The embedded digits are from MNIST's training set, and would flatter a model of MNIST";
        Invalid::unless(!is_foreign || path.is_some() || config.dataset.is_some(), "dataset", problem)?;
        Images::load(config.dataset.unwrap_or(ImageSetName::Sample), path, reading, format)
    };
    let Opened { model, images, remarks, bytes } = match bytes {
        None => open_onnx(config, path, device, read)?,
        Some(bytes) if !is_foreign || config.arch.is_empty() => {
            let model = open_model_file(config, &bytes, device)?;
            Opened { images: read(model.reading())?, model, remarks: String::new(), bytes }
        }
        Some(bytes) => open_pytorch(config, bytes, device, format, read)?,
    };

    let split = &model.split_of(images.photos).map_err(|cause| format!("{}: {cause}", images.name))?;
    let Known { images: known, left_out, outputs, .. } =
        model.known(split).map_err(|cause| format!("{}: {cause}", images.name))?;
    let subject = Subject::new(&model, &known, &split.train, &config.audit())?;
    let others = if left_out > 0 {
        format!(", without {left_out} of classes that the model lacks")
    } else {
        String::new()
    };
    let kind = if split.test.is_empty() { "images, with no test part" } else { "test images" };
    let census = format!("({} of {} {kind}{others})", subject.images().len(), known.len());
    // A folder's name decides which output its images belong to. Format 1 left that out of its digest, so there
    // a renamed class shows only in the number of images that the model knows.
    let is_as_recorded = recorded.is_some_and(|recorded| recorded.contains(&census));
    let meaning = if is_as_recorded { String::new() } else { format!("{outputs:?}") };
    Ok(Loaded {
        source: format!("{} {census}, and the model {}{remarks}", images.name, config.model),
        digest: sha256([split.digest().as_bytes(), &bytes, meaning.as_bytes()]),
        data: subject,
    })
}

/// The side of a folder's images, for weights that leave it open.
fn side(config: &Config) -> usize {
    config.image_size.count().unwrap_or(32)
}

pub(super) fn in_file(config: &Config, cause: impl std::fmt::Display) -> Failure {
    format!("{}: {cause}", config.model).into()
}

fn open_model_file(config: &Config, bytes: &[u8], device: &Device) -> Result<ImageModel, Failure> {
    let is_ours = is_model_file(bytes);
    if is_ours {
        config.check_set_up_is_unset()?;
    }
    let hint = if is_ours {
        ""
    } else {
        ". An ONNX file's name must end in .onnx. For PyTorch's weights, name the network, as in --set arch=small-cnn"
    };
    ImageModel::from_bytes(bytes, device).map_err(|cause| in_file(config, format_args!("{cause}{hint}")))
}

/// An error about a key stays one, and any other names the model's file.
pub(super) fn located(config: &Config, error: temper::Error) -> Failure {
    match error {
        temper::Error::Setting(invalid) => invalid.into(),
        other => in_file(config, other),
    }
}

/// A remark on the outputs' classes, unless they are plainly the data's.
fn class_remark(model: &ImageModel, images: &Images) -> String {
    let classes = model.network().classes();
    let own = &images.photos.split.classes;
    let is_numbered =
        own.iter().all(|class| class.parse().is_ok_and(|output: usize| classes.get(output) == Some(class)));
    if classes == own || is_numbered && classes.len() > own.len() {
        return String::new();
    }
    format!(", whose outputs are {}", temper_data::table::listed(classes.iter().cloned()))
}

fn open_onnx(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
    read: impl Fn(Reading) -> Result<Images, Failure>,
) -> Result<Opened, Failure> {
    for (key, value) in [("arch", &config.arch), ("prefix", &config.prefix)] {
        Invalid::unless(value.is_empty(), key, "is only for PyTorch's weights; an ONNX file has its own")?;
    }
    let onnx = OpenOnnx::read(&config.model, device)?;
    let classifier = onnx.classifier();
    let is_scaled = path.is_some_and(|path| path.is_dir() && !temper_data::is_data_set(path));
    let is_sized = classifier.size().is_some() || config.image_size.count().is_some() || !is_scaled;
    Invalid::unless(
        is_sized,
        "image_size",
        "must give the side of the images, which the ONNX file leaves open",
    )?;
    let [height, width] = classifier.size().unwrap_or([side(config); 2]);
    let images = read(Reading::of_shape([classifier.channels(), height, width]))?;
    let model = onnx.model_for(&config.set_up(), &images.photos).map_err(|error| located(config, error))?;
    Ok(Opened { remarks: class_remark(&model, &images), bytes: classifier.file().to_bytes(), model, images })
}

fn open_pytorch(
    config: &Config,
    bytes: Vec<u8>,
    device: &Device,
    format: RunFormat,
    read: impl Fn(Reading) -> Result<Images, Failure>,
) -> Result<Opened, Failure> {
    let params = config.pytorch()?;
    let weights = if format == RunFormat::Format1 {
        params.open_format_1(&bytes, device)
    } else {
        params.open(&bytes, device)
    };
    let weights = weights.map_err(|error| located(config, error))?;
    let images = read(Reading::of_shape([weights.channels(), side(config), side(config)]))?;
    let model = weights.model_for(&images.photos).map_err(|error| located(config, error))?;

    let input = model.network().input();
    let mut remarks = String::new();
    if weights.has_normalization() {
        remarks += &format!(", with its stored mean {:?} and deviation {:?}", input.mean, input.deviation);
    }
    remarks += &class_remark(&model, &images);
    Ok(Opened { model, images, remarks, bytes })
}
