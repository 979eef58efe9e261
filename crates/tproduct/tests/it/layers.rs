//! What the modules promise: their formula, their start, their records, compression and the bound.

use burn::module::Module;
use burn::store::ModuleRecord;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use temper_testing::{assert_close, assert_near, numbers, random};
use tproduct::*;

use crate::{TRANSFORMS, cpu, transform};

const DOMAINS: [Domain; 2] = [Domain::Original, Domain::Transformed];

#[test]
fn a_network_is_t_products_relus_and_a_dot_product() -> Result<()> {
    for (name, c) in TRANSFORMS.map(|name| (name, 6)).into_iter().chain([("dct", 260)]) {
        for (domain, rank) in DOMAINS.into_iter().zip([Some(2), None]) {
            let (t, input) = (transform(name, c), random([4, 5, c], 1, &cpu()));
            let net = TNetConfig::new(5, 3, &t)
                .with_outputs(2)
                .with_rank(rank)
                .with_domain(domain)
                .with_seed(1)
                .init(&cpu())?;
            // The samples are the lateral slices of the right factor.
            let features = net.layers().iter().fold(input.clone().swap_dims(0, 1), |x, layer| {
                relu(product(layer.weight(), x, &t).unwrap())
            });
            let expected =
                features.swap_dims(0, 1).flatten::<2>(1, 2).matmul(net.head().flatten::<2>(1, 2).transpose());
            assert_close(&net.forward(input), &expected, 2e-5, name);

            let layer = &net.layers()[0];
            assert_eq!((layer.rank(), layer.spectrum()?.tubal_rank()), (rank, rank.unwrap_or(3)), "{name}");
            assert_close(&layer.squared_norm(), &layer.weight().square().sum(), 1e-5, name);
            assert_close(&layer.nuclear_norm()?, &nuclear_norm(layer.weight(), &t)?, 1e-5, name);
        }
    }
    Ok(())
}

#[test]
fn weights_start_uniform_in_one_over_the_root_of_the_fan_in() -> Result<()> {
    let config = TNetConfig::new(25, 100, &Transform::dct(16)?);
    let seeded = DOMAINS.map(|domain| config.clone().with_seed(4).with_domain(domain).init(&cpu()).unwrap());
    assert_close(
        &seeded[1].layers()[1].weight(),
        &seeded[0].layers()[1].weight(),
        1e-5,
        "one seed in both domains",
    );
    for net in [&seeded[0], &config.init(&cpu())?] {
        for (weight, limit) in
            [(net.layers()[0].weight(), 0.2), (net.layers()[2].weight(), 0.1), (net.head(), 0.025)]
        {
            assert_near(&numbers(&weight.clone().abs().max()), &[limit], 0.02, "the largest weight");
            assert_near(&numbers(&weight.square().mean()), &[limit * limit / 3.0], 0.15, "the variance");
        }
    }
    Ok(())
}

#[test]
fn a_record_loads_into_the_same_config_but_not_the_other_domain() -> Result<()> {
    let config = TNetConfig::new(4, 5, &Transform::dct(6)?).with_rank(2);
    let (net, input) = (config.clone().with_seed(1).init(&cpu())?, random([2, 4, 6], 1, &cpu()));
    let record = || ModuleRecord::from_bytes(net.clone().into_record().into_bytes().unwrap()).unwrap();
    let loaded = config.init(&cpu())?.try_load_record(record()).unwrap();
    assert_eq!(numbers(&loaded.forward(input.clone())), numbers(&net.forward(input)));
    assert!(config.with_domain(Domain::Transformed).init(&cpu())?.try_load_record(record()).is_err());
    Ok(())
}

