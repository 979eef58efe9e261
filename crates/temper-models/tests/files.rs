//! Model files hold a whole model, and refuse to open as anything less.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use star_ensemble::{Blend, Ensemble, Member};
use temper_models::*;
use temper_nets::{LeNetConfig, MlpConfig, WideResNetConfig};
use temper_testing::{assert_close, assert_near, devices, numbers, random};
use tproduct::{Domain, TNetConfig, Transform};

const SHAPE: [usize; 3] = [3, 16, 16];

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

fn images(seed: u64, device: &Device) -> Tensor<4> {
    random([2, 3, 16, 16], seed, device).abs()
}

fn model(architecture: Architecture, network: Network) -> Model {
    // A pass in training mode moves the running statistics away from their start.
    let network = network.train();
    network.forward(images(1, &cpu()).autodiff());
    let input = ImageInput { shape: SHAPE, mean: vec![0.1, 0.2, 0.3], deviation: vec![0.5, 0.6, 0.7] };
    Model::new(architecture, &network, input, vec!["=1+1".into(), "écureuil".into()]).unwrap()
}

fn standard(architecture: Architecture) -> Model {
    model(architecture.clone(), architecture.init(&cpu()).unwrap())
}

fn small_mlp() -> Model {
    standard(Architecture::Mlp(
        MlpConfig::new([768, 2, 2]).with_batch_norm(true).with_dropout(0.5).with_seed(1),
    ))
}

fn ensemble() -> Model {
    let config = MlpConfig::new([768, 2, 2]);
    let member = |seed| {
        Member::new(&Network::Mlp(config.clone().with_seed(seed).init(&cpu()).unwrap()), Network::forward)
    };
    let ensemble = Ensemble::new(vec![member(1), member(2)], vec![0.3, 0.7], Blend::Probabilities).unwrap();
    let model = Model::of_ensemble(
        Architecture::Mlp(config),
        &ensemble,
        ImageInput::raw(SHAPE),
        vec!["a".into(), "b".into()],
    )
    .unwrap();
    assert_close(
        &model.logits(images(1, &cpu())).unwrap(),
        &ensemble.forward(images(1, &cpu())).unwrap(),
        1e-6,
        "logits",
    );
    model
}

fn every_kind() -> Result<[Model; 8]> {
    let tnet = |transform: Transform, domain| {
        let net = TNetConfig::new(48, 4, &transform).with_rank(2).with_domain(domain).init(&cpu()).unwrap();
        model(Architecture::TNet(TNetShape::of(&net).unwrap()), Network::TNet(net))
    };
    Ok([
        standard(Architecture::WideResNet(WideResNetConfig::new(10, 1, 2))),
        standard(Architecture::LeNet(LeNetConfig::new(SHAPE, 2))),
        small_mlp().with_test_time_mixing(0.6, images(2, &cpu()))?,
        ensemble(),
        standard(named("small-cnn", SHAPE, 2)),
        standard(named("t-nn", SHAPE, 2)),
        tnet(Transform::fourier(16)?, Domain::Original),
        tnet(Transform::fit(images(3, &cpu()))?, Domain::Transformed),
    ])
}

#[test]
fn every_architecture_is_read_back_from_its_export_and_that_from_a_model_file() -> Result<()> {
    for saved in every_kind()? {
        let read =
            OnnxClassifier::new(temper_graph::OnnxModel::from_bytes(saved.to_onnx()?)?)?.model(SHAPE)?;
        let reloaded = Model::from_bytes(&read.to_bytes(), &cpu())?;
        assert_eq!(reloaded.classes(), saved.classes());
        let [found, expected] =
            [&reloaded, &saved].map(|model| model.probabilities(images(4, &cpu())).unwrap());
        assert_close(&found, &expected, 2e-5, format_args!("{:?}", saved.architecture()));
    }
    Ok(())
}

#[test]
fn every_architecture_comes_back_on_every_backend() -> Result<()> {
    for saved in every_kind()? {
        for device in devices!(all) {
            let loaded = Model::from_bytes(&saved.to_bytes(), &device)?;
            assert_eq!((loaded.classes(), loaded.input()), (saved.classes(), saved.input()));
            assert_close(
                &loaded.logits(images(4, &device))?,
                &saved.logits(images(4, &cpu()))?,
                1e-4,
                format_args!("{:?}", saved.architecture()),
            );
            assert_near(
                &numbers(&loaded.probabilities(images(4, &device))?.sum_dim(1)),
                &[1.0; 2],
                1e-5,
                "sums",
            );
        }
    }
    Ok(())
}

