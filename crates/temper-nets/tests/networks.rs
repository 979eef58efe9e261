//! The kernels against Burn's own operations, and the networks against PyTorch (`scripts/make_torch_fixtures.py`).

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::nn::{BatchNormConfig, DropoutConfig, Linear};
use burn::tensor::{DType, Device, Gradients, Tensor, TensorData};
use proptest::prelude::*;
use temper_kernels::portably;
use temper_kernels::simd::Isa;
use temper_nets::ops::*;
use temper_nets::*;
use temper_testing::{assert_close, assert_near, devices, fixture, numbers, random, seeded};

const FIXTURES: &[u8] = include_bytes!("fixtures/networks.safetensors");

fn cpu() -> Device {
    devices!(cpu).remove(0)
}

/// A backward pass in which every value of `output` has a weight of its own.
fn backward<const D: usize>(output: &Tensor<D>) -> Gradients {
    (output.clone() * random(output.dims(), 9, &output.device())).sum().backward()
}

fn gradient<const D: usize>(leaf: &Tensor<D>, gradients: &Gradients) -> Vec<f64> {
    if leaf.is_require_grad() { numbers(&leaf.grad(gradients).unwrap()) } else { Vec::new() }
}

/// `run` gives the output and the gradients on a device with autodiff.
#[track_caller]
fn assert_kernel_matches(tolerance: f64, run: impl Fn(&Device) -> Vec<Vec<f64>>) {
    let expected = portably(|| run(&cpu().autodiff()));
    for device in devices!(cpu) {
        for isa in Isa::available() {
            for (index, (found, expected)) in
                isa.scope(|| run(&device.clone().autodiff())).iter().zip(&expected).enumerate()
            {
                assert_near(
                    found,
                    expected,
                    tolerance,
                    format_args!("result {index} with {} on {device:?}", isa.name()),
                );
            }
        }
    }
}