#[test]
fn compression_gives_a_trainable_layer_with_the_truncated_weight() -> Result<()> {
    for name in TRANSFORMS {
        for (domain, truncation) in DOMAINS.into_iter().zip([Truncation::Rank(2), Truncation::Energy(0.5)]) {
            let (t, device) = (transform(name, 5), cpu().autodiff());
            let layer = TLinearConfig::new(9, 8, &t).with_domain(domain).with_seed(1).init(&device)?;
            let (small, expected) = (layer.compress(truncation)?, svd(layer.weight(), &t, truncation)?);
            assert_close(&small.weight(), &expected.reconstruct(), 1e-4, name);
            assert_eq!(small.num_params(), (9 + 8) * expected.s.dims()[0] * 5);

            let gradients = small.forward(random([2, 9, 5], 1, &device)).sum().backward();
            assert!(crate::kernel::parameters(&small).iter().all(|factor| factor.grad(&gradients).is_some()));
        }
    }
    Ok(())
}

#[test]
fn a_network_compressed_to_its_own_rank_is_unchanged() -> Result<()> {
    let (net, input) = (
        TNetConfig::new(6, 7, &Transform::dct(4)?).with_rank(2).with_seed(1).init(&cpu())?,
        random([3, 6, 4], 1, &cpu()),
    );
    assert_close(
        &net.compress(Truncation::Rank(2))?.forward(input.clone()),
        &net.forward(input),
        1e-4,
        "logits",
    );
    Ok(())
}

#[test]
fn the_bound_charges_each_weight_for_its_excess() -> Result<()> {
    for name in ["dct", "matrix"] {
        let net = TNetConfig::new(4, 9, &transform(name, 5)).with_rank(3).with_seed(1).init(&cpu())?;
        let weights = net.layers().iter().map(TLinear::weight).chain([net.head()]);
        let norms: Vec<f64> = weights.map(|weight| frobenius_norm(weight).unwrap().into_scalar()).collect();
        for bound in [0.0, 1.0, norms[1] * 0.99, 1e5] {
            let excess = |norm: &f64| 3.0 * (norm - bound).max(0.0).powi(2);
            let penalty = NormBound::new(bound, 3.0)?;
            assert_near(&numbers(&penalty.penalty(&net)), &[norms.iter().map(excess).sum()], 1e-4, bound);
            assert_near(
                &numbers(&penalty.layer_penalty(&net.layers()[1])),
                &[excess(&norms[1])],
                1e-3,
                bound,
            );
        }
    }
    Ok(())
}

#[test]
fn the_bound_has_a_finite_gradient_at_zero() -> Result<()> {
    let layer = TLinear::from_weight(
        Tensor::zeros([2, 2, 3], &cpu().autodiff()),
        &transform("matrix", 3),
        Domain::Original,
    )?;
    let gradients = NormBound::new(1.0, 1.0)?.layer_penalty(&layer).backward();
    assert_eq!(numbers(&crate::kernel::parameters(&layer)[0].grad(&gradients).unwrap()), [0.0; 12]);
    Ok(())
}

#[test]
fn the_start_can_be_scaled_and_the_head_slowed() -> Result<()> {
    let device = cpu().autodiff();
    let config = TNetConfig::new(3, 4, &Transform::dct(4)?).with_seed(1);
    let net = config.init(&device)?;
    let halved = config.with_start_scale(0.5).init(&device)?;
    assert_close(&halved.layers()[1].weight(), &(net.layers()[1].weight() * 0.5), 1e-6, "the layers");
    assert_close(&halved.head(), &net.head(), 0.0, "the head");

    let input = random([5, 3, 4], 2, &device);
    let gradients = |used: &TNet| {
        temper_testing::weight_gradients(&net, &used.forward(input.clone()).square().sum().backward())
    };
    let [plain, slowed] = [gradients(&net), gradients(&net.with_head_gradient_times(0.25))];
    for (place, factor) in [1.0, 1.0, 1.0, 0.25].into_iter().enumerate() {
        assert_close(&slowed[place], &(plain[place].clone() * factor), 1e-6, place);
    }
    Ok(())
}
