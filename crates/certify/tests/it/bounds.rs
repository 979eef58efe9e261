//! Bounds hold what the graph gives, and are exact where a closed form says so.

use std::cell::Cell;

use burn::tensor::{Int, Tensor};
use certify::{Error, Graph, Lipschitz, Method, Norm, OnnxModel, Prover, Region};
use proptest::prelude::*;
use temper_graph::{Attribute, Element, OnnxWriter, Wire};
use temper_testing::{assert_near, numbers, random, seeded, values};

use crate::cpu;

const METHODS: [Method; 2] = [Method::Ibp, Method::Crown];
const IMAGE: [usize; 3] = [2, 6, 5];

fn graph(shape: &[usize], outputs: usize, write: impl Fn(&OnnxWriter, Wire) -> Wire) -> Graph {
    let writer = OnnxWriter::default();
    let output = write(&writer, writer.input("x", Element::Float, shape));
    writer.output("y", output, Element::Float, &[outputs]);
    OnnxModel::from_bytes(writer.finish(&[]).unwrap()).unwrap().logits(shape).unwrap()
}

/// A network with every kind of operation that bounds pass, and `activation` between them.
fn network(seed: u64, activation: &str, pooling: &str) -> Graph {
    graph(&IMAGE, 3, |writer, images| {
        let drawn = Cell::new(seed.wrapping_mul(100));
        let weight = |shape: &[usize]| {
            let all = values(shape.iter().product(), drawn.replace(drawn.get().wrapping_add(1)));
            writer.floats(shape, all.into_iter().map(|value| 0.5 * value))
        };
        let ints = |values: &[i64]| Attribute::Ints(values.into());
        let conv = |input, shape: [usize; 4], stride, groups| {
            let options =
                [("pads", ints(&[1; 4])), ("strides", ints(&[stride; 2])), ("group", Attribute::Int(groups))];
            writer.op_with("Conv", &[input, weight(&shape), weight(&shape[..1])], options)
        };
        let active = |input| writer.op(activation, &[input]);
        let stem = conv(writer.op("Mul", &[images, weight(&IMAGE)]), [3, 2, 3, 3], 1, 1);
        let norm = [stem, weight(&[3]), weight(&[3]), weight(&[3]), writer.floats(&[3], [0.5, 1.0, 2.0])];
        let branch = conv(active(writer.op("BatchNormalization", &norm)), [3, 1, 3, 3], 1, 3);
        let joined = writer.along("Concat", &[active(writer.op("Sub", &[stem, branch])), images], 1);
        let halved = conv(joined, [4, 5, 3, 2], 2, 1);
        let pooled = active(writer.op_with(pooling, &[halved], [("kernel_shape", ints(&[2, 2]))]));
        let mixed =
            writer.op("MatMul", &[weight(&[4, 3, 2]), writer.op("MatMul", &[pooled, weight(&[4, 2, 2])])]);
        let hidden = writer.op("Add", &[writer.op("Flatten", &[active(mixed)]), weight(&[24])]);
        writer.op("Gemm", &[hidden, weight(&[24, 3]), weight(&[3])])
    })
}

fn centre(seed: u64) -> Tensor<4> {
    (random([1, 2, 6, 5], seed, &cpu()) * 0.6 + 0.5).clamp(0.0, 1.0)
}