/// `tracked` has a bit each for the features, the weight and the bias.
fn assert_conv_matches(features: [usize; 4], weight: [usize; 4], biased: bool, window: Window, tracked: u8) {
    assert_kernel_matches(3e-5, |device| {
        let features = random(features, 1, device).set_require_grad(tracked & 1 != 0);
        let bias = random([weight[0]], 3, device).set_require_grad(biased && tracked & 4 != 0);
        let weight = random(weight, 2, device).set_require_grad(tracked & 2 != 0);
        // Half of the cases are rectified.
        let convolve = if tracked.is_multiple_of(2) { conv_relu } else { conv };
        let output = convolve(features.clone(), weight.clone(), biased.then(|| bias.clone()), window);
        let gradients = backward(&output);
        vec![
            numbers(&output),
            gradient(&features, &gradients),
            gradient(&weight, &gradients),
            gradient(&bias, &gradients),
        ]
    });
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_convolution_matches_burns(
        batch in 1..5usize, height in 1..14usize, width in 1..14usize, inputs in 1..20usize, outputs in 1..20usize,
        rows in 1..6usize, cols in 1..6usize, stride in 1..4usize, padding in 0..4usize, biased: bool, tracked in 1..8u8,
    ) {
        prop_assume!(rows <= height + 2 * padding && cols <= width + 2 * padding && (biased || tracked != 4));
        assert_conv_matches([batch, height, width, inputs], [outputs, inputs, rows, cols], biased, Window { stride, padding }, tracked);
    }

    #[test]
    fn winograd_convolution_matches_burns(batch in 1..4usize, height in 3..12usize, width in 3..12usize, inputs in 1..3usize, outputs in 1..3usize, tracked in 1..4u8) {
        assert_conv_matches([batch, height, width, 16 * inputs], [16 * outputs, 16 * inputs, 3, 3], false, Window { stride: 1, padding: 1 }, tracked);
    }

    #[test]
    fn batch_norm_matches_burns(batch in 1..6usize, height in 3..12usize, width in 1..12usize, channels in 1..70usize, training: bool) {
        assert_kernel_matches(3e-5, |device| {
            let mut norm = BatchNormConfig::new(channels).init(device);
            (norm.gamma, norm.beta) = (Param::from_tensor(random([channels], 2, device)), Param::from_tensor(random([channels], 3, device) * 0.5));
            norm.training = norm.training.with_value(training);
            let features = (random([batch, height, width, channels], 1, device) * 2.0 + 0.5).detach().require_grad();
            let output = batch_norm_relu(&norm, features.clone());
            let (gradients, after) = (backward(&output), norm.valid());
            let statistics = [after.running_mean, after.running_var].map(|running| numbers(&running.value()));
            let parameters = [norm.gamma, norm.beta].map(|parameter| gradient(&parameter.val(), &gradients));
            [[numbers(&output), gradient(&features, &gradients)], parameters, statistics].concat()
        });
    }

    #[test]
    fn an_mlp_matches_burns(batch in 6..40usize, widths in prop::collection::vec(3..40usize, 2..5), batch_norm: bool, training: bool) {
        assert_kernel_matches(5e-4, |device| {
            let net = MlpConfig::new(widths.clone()).with_batch_norm(batch_norm).with_seed(1).init(device).unwrap();
            let net = if training { net } else { net.valid() };
            let inputs = random([batch, widths[0]], 2, device).require_grad();
            let gradients = backward(&net.forward(inputs.clone()));
            let of_weights = temper_testing::weight_gradients(&net, &gradients).iter().flat_map(numbers).collect();
            vec![gradient(&inputs, &gradients), of_weights, numbers(&net.valid().forward(inputs.without_autodiff()))]
        });
    }

    #[test]
    fn the_one_dimensional_cnn_matches_burns(batch in 6..40usize, features in 1..14usize, training: bool) {
        assert_kernel_matches(1e-3, |device| {
            let net = Cnn1dConfig::new(MlpConfig::new([features, 3]).with_seed(1)).init(device).unwrap();
            let net = if training { net } else { net.valid() };
            let inputs = random([batch, features], 2, device).require_grad();
            let gradients = backward(&net.forward(inputs.clone()));
            let of_weights = temper_testing::weight_gradients(&net, &gradients).into_iter().flat_map(|found| numbers(&found));
            vec![of_weights.chain(gradient(&inputs, &gradients)).collect(), numbers(&net.valid().forward(inputs.without_autodiff()))]
        });
    }

    #[test]
    fn flattening_matches_burns(shape in prop::array::uniform4(1..20usize)) {
        assert_kernel_matches(0.0, |device| {
            let features = random(shape, 1, device).require_grad();
            let output = flatten(features.clone());
            vec![numbers(&output), gradient(&features, &backward(&output))]
        });
    }

    #[test]
    fn pooling_matches_burns(batch in 1..4usize, height in 1..12usize, width in 1..12usize, channels in 1..20usize, size in 1..5usize, stride in 1..4usize, padding in 0..3usize) {
        let window = Window { stride, padding: padding.min(size / 2) };
        prop_assume!(size <= height.min(width) + 2 * window.padding);
        assert_kernel_matches(1e-5, |device| {
            // Rounding makes ties, of which the first must win.
            let features = (random([batch, height, width, channels], 1, device) * 8.0).round().detach().require_grad();
            let peaks = max_pool(features.clone(), size, window);
            let of_peaks = gradient(&features, &backward(&peaks));
            let means = global_average_pool(features.clone());
            vec![numbers(&peaks), of_peaks, gradient(&features, &backward(&means)), numbers(&means)]
        });
    }
}

