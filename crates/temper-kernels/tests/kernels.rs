//! The shared kernels against plain loops and Burn's own operations.

use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Tensor;
use proptest::prelude::*;
use temper_kernels::gemm::{Halved, Layout, Matrices, MatricesMut, Product};
use temper_kernels::simd::{Isa, Lanes, Vectorized, transpose};
use temper_kernels::{
    Buffer, HostTensor, Operand, all_within, matmul, on_host, portably, sum_of_squares, threads,
};
use temper_testing::{assert_close, assert_near, devices, random, seeded, values};

/// Mostly small, but sometimes past the kernel's block sizes.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![6 => 1..40usize, 2 => 60..70usize, 1 => 255..300usize]
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn gemm_matches_the_definition_and_stays_in_its_columns(
        batch in 1..4usize, m in size(), k in size(), n in size(), flips: [bool; 2], gap in 0..3usize, parts in 1..4usize, first in 0..3usize, reversed: bool,
    ) {
        let stored = |[rows, cols]: [usize; 2], flip| if flip { [cols, rows] } else { [rows, cols] };
        // The matrices' rows take turns, with a gap after each.
        let layout = |[rows, cols]: [usize; 2]| Layout { dims: [batch, rows, cols], strides: [cols + gap, batch * (cols + gap)] };
        let place = |layout: Layout, matrix, [row, col]: [usize; 2]| matrix * layout.strides[0] + row * layout.strides[1] + col;
        let (of_a, of_b, of_c) = (layout(stored([m, k], flips[0])), layout(stored([k, n], flips[1])), layout([m, n]));
        let [a, b, before] = [(of_a, 1), (of_b, 2), (of_c, 3)].map(|(layout, seed)| values(layout.dims[1] * layout.strides[1] - gap, seed));

        let mut expected: Vec<f64> = before.iter().copied().map(f64::from).collect();
        for (matrix, i, j) in (0..batch * m * n).map(|at| (at / (m * n), at / n % m, at % n)) {
            let term = |l| f64::from(a[place(of_a, matrix, stored([i, l], flips[0]))]) * f64::from(b[place(of_b, matrix, stored([l, j], flips[1]))]);
            expected[place(of_c, matrix, [i, j])] = (0..k).map(term).sum();
        }
        for isa in Isa::available() {
            let mut c = before.clone();
            let whole = Product::new(MatricesMut::new(&mut c, of_c), Matrices::new(&a, of_a).t_if(flips[0]), Matrices::new(&b, of_b).t_if(flips[1]));
            let split = whole.split(parts);
            prop_assert!(split.len() <= parts);
            split.into_iter().for_each(|part| part.in_order(first, reversed).compute(isa));
            assert_near(&c.into_iter().map(f64::from).collect::<Vec<_>>(), &expected, 3e-6, isa.name());
        }
    }

    #[test]
    fn strassens_product_matches_the_definition(m in 1..40usize, k in 1..30usize, n in 1..30usize, flip: bool) {
        let [k, n] = [2 * k, 2 * n];
        let [a, b, bias] = [(m * k, 1), (k * n, 2), (n, 3)].map(|(len, seed)| values(len, seed));
        let term = |at: usize, l| f64::from(a[at / n * k + l]) * f64::from(b[if flip { at % n * k + l } else { l * n + at % n }]);
        let expected = Vec::from_iter((0..m * n).map(|at| f64::from(bias[at % n]) + (0..k).map(|l| term(at, l)).sum::<f64>()));
        for isa in Isa::available() {
            let mut c = vec![f32::NAN; m * n];
            Halved::new(Matrices::one(&b, if flip { k } else { n }).t_if(flip), isa).multiply(&mut c, &a, &bias);
            assert_near(&Vec::from_iter(c.into_iter().map(f64::from)), &expected, 1e-5, format_args!("{isa:?}"));
        }
    }

    #[test]
    fn matmul_and_its_gradients_match_burns(batch in 1..10usize, m in 1..90usize, k in 1..40usize, n in 1..90usize, flips: [bool; 2]) {
        for device in devices!(cpu) {
            let device = device.autodiff();
            let run = || {
                let a = random(if flips[0] { [batch, k, m] } else { [batch, m, k] }, 1, &device).require_grad();
                let b = random(if flips[1] { [batch, n, k] } else { [batch, k, n] }, 2, &device).require_grad();
                let c = matmul(Operand::new(a.clone(), flips[0]), Operand::new(b.clone(), flips[1]));
                let gradients = (c.clone() * random([batch, m, n], 3, &device)).sum().backward();
                [c, a.grad(&gradients).unwrap(), b.grad(&gradients).unwrap()]
            };
            for (found, expected) in run().iter().zip(&portably(run)) {
                assert_close(found, expected, 1e-5, format_args!("{device:?}"));
            }
        }
    }
}

#[test]
fn a_kernel_joins_any_graph() {
    for device in devices!(cpu) {
        for device in [device.clone().autodiff(), device.autodiff().gradient_checkpointing()] {
            // One tensor as both inputs, a strided view, and a constant from outside the graph.
            let run = || {
                let a = random([2, 5, 5], 1, &device).require_grad();
                let square = matmul(Operand::Plain(a.clone().exp().transpose()), Operand::Plain(a.clone()));
                let constant = random([2, 5, 3], 2, &device).without_autodiff();
                a.grad(&matmul(Operand::Plain(square), Operand::Plain(constant)).tanh().sum().backward())
                    .unwrap()
            };
            assert_close(&run(), &portably(run), 1e-5, format_args!("{device:?}"));
        }
    }
}