/// The change of size `epsilon` that goes farthest along each of `slopes`.
fn farthest(slopes: Tensor<4>, norm: Norm, epsilon: f64) -> Tensor<4> {
    let rows = slopes.clone().flatten::<2>(1, 3);
    let unit = match norm {
        Norm::Linf => rows.sign(),
        Norm::L2 => rows.clone() / (rows.square().sum_dim(1).sqrt() + 1e-20),
        Norm::L1 => {
            let peak = rows.clone().abs().greater_equal(rows.clone().abs().max_dim(1)).float();
            rows.sign() * peak.clone() / peak.sum_dim(1)
        }
    };
    unit.reshape(slopes.dims()) * epsilon
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn no_sampled_or_attacked_point_leaves_a_bound(
        seed: u64,
        norm in prop::sample::select(&[Norm::Linf, Norm::L2, Norm::L1][..]),
        epsilon in prop::sample::select(&[0.0, 0.002, 0.03, 0.3][..]),
    ) {
        let graph = network(seed, "Relu", "MaxPool");
        let prover = Prover::new(&graph).unwrap();
        let region = Region::new(norm, epsilon).unwrap();
        let centre = centre(seed);
        let moved = |slopes| (centre.clone() + farthest(slopes, norm, epsilon)).clamp(0.0, 1.0);
        let mut points = vec![moved(random([30, 2, 6, 5], !seed, &cpu()))];
        // Each of six points pushes one output up or down.
        let aims = Tensor::<2>::eye(3, &cpu());
        let aims = Tensor::cat(vec![aims.clone(), -aims], 0);
        let mut attacked = centre.clone().repeat_dim(0, 6);
        for _ in 0..4 {
            let tracked = attacked.autodiff().require_grad();
            let gradients = (graph.forward(tracked.clone()).unwrap() * aims.clone()).sum().backward();
            attacked = moved(tracked.grad(&gradients).unwrap());
            points.push(attacked.clone());
        }
        let outputs = numbers(&graph.forward(Tensor::cat(points, 0)).unwrap());
        let [loose, tight] = METHODS.map(|method| prover.output_bounds(method, region, centre.clone()).unwrap().remove(0));
        let label = Tensor::<1, Int>::from_data([1], &cpu());
        let leads = prover.margins(Method::Crown, region, centre.clone(), label).unwrap().remove(0).leads;
        for logits in outputs.chunks(3) {
            for (class, logit) in logits.iter().enumerate() {
                let chain = [loose[class][0] - 1e-9, tight[class][0], *logit, tight[class][1], loose[class][1] + 1e-9];
                prop_assert!(chain.is_sorted() && chain[0].is_finite(), "{chain:?}");
                prop_assert!(class == 1 || leads[class] <= logits[1] - logit);
            }
        }
        prop_assert!(epsilon > 0.0 || tight.iter().all(|[low, high]| high - low < 1e-2));
    }
}

#[test]
fn bounds_on_a_linear_network_are_its_dual_norms() -> certify::Result<()> {
    let graph = network(3, "Identity", "AveragePool");
    let prover = Prover::new(&graph)?;
    let centre = centre(4);
    let logits = numbers(&graph.forward(centre.clone()).unwrap());
    for norm in [Norm::Linf, Norm::L2, Norm::L1] {
        let region = Region::new(norm, 0.5)?.with_bounds(f64::NEG_INFINITY, f64::INFINITY)?;
        let bounds = prover.output_bounds(Method::Crown, region, centre.clone())?.remove(0);
        for (class, logit) in logits.iter().enumerate() {
            let tracked = centre.clone().autodiff().require_grad();
            let gradients = graph.forward(tracked.clone()).unwrap().narrow(1, class, 1).sum().backward();
            let slopes = tracked.grad(&gradients).unwrap();
            let reach = numbers(&(farthest(slopes.clone(), norm, 0.5) * slopes).sum())[0];
            assert_near(&bounds[class], &[logit - reach, logit + reach], 2e-3, format_args!("{norm:?}"));
        }
    }
    Ok(())
}

