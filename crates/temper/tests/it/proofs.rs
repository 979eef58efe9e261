//! Proofs of Temper's own networks, beside AutoAttack.

use burn::tensor::Tensor;
use certify::{CertifiedTraining, Norm, Region};
use temper::audit::{AttackName, Budget, NormName};
use temper::proof::MethodName;
use temper::settings::Fraction;
use temper::{AuditParams, CertifyParams, ImageModel, ImageSet, NetworkName, Result, Split, images};
use temper_models::{ImageInput, Model};
use temper_testing::{assert_near, numbers, values};

use crate::cpu;

const IMAGES: usize = 6;

/// A random network, and random images that are labelled with its answers.
fn subject(name: &str, side: usize, seed: u64) -> Result<(ImageModel, Split)> {
    let shape = [1, side, side];
    let classes = Vec::from(["a", "b", "c"].map(String::from));
    let architecture = NetworkName::try_from(name.to_owned()).unwrap().architecture(shape, 3, seed)?;
    let network = architecture.init(&cpu())?;
    let input = ImageInput { shape, mean: vec![0.5], deviation: vec![0.05] };
    let model = Model::new(architecture, &network, input, classes.clone())?;
    let pixels =
        Vec::from_iter(values(IMAGES * side * side, seed).iter().map(|value| (128.0 + 127.0 * value) as u8));
    let unlabelled = ImageSet::from_pixels(shape, pixels.clone(), vec![0; IMAGES])?;
    let (inputs, _) = images::labelled(&unlabelled, &Vec::from_iter(0..IMAGES), &cpu());
    let labels = model.logits(inputs)?.argmax(1).into_data().iter::<u32>().collect::<Vec<_>>();
    Ok((ImageModel::new(model, &cpu()), Split::new(ImageSet::from_pixels(shape, pixels, labels)?, classes)?))
}

#[test]
fn no_certified_image_is_broken_by_autoattack() -> Result<()> {
    let networks = [("small-cnn", 8), ("lenet", 16), ("mlp", 4), ("t-nn", 6), ("wrn-10-1", 4)];
    let mut broken = 0;
    for (seed, (name, side)) in (0..).zip(networks) {
        let (model, data) = subject(name, side, seed)?;
        let (method, norm) = if name == "t-nn" {
            (MethodName::Lipschitz, NormName::L2)
        } else {
            (MethodName::Crown, NormName::Linf)
        };
        // An audit shuffles images that are sorted by class.
        let audited = data.train.first(IMAGES);
        let holding = |epsilon: f64| {
            let proofs = CertifyParams::new(method, norm, epsilon).certify(&model, &audited, |_| ()).unwrap();
            Vec::from_iter(proofs.iter().map(|proof| proof.holds_at(epsilon)))
        };
        // The largest size at which something is proved is the sternest test.
        let mut sizes =
            (0..10).map(|halvings| 0.2 * 0.5_f64.powi(halvings)).map(|size| (size, holding(size)));
        let (epsilon, certified) = sizes.find(|(_, certified)| certified.contains(&true)).expect(name);
        let audit = AuditParams {
            attacks: vec![AttackName::Autoattack],
            norm,
            epsilons: Some(vec![Fraction(epsilon)]),
            budget: Budget { steps: Some(10), queries: 30, ..Budget::default() },
            check_gradients: false,
            ..AuditParams::default()
        };
        let robust = audit.audit(&model, &data, |_| ())?.worst_case(epsilon);
        assert!(certified.iter().zip(&robust).all(|(certified, robust)| certified <= robust), "{name}");
        broken += robust.iter().filter(|robust| !**robust).count();
    }
    assert!(broken > 0, "the attacks must be near enough to break others");
    Ok(())
}

#[test]
fn the_layers_that_train_are_the_network() -> Result<()> {
    for (name, side) in [("small-cnn", 8), ("lenet", 20), ("mlp", 4), ("t-nn", 6)] {
        let (model, data) = subject(name, side, 0)?;
        let model = model.network();
        let (inputs, labels) = images::labelled(&data.train, &[0, 1, 2], &cpu());
        let layers = [vec![model.input().layer()], model.sole_network().unwrap().layers().unwrap()].concat();
        let logits: Tensor<2> = model.logits(inputs.clone())?;
        let leads = logits.clone().gather(1, labels.clone().unsqueeze_dim(1)) - logits;
        let margins =
            CertifiedTraining::crown_ibp(Region::new(Norm::Linf, 0.0)?)?.margins(&layers, inputs, labels)?;
        assert_near(&numbers(&margins), &numbers(&leads), 1e-4, name);
    }
    Ok(())
}
