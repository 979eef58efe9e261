//! Temper's matrix kernel beside the `gemm` crate, on one thread and on the shapes that the layers use.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::simd::Isa;
use temper_testing::values;

/// `[batch, m, k, n]`, and whether each operand is stored transposed.
const CASES: [(&str, [usize; 4], [bool; 2]); 12] = [
    ("tnn-28", [28, 25, 28, 28], [false, false]),
    ("tnn-128", [28, 40, 128, 128], [false, false]),
    ("tnn-256", [28, 40, 256, 256], [false, false]),
    ("tnn-256-inputs", [28, 40, 256, 256], [false, true]),
    ("tnn-256-weights", [28, 256, 80, 256], [true, false]),
    ("transform", [1, 28, 28, 16384], [false, true]),
    ("winograd", [36, 60, 128, 128], [false, false]),
    ("unfolded", [1, 144, 151, 16], [false, true]),
    ("dense", [1, 32, 128, 64], [false, false]),
    ("one-column", [1, 256, 512, 1], [false, false]),
    ("one-row", [1, 1, 512, 512], [false, false]),
    ("square", [1, 1024, 1024, 1024], [false, false]),
];

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(600))
        .configure_from_args();
    let mut group = criterion.benchmark_group("gemm");
    for (name, [batch, m, k, n], [transpose_a, transpose_b]) in CASES {
        let a = values(batch * m * k, 1);
        let b = values(batch * k * n, 2);
        let mut c = vec![0.0; batch * m * n];
        group.throughput(Throughput::Elements((2 * batch * m * k * n) as u64));
        group.bench_function(BenchmarkId::new("temper", name), |bencher| {
            let view = |values, [rows, cols]: [usize; 2], transposed| {
                let stored = if transposed { [batch, cols, rows] } else { [batch, rows, cols] };
                Matrices::new(values, Layout::contiguous(stored)).t_if(transposed)
            };
            bencher.iter(|| {
                let target = MatricesMut::new(&mut c, Layout::contiguous([batch, m, n]));
                Product::new(target, view(&a, [m, k], transpose_a), view(&b, [k, n], transpose_b))
                    .compute(Isa::current());
            });
        });
        group.bench_function(BenchmarkId::new("gemm", name), |bencher| {
            bencher.iter(|| {
                for ((c, a), b) in c.chunks_mut(m * n).zip(a.chunks(m * k)).zip(b.chunks(k * n)) {
                    peer(c, a, b, [m, k, n], [transpose_a, transpose_b]);
                }
            });
        });
    }
    group.finish();
    criterion.final_summary();
}

#[allow(unsafe_code, reason = "the peer's kernel takes pointers")]
fn peer(c: &mut [f32], a: &[f32], b: &[f32], [m, k, n]: [usize; 3], [transpose_a, transpose_b]: [bool; 2]) {
    assert!(c.len() == m * n && a.len() == m * k && b.len() == k * n);
    let strides = |rows: usize, cols: usize, transposed| {
        if transposed { [rows as isize, 1] } else { [1, cols as isize] }
    };
    let [a_col, a_row] = strides(m, k, transpose_a);
    let [b_col, b_row] = strides(k, n, transpose_b);
    // SAFETY: the slices hold exactly these matrices.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            c.as_mut_ptr(),
            1,
            n as isize,
            false,
            a.as_ptr(),
            a_col,
            a_row,
            b.as_ptr(),
            b_col,
            b_row,
            0.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