#[test]
fn a_file_that_is_not_whole_or_not_ours_is_refused() {
    let good = small_mlp().to_bytes();
    let edited = |from: &str, to: &str| {
        let at = good.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&good[..at], to.as_bytes(), &good[at + from.len()..]].concat()
    };
    let cases = [
        (good[..good.len() - 1].to_vec(), "truncated"),
        (b"file,prediction\n".to_vec(), "of another kind"),
        (edited("temper_model", "someone_else"), "Temper did not save it"),
        (edited(r#""format":"2""#, r#""format":"3""#), "it has format 3"),
        (edited("[768,2,2]", "[768,3,2]"), "but [768, 3] is needed"),
        (edited("[3,16,16]", "[3,16,17]"), "does not take images of shape [3, 16, 17]"),
    ];
    for (bytes, words) in cases {
        let message = Model::from_bytes(&bytes, &cpu()).unwrap_err().to_string();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
    assert!(
        small_mlp()
            .logits(random([1, 3, 8, 8], 1, &cpu()))
            .unwrap_err()
            .to_string()
            .contains("the model takes")
    );
}

/// From `scripts/make_torch_fixtures.py`.
const WEIGHTS: [(&str, &[u8]); 3] = [
    ("small-cnn", include_bytes!("fixtures/small-cnn.safetensors")),
    ("lenet", include_bytes!("fixtures/lenet.pt")),
    ("wrn-10-1", include_bytes!("fixtures/wrn-10-1.pt")),
];

fn named(name: &str, shape: [usize; 3], classes: usize) -> Architecture {
    NetworkName::try_from(name.to_owned()).unwrap().architecture(shape, classes, 0).unwrap()
}

#[test]
fn pytorchs_weights_give_pytorchs_logits() -> Result<()> {
    for (device, (name, bytes)) in
        devices!(all).into_iter().flat_map(|device| WEIGHTS.map(|weights| (device.clone(), weights)))
    {
        let load = |key| {
            temper_testing::fixture(include_bytes!("fixtures/logits.safetensors"), &format!("{name}/{key}"))
        };
        let images = Tensor::<4>::from_data(load("x"), &device);
        let [_, channels, height, width] = images.dims();
        let network = named(name, [channels, height, width], 10).load_pytorch(bytes, &device)?;
        assert_close(&network.forward(images), &Tensor::from_data(load("logits"), &device), 1e-4, name);
    }
    Ok(())
}

#[test]
fn weights_that_do_not_fit_name_their_tensor() {
    let [small, lenet, wrn] = WEIGHTS.map(|(_, bytes)| bytes);
    let mut extra = temper_train::Archive::default();
    extra.put_tensor("conv9.weight", &images(0, &cpu()));
    for (architecture, bytes, words) in [
        (
            named("small-cnn", [1, 28, 28], 10),
            small,
            "the tensor `fc1.weight` has shape [64, 128], but [64, 1568] is needed",
        ),
        (named("lenet", [1, 28, 28], 3), lenet, "the tensor `fc3.bias` has shape [10], but [3] is needed"),
        (named("wrn-16-1", [3, 8, 8], 10), wrn, "the tensor `block1.layer.1.conv1.weight` is missing"),
        (named("lenet", [1, 28, 28], 10), &extra.to_bytes(), "the tensor `conv1.bias` is missing"),
        (named("lenet", [1, 28, 28], 10), &lenet[..5000], "it is truncated"),
        (named("mlp", [1, 8, 8], 10), small, "no PyTorch layout"),
    ] {
        let error = architecture.load_pytorch(bytes, &cpu()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// Files as each released format wrote them, in `fixtures/format-N`. They must keep opening, so they are never written again.
#[test]
fn stored_model_files_give_their_stored_logits() -> Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let logits = std::fs::read(folder.join("logits.safetensors")).unwrap();
    for name in ["wrn", "lenet", "small-cnn", "t-nn", "mixing", "ensemble"] {
        let model =
            Model::from_bytes(&std::fs::read(folder.join(format!("{name}.temper"))).unwrap(), &cpu())?;
        let load = |key| temper_testing::fixture(&logits, key);
        assert_close(
            &model.logits(Tensor::from_data(load("images"), &cpu()))?,
            &Tensor::from_data(load(name), &cpu()),
            1e-4,
            name,
        );
    }
    Ok(())
}

#[test]
fn every_tensor_of_pytorchs_is_used_or_known_to_be_unused() {
    let architecture = named("small-cnn", [1, 8, 8], 10);
    let names =
        ["conv1", "conv2", "fc1", "fc2"].map(|layer| [format!("{layer}.weight"), format!("{layer}.bias")]);
    let file = |prefixes: &[&str], others: &[(&str, f32)]| {
        let mut file = temper_train::Archive::default();
        for prefix in prefixes {
            names
                .iter()
                .flatten()
                .for_each(|name| file.put_data(format!("{prefix}{name}"), [[0.0f32]].into()));
        }
        others.iter().for_each(|(name, value)| file.put_data(*name, [*value].into()));
        PytorchWeights::read(&file.to_bytes(), &architecture, &cpu()).unwrap()
    };
    let normalization = |weights: PytorchWeights, prefix| {
        let found = weights.choose(prefix).and_then(|weights| weights.normalization());
        found
            .map(|found| found.map(|found| [found.mean[0], found.deviation[0]]))
            .map_err(|error| error.to_string())
    };
    let records = [("optimizer.state.0.exp_avg", 1.0), ("best_acc", 0.9)];
    assert_eq!(normalization(file(&["model."], &records), ""), Ok(None));
    assert_eq!(normalization(file(&[""], &[("mu", 127.5), ("sigma", 51.0)]), ""), Ok(Some([0.5, 0.2])));
    assert!(
        normalization(file(&["net."], &[("temperature", 2.0)]), "")
            .unwrap_err()
            .contains("`temperature` has no place")
    );

    let two = || file(&["ema.1.", "model.1."], &[("ema.0.mean", 0.25), ("model.0.mean", 0.5)]);
    assert!(normalization(two(), "").unwrap_err().contains("`ema.1` and `model.1`; set the key `prefix`"));
    assert_eq!(
        [normalization(two(), "ema"), normalization(two(), "model.1")],
        [0.25, 0.5].map(|mean| Ok(Some([mean, 1.0])))
    );
}