/// `relu(x) + relu(−x) − ¾ relu(x)` on x from −1 to 2.
#[test]
fn relu_is_relaxed_as_in_the_paper() -> certify::Result<()> {
    let graph = graph(&[1], 1, |writer, x| {
        let hidden =
            writer.op("Relu", &[writer.op("MatMul", &[x, writer.floats(&[1, 3], [1.0, -1.0, 1.0])])]);
        writer.op("MatMul", &[hidden, writer.floats(&[3, 1], [1.0, 1.0, -0.75])])
    });
    let region = Region::new(Norm::Linf, 1.5)?.with_bounds(-9.0, 9.0)?;
    let bounds =
        |method| Prover::new(&graph)?.output_bounds(method, region, Tensor::<2>::from_data([[0.5]], &cpu()));
    assert_near(&bounds(Method::Ibp)?[0][0], &[-1.5, 3.0], 1e-4, "intervals");
    // Below: x + 0 − ¾ · ⅔ (x + 1). Above: ⅔ (x + 1) + ⅓ (2 − x) − ¾ x.
    assert_near(&bounds(Method::Crown)?[0][0], &[-1.0, 1.75], 1e-4, "CROWN");
    Ok(())
}

/// In exact arithmetic the logit is ½. In `f32` the 1 is lost beside 10⁸, and it is −½.
#[test]
fn a_lead_that_rounding_can_take_away_is_not_certified() -> certify::Result<()> {
    let is_certified = |large: f32| {
        let graph = graph(&[3], 1, |writer, x| {
            writer.op("Gemm", &[x, writer.floats(&[3, 1], [large, 1.0, -large]), writer.floats(&[1], [-0.5])])
        });
        let label = Tensor::<1, Int>::from_data([1], &cpu());
        let margins = Prover::new(&graph)?.margins(
            Method::Crown,
            Region::new(Norm::Linf, 0.0)?,
            Tensor::<2>::ones([1, 3], &cpu()),
            label,
        )?;
        Ok::<_, Error>(margins[0].is_certified())
    };
    assert!(is_certified(1e3)?);
    for large in [1e8, 3e38, f32::NAN] {
        assert!(!is_certified(large)?, "{large}");
    }
    Ok(())
}

#[test]
fn a_linear_classifiers_lipschitz_radius_is_its_distance_to_the_boundary() -> certify::Result<()> {
    let graph = graph(&[2], 1, |writer, x| writer.op("MatMul", &[x, writer.floats(&[2, 1], [6.0, -8.0])]));
    let points = Tensor::<2>::from_data([[1.0, 0.5], [0.0, 0.5], [0.0, 0.5]], &cpu());
    let labels = Tensor::<1, Int>::from_data([1, 0, 1], &cpu());
    let margins = Prover::new(&graph)?.margins(Method::Ibp, Region::new(Norm::L2, 0.0)?, points, labels)?;
    let lipschitz = Lipschitz::new(2.0, Tensor::from_data([[3.0], [-4.0]], &cpu()))?;
    let radii =
        margins.iter().map(|margins| lipschitz.radius(margins)).collect::<certify::Result<Vec<_>>>()?;
    assert_near(&radii, &[0.2, 0.4, 0.0], 1e-5, "the radii");
    Ok(())
}

#[test]
fn other_operators_and_bad_inputs_are_named() -> certify::Result<()> {
    let error = Prover::new(&network(0, "Tanh", "MaxPool")).unwrap_err();
    assert_eq!(error.to_string(), "bounds cannot pass through Tanh; smoothing takes any network");
    let squared = graph(&[2], 2, |writer, x| writer.op("Mul", &[x, x]));
    assert_eq!(Prover::new(&squared).unwrap_err(), Error::Unsupported(vec!["Mul".into()]));

    let prover = Prover::new(&network(0, "Relu", "MaxPool"))?;
    let region = Region::new(Norm::Linf, 0.1)?;
    let refusal = |inputs, label| {
        prover.margins(Method::Ibp, region, inputs, Tensor::<1, Int>::from_data([label], &cpu())).unwrap_err()
    };
    assert!(matches!(refusal(centre(0) + 1.0, 0), Error::OutOfBounds { sample: 0, .. }));
    assert_eq!(refusal(centre(0), 3).to_string(), "the label 3 is none of the model's 3 classes");
    assert!(matches!(refusal(centre(0).narrow(1, 0, 1), 0), Error::Shape(_)));
    Ok(())
}
