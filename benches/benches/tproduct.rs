//! Criterion benches of `tproduct` over sizes, on every backend that is compiled in. On the CPU
//! backends the portable form is timed beside the kernel.

use std::hint::black_box;
use std::time::Duration;

use burn::tensor::{Device, Distribution, Tensor};
use criterion::{BenchmarkId, Criterion};
use temper_kernels::portably;
use temper_lab::Backend;
use tproduct::{Domain, TLinearConfig, Transform, Truncation, product, svd};

fn random(shape: [usize; 3], device: &Device) -> Tensor<3> {
    Tensor::random(shape, Distribution::Normal(0.0, 1.0), device)
}

/// Times the work that `set_up` returns, for each backend, form and size.
fn sweep<const N: usize, W: FnMut() -> R, R>(
    criterion: &mut Criterion,
    name: &str,
    sizes: &[[usize; N]],
    set_up: impl Fn([usize; N], &Device) -> W,
) {
    let mut group = criterion.benchmark_group(name);
    for backend in [Backend::Flex, Backend::NdArray, Backend::Wgpu(None)] {
        let Ok((device, _)) = backend.open() else { continue };
        for size in sizes {
            let label = size.map(|len| len.to_string()).join("x");
            let mut work = set_up(*size, &device);
            let mut finish = || {
                black_box(work());
                device.sync().expect("the device works");
            };
            group.bench_function(BenchmarkId::new(backend.to_string(), &label), |bencher| {
                bencher.iter(&mut finish)
            });
            if !matches!(backend, Backend::Wgpu(_)) {
                group.bench_function(BenchmarkId::new(format!("{backend}-portable"), &label), |bencher| {
                    portably(|| bencher.iter(&mut finish))
                });
            }
        }
    }
}

fn dct(tube_len: usize) -> Transform {
    Transform::dct(tube_len).expect("a valid length")
}

fn algebra(criterion: &mut Criterion) {
    let tensors = [[28, 28, 28], [128, 128, 28], [256, 256, 64]];
    sweep(criterion, "product", &tensors, |shape, device| {
        let (a, b, dct) = (random(shape, device), random(shape, device), dct(shape[2]));
        move || product(a.clone(), b.clone(), &dct)
    });
    sweep(criterion, "svd", &tensors, |shape, device| {
        let (a, dct) = (random(shape, device), dct(shape[2]));
        move || svd(a.clone(), &dct, Truncation::Thin)
    });
    // The same number of values in ever longer tubes.
    let tubes = [[128, 256, 32], [64, 64, 256], [16, 16, 4096], [4, 4, 65536]];
    let constructors: [(_, fn(_) -> _); 3] =
        [("dct", Transform::dct), ("fourier", Transform::fourier), ("haar", Transform::haar)];
    for (name, new) in constructors {
        sweep(criterion, &format!("transform-{name}"), &tubes, |shape, device| {
            let (a, transform) = (random(shape, device), new(shape[2]).expect("a valid length"));
            move || transform.to_slices(a.clone())
        });
    }
}

fn layers(criterion: &mut Criterion) {
    let batches_and_widths = [[50, 28], [500, 28], [80, 128], [800, 128], [80, 256], [800, 256]];
    let layer = |width, device: &Device| {
        TLinearConfig::new(width, width, &dct(28))
            .with_domain(Domain::Transformed)
            .init(device)
            .expect("valid sizes")
    };
    sweep(criterion, "layer-forward", &batches_and_widths, |[batch, width], device| {
        let (layer, input) = (layer(width, device), random([batch, width, 28], device));
        move || layer.forward(input.clone())
    });
    sweep(criterion, "layer-forward-backward", &batches_and_widths, |[batch, width], device| {
        let device = device.clone().autodiff();
        let (layer, input) = (layer(width, &device), random([batch, width, 28], &device).require_grad());
        move || layer.forward(input.clone()).backward()
    });
}

fn main() {
    let brief = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    let mut criterion = brief.configure_from_args();
    algebra(&mut criterion);
    layers(&mut criterion);
    criterion.final_summary();
}