#[test]
fn convolutions_of_many_runs_groups_and_channels_match_burns() {
    let same = Window { stride: 1, padding: 1 };
    assert_conv_matches([9, 30, 33, 16], [16, 16, 3, 3], false, same, 3);
    assert_conv_matches([1, 4, 260, 16], [16, 16, 3, 3], false, same, 3);
    assert_conv_matches([2, 4, 4, 272], [80, 272, 3, 3], false, same, 3);
    assert_conv_matches([9, 32, 32, 3], [16, 3, 3, 3], true, same, 7);
    assert_conv_matches([3, 8, 8, 64], [70, 64, 3, 3], false, Window { stride: 2, padding: 1 }, 3);
}

#[test]
fn dropout_drops_its_share_anew_and_only_in_training() {
    let (device, dropout) = (cpu().autodiff(), DropoutConfig::new(0.25).init());
    let ones = Linear {
        weight: Param::from_tensor(Tensor::ones([1, 200], &device)),
        bias: Some(Param::from_tensor(Tensor::zeros([200], &device))),
    };
    let inputs = Tensor::ones([200, 1], &device).require_grad();
    let run = |dropout| Dense { linear: &ones, norm: None, dropout }.forward(inputs.clone());
    let (first, second) = (run(&dropout), run(&dropout));
    assert!(numbers(&first).iter().all(|value| *value == 0.0 || (value - 4.0 / 3.0).abs() < 1e-6));
    // Masks that are independent of one another, and of their neighbours, leave the mean product at 1.
    let neighbours = first.clone().narrow(1, 0, 199) * first.clone().narrow(1, 1, 199);
    for product in [first.clone(), first.clone() * second, neighbours] {
        assert_near(&numbers(&product.mean()), &[1.0], 0.03, "mean");
    }
    assert_near(
        &gradient(&inputs, &first.clone().sum().backward()),
        &numbers(&first.sum_dim(1)),
        1e-5,
        "gradient",
    );
    assert!(numbers(&run(&dropout.valid())).iter().all(|value| *value == 1.0));
}

#[test]
fn batch_norm_keeps_a_small_variance_beside_a_large_mean() {
    let device = cpu().autodiff();
    let (norm, noise) =
        (BatchNormConfig::new(3).init(&device), (random([20_000, 3], 1, &device) * 64.0).round() / 64.0);
    assert_close(
        &batch_norm_relu(&norm, noise.clone() + 1024.0),
        &batch_norm_relu(&norm, noise),
        1e-3,
        "shifted",
    );
}

/// Gives each parameter the values that the fixture script gives its PyTorch twin.
struct Waves(usize);

impl ModuleMapper for Waves {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (place, dims) = (self.0, param.dims());
        self.0 += 1;
        // PyTorch stores a linear layer's weight transposed.
        let (len, fan_in) =
            (dims.iter().product::<usize>(), if D == 2 { dims[0] } else { dims[1..].iter().product() });
        let value = |at: usize| {
            let index =
                1000 * place + if D == 2 { at % dims[D - 1] * dims[0] + at / dims[D - 1] } else { at };
            let wave = (index * index % 1009) as f32 / 1009.0;
            if fan_in == 1 { 0.5 + wave } else { (wave - 0.5) * 4.0 / (fan_in as f32).sqrt() }
        };
        param
            .map(|old| Tensor::from_data(TensorData::new((0..len).map(value).collect(), dims), &old.device()))
    }
}

fn first_gradient(module: &impl Module, gradients: &Gradients) -> Vec<f64> {
    struct First<'a>(&'a Gradients, Option<Vec<f64>>);
    impl ModuleVisitor for First<'_> {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            let in_pytorchs_layout =
                |found: Tensor<D>| numbers(&if D == 2 { found.transpose() } else { found });
            self.1.get_or_insert_with(|| in_pytorchs_layout(param.grad(self.0).unwrap()));
        }
    }
    let mut first = First(gradients, None);
    module.visit(&mut first);
    first.1.unwrap()
}