#[test]
fn cpu_tensors_are_read_and_made_without_a_copy() {
    for device in devices!(cpu) {
        let buffer = Buffer::zeroed(100);
        let start = buffer.as_ptr();
        let tensor = Tensor::<2>::from_data(buffer.into_data([10, 10]), &device);
        assert!(on_host(&tensor) && !portably(|| on_host(&tensor)));
        assert_eq!(HostTensor::new(tensor.clone()).as_ptr(), start);
        assert_eq!(
            [tensor.clone() + 1.0, tensor].map(|tensor| tensor.sum().into_scalar::<f32>()),
            [100.0, 0.0]
        );
    }
}

#[test]
fn reductions_see_every_value() {
    for device in devices!(all) {
        for bad in [f32::NAN, f32::INFINITY, -1.5, 1.5] {
            let mut all = values(70_001, 1);
            assert!(all_within(&Tensor::<1>::from_data(&all[..], &device), -1.0, 1.0));
            all[70_000] = bad;
            let tensor = Tensor::<1>::from_data(&all[..], &device);
            assert!(!all_within(&tensor, -1.0, 1.0), "{bad} on {device:?}");
            assert_eq!(
                all_within(&tensor, f64::NEG_INFINITY, f64::INFINITY),
                bad.is_finite(),
                "{bad} on {device:?}"
            );
        }
    }
    assert_near(&[sum_of_squares(&vec![0.5; 3_000_001])], &[750_000.25], 1e-7, "sum of squares");
}

#[test]
fn every_task_runs_once_even_nested_or_from_several_threads() {
    let count = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for len in 0..200 {
                    let doubled = threads::map(0..len, |item| {
                        threads::for_each(0..2, |_| _ = count.fetch_add(1, Ordering::Relaxed));
                        2 * item
                    });
                    assert!(doubled.into_iter().eq((0..len).map(|item| 2 * item)));
                }
            });
        }
    });
    assert_eq!(count.into_inner(), 3 * 199 * 200);
}

#[test]
fn a_tasks_panic_reaches_the_caller_and_the_pool_lives_on() {
    assert!(std::panic::catch_unwind(|| threads::for_each(0..8, |item| assert_ne!(item, 7))).is_err());
    assert_eq!(threads::map(0..3, |item| item + 1), [1, 2, 3]);
}

#[test]
fn a_view_past_its_slice_or_one_that_overlaps_itself_is_refused() {
    let layout = |strides| Layout { dims: [2, 3, 4], strides };
    let refused = |len, strides| {
        std::panic::catch_unwind(|| _ = MatricesMut::new(&mut vec![0.0; len], layout(strides))).is_err()
    };
    assert!(!refused(24, [12, 4]) && !refused(24, [4, 8]));
    assert!(
        refused(23, [12, 4]) && refused(99, [11, 4]) && refused(99, [4, 7]) && refused(99, [usize::MAX, 4])
    );
}

#[test]
fn the_exponential_matches_the_standard_one() {
    use temper_kernels::math::exp;
    for x in (-8700..8800).map(|step| step as f32 / 100.0) {
        assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "{x}");
    }
    assert!(
        exp(-1e30) == 0.0 && exp(f32::NEG_INFINITY) == 0.0 && exp(1e30).is_finite() && exp(f32::NAN).is_nan()
    );
}

#[test]
fn safe_calls_cannot_reach_past_their_memory() {
    struct Transpose {
        rows: usize,
        from_stride: usize,
        to_stride: usize,
    }
    impl Vectorized for Transpose {
        type Output = ();
        fn run<S: Lanes>(self, simd: S) {
            let to = &mut vec![0.0; 16 * self.to_stride.min(16)];
            transpose(simd, [self.rows, 16], (&[0.0; 256], self.from_stride), (to, self.to_stride));
        }
    }
    for isa in Isa::available() {
        let is_refused = |rows, from_stride, to_stride| {
            std::panic::catch_unwind(|| isa.run(Transpose { rows, from_stride, to_stride })).is_err()
        };
        assert!(!is_refused(16, 16, 16));
        assert!(is_refused(16, 16, 2) && is_refused(0, 16, 16));
        // These extents wrap to small numbers.
        assert!(is_refused(3, 1 << 63, 16) && is_refused(16, 16, usize::MAX / 15 + 1));
    }
    for len in [usize::MAX, usize::MAX / 4, usize::MAX / 4 - 1000] {
        assert!(std::panic::catch_unwind(|| Buffer::dirty(len).len()).is_err());
    }
}

#[test]
fn panics_that_panic_when_dropped_do_not_cut_a_job_short() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }
    let running = AtomicUsize::new(0);
    let task = |_| {
        running.fetch_add(1, Ordering::SeqCst);
        std::thread::yield_now();
        running.fetch_sub(1, Ordering::SeqCst);
        std::panic::panic_any(Bomb);
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let payload = pool.install(|| std::panic::catch_unwind(|| threads::for_each(0..9, task))).unwrap_err();
    let is_ours = payload.is::<Bomb>();
    std::mem::forget(payload);
    assert!(is_ours && running.load(Ordering::SeqCst) == 0);
}

#[test]
fn the_threads_follow_the_callers_pool_and_idle_memory_can_be_given_back() {
    for count in [3, 1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
        let used = pool.install(|| threads::map(0..64, |_| std::thread::current().id()));
        assert_eq!(pool.install(threads::count), count);
        assert!(std::collections::HashSet::<_>::from_iter(used).len() <= count);
    }
    drop(Buffer::dirty(3 << 20));
    assert!(temper_kernels::trim_buffers() >= 12 << 20);
}