fn assert_matches_pytorch<M: Module, const D: usize>(
    name: &str,
    make: impl Fn(&Device) -> Result<M>,
    forward: fn(&M, Tensor<D>) -> Tensor<2>,
) {
    let load = |key: &str| fixture(FIXTURES, &format!("{name}/{key}"));
    let record = || make(&cpu()).unwrap().map(&mut Waves(0)).into_record().into_bytes().unwrap();
    for device in devices!(all) {
        let check = |key, found: Vec<f64>| {
            assert_near(
                &found,
                &Vec::from_iter(load(key).iter()),
                2e-4,
                format_args!("{name}/{key} on {device:?}"),
            )
        };
        // The weights were saved on the first backend.
        let net =
            make(&device).unwrap().load_record(burn::store::ModuleRecord::from_bytes(record()).unwrap());
        let input = Tensor::<D>::from_data(load("x"), &device);
        check("eval", numbers(&forward(&net, input.clone())));

        let (net, input) = (net.train(), input.autodiff().require_grad());
        let logits = forward(&net, input.clone());
        let gradients = logits.clone().square().sum().backward();
        check("train", numbers(&logits));
        check("dx", gradient(&input, &gradients));
        check("dfirst", first_gradient(&net, &gradients));
    }
}

#[test]
fn a_wide_resnet_matches_pytorch() {
    assert_matches_pytorch(
        "wrn",
        |device| WideResNetConfig::new(16, 1, 10).init(device),
        WideResNet::forward,
    );
}

#[test]
fn lenet_and_the_mlp_match_pytorch() {
    assert_matches_pytorch("lenet", |device| LeNetConfig::new([1, 28, 28], 10).init(device), LeNet::forward);
    assert_matches_pytorch(
        "mlp",
        |device| MlpConfig::new([7, 9, 10]).with_batch_norm(true).init(device),
        Mlp::forward,
    );
}

#[test]
fn the_one_dimensional_cnn_matches_pytorch() {
    assert_matches_pytorch(
        "cnn1d",
        |device| Cnn1dConfig::new(MlpConfig::new([9, 10])).init(device),
        Cnn1d::forward,
    );
}

#[test]
fn noise_has_its_deviation_and_only_in_training() -> Result<()> {
    // One unit of weight 1 and bias 0 between two such layers, so that the output is the noise.
    struct Unit;
    impl ModuleMapper for Unit {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            param.map(|old| old.full_like(D as f32 - 1.0))
        }
    }
    let net = MlpConfig::new([1, 1, 1]).with_noise(0.3).init(&cpu())?.map(&mut Unit);
    let variance =
        |net: &Mlp| numbers(&net.forward(Tensor::zeros([20_000, 1], &cpu()).autodiff()).square().mean());
    assert_near(&variance(&net.clone().train()), &[0.09], 0.05, "the variance");
    assert_eq!(variance(&net.valid()), [0.0]);
    Ok(())
}

#[test]
fn half_precision_gives_nearly_the_same_logits_and_gradients() -> Result<()> {
    for device in devices!(all).into_iter().filter(|device| device.supports_dtype(DType::F16)) {
        let net = WideResNetConfig::new(10, 1, 3).with_seed(1).init(&device)?.train();
        let [single, half] = [DType::F32, DType::F16].map(|dtype| {
            let logits = net.forward(random([4, 3, 8, 8], 1, &device).cast(dtype).autodiff());
            [numbers(&logits), first_gradient(&net, &backward(&logits))]
        });
        assert_near(&half[0], &single[0], 0.01, format_args!("logits on {device:?}"));
        assert_near(&half[1], &single[1], 0.1, format_args!("gradients on {device:?}"));
    }
    Ok(())
}

#[test]
fn an_images_logits_do_not_depend_on_its_batch() -> Result<()> {
    let (net, images) =
        (WideResNetConfig::new(10, 1, 3).with_seed(1).init(&cpu())?, random([9, 3, 17, 15], 1, &cpu()));
    let alone: Vec<f64> = images.clone().iter_dim(0).flat_map(|image| numbers(&net.forward(image))).collect();
    assert_eq!(numbers(&net.forward(images)), alone);
    Ok(())
}

#[test]
fn settings_out_of_range_are_named() {
    let cases = [
        (WideResNetConfig::new(15, 2, 10).check(), "the depth is 15"),
        (WideResNetConfig::new(16, 0, 10).check(), "the widening factor is 0"),
        (WideResNetConfig::new(1000, 100, 10).check(), "at most a billion"),
        (LeNetConfig::new([1, 15, 28], 10).check(), "images is 15"),
        (MlpConfig::new([4]).check(), "the number of widths is 1"),
        (MlpConfig::new([4, 2]).with_dropout(1.0).check(), "the dropout is 1"),
    ];
    for (outcome, words) in cases {
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains(words)),
            "{outcome:?} does not say {words:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_layer_of_members_matches_burns(
        members in 1..4usize, rows in 1..20usize, width in 1..40usize, units in 1..40usize,
        is_scaled: bool, is_hidden: bool, tracks_rows: bool,
    ) {
        let dropout = DropoutConfig::new(0.0).init();
        assert_kernel_matches(3e-5, |device| {
            let inputs = (random([members, rows, width], 1, device) * 4.0).detach().set_require_grad(tracks_rows);
            let weight = random([members, width, units], 2, device).require_grad();
            let bias = random([members, 1, units], 3, device).require_grad();
            let scale = random([members, 1, width], 4, device).set_require_grad(is_scaled);
            let layer = MemberLayer {
                weight: weight.clone(),
                bias: bias.clone(),
                scale: is_scaled.then(|| scale.clone()),
                hidden: is_hidden.then_some(&dropout),
            };
            let output = layer.forward(inputs.clone());
            let gradients = backward(&output);
            let of_leaves = [inputs, weight, bias, scale].map(|leaf| gradient(&leaf, &gradients));
            [numbers(&output)].into_iter().chain(of_leaves).collect()
        });
    }
}

#[test]
fn members_drop_their_share_of_units_each_with_its_own_mask() {
    let device = cpu().autodiff();
    let dropout = DropoutConfig::new(0.25).init();
    let bias = Tensor::<3>::full([2, 1, 4000], 30.0, &device).require_grad();
    let weight = Tensor::zeros([2, 1, 4000], &device);
    let layer = MemberLayer { weight, bias: bias.clone(), scale: None, hidden: Some(&dropout) };
    let output = layer.forward(Tensor::zeros([2, 1, 1], &device));
    let values = numbers(&output);
    assert!((values.iter().sum::<f64>() / 8000.0 - 30.0).abs() < 1.0 && values[..4000] != values[4000..]);
    assert_near(
        &gradient(&bias, &output.clone().sum().backward()),
        &numbers(&(output / 30.0)),
        1e-5,
        "the slopes",
    );
}

#[test]
fn a_tables_features_are_its_squashed_inputs_and_each_members_own_ramps() {
    let ramp = |input, centre, slope| vec![Ramp { input, centre, slope }];
    let features = TableInputs { inputs: 2, reach: 3.0, ramps: vec![ramp(0, 3.0, 0.5), ramp(1, 0.0, 100.0)] };
    for device in devices!(all) {
        let inputs = Tensor::<3>::from_data([[[4.0, 0.0], [1e6, -4.0]], [[0.0, -4.0], [0.0, 4.0]]], &device);
        let expected = [2.4, 0.0, 0.5, 3.0, -2.4, 1.0, 0.0, -2.4, -1.0, 0.0, 2.4, 1.0];
        assert_near(&numbers(&features.forward(inputs.clone())), &expected, 1e-5, "the kernel");
        assert_near(&numbers(&portably(|| features.forward(inputs))), &expected, 1e-5, "Burn's operations");
    }
    assert!(TableInputs { inputs: 1, ..features }.check().is_err());
}
