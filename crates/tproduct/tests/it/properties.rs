//! The laws of the algebra, on wide, tall, rank-deficient, all-zero and c = 1 tensors.

use burn::tensor::{DType, Tensor};
use proptest::prelude::*;
use temper_testing::{assert_close, assert_near, numbers, random, seeded};
use tproduct::*;

use crate::{TRANSFORMS, cpu, transform};

/// A tensor `[m, n, c]` of a known tubal rank, which may be 0 or full.
#[derive(Clone, Debug)]
struct Case {
    name: &'static str,
    dims: [usize; 3],
    rank: usize,
    dtype: DType,
    seed: u64,
}

fn cases(names: &'static [&'static str]) -> impl Strategy<Value = Case> {
    let tube = prop_oneof![1 => Just(1), 5 => 2..10usize];
    let dtype = prop_oneof![Just(DType::F32), Just(DType::F64)];
    (prop::sample::select(names), 1..8usize, 1..8usize, tube, 0..6usize, dtype, 0..1000u64).prop_map(
        |(name, m, n, c, rank, dtype, seed)| Case {
            name,
            dims: [m, n, c],
            rank: rank.min(m).min(n),
            dtype,
            seed,
        },
    )
}

impl Case {
    fn transform(&self) -> Transform {
        transform(self.name, self.dims[2])
    }

    fn random(&self, rows: usize, cols: usize, salt: u64) -> Tensor<3> {
        random([rows, cols, self.dims[2]], self.seed + 1000 * salt, &cpu()).cast(self.dtype)
    }

    fn tensor(&self) -> Tensor<3> {
        let ([m, n, _], inner) = (self.dims, self.rank.max(1));
        self.times(self.random(m, inner, 1), self.random(inner, n, 2)) * self.rank.min(1) as f64
    }

    fn times(&self, a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        product(a, b, &self.transform()).unwrap()
    }

    fn transposed(&self, a: Tensor<3>) -> Tensor<3> {
        transpose(a, &self.transform()).unwrap()
    }

    fn identity(&self, size: usize) -> Tensor<3> {
        identity(size, &self.transform(), (&cpu(), self.dtype)).unwrap()
    }

    fn tolerance(&self) -> f64 {
        if self.dtype == DType::F64 { 1e-11 } else { 5e-5 }
    }

    #[track_caller]
    fn assert_equal(&self, found: Tensor<3>, expected: Tensor<3>, what: &str) {
        assert_close(&found, &expected, self.tolerance(), what);
    }

    #[track_caller]
    fn assert_orthogonal(&self, q: &Tensor<3>, what: &str) {
        self.assert_equal(
            self.times(self.transposed(q.clone()), q.clone()),
            self.identity(q.dims()[1]),
            what,
        );
    }
}

fn energy(a: Tensor<3>) -> f64 {
    numbers(&a).iter().map(|value| value * value).sum()
}

/// The transforms under which truncation and thresholding are optimal.
const UNITARY: &[&str] = TRANSFORMS.split_at(5).0;

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_product_is_associative_with_an_identity_and_a_transpose(case in cases(&TRANSFORMS)) {
        let ([m, n, _], a) = (case.dims, || case.tensor());
        let (b, c) = (|| case.random(n, 3, 3), || case.random(3, 2, 4));
        case.assert_equal(case.times(case.times(a(), b()), c()), case.times(a(), case.times(b(), c())), "(ab)c");
        case.assert_equal(case.times(case.identity(m), case.times(a(), case.identity(n))), a(), "IaI");
        case.assert_equal(case.transposed(case.times(a(), b())), case.times(case.transposed(b()), case.transposed(a())), "(ab)ᵀ");
    }

    #[test]
    fn the_svd_is_orthogonal_and_reconstructs(case in cases(&TRANSFORMS), full: bool) {
        let [m, n, c] = case.dims;
        let parts = svd(case.tensor(), &case.transform(), if full { Truncation::Full } else { Truncation::Thin }).unwrap();
        let [u_cols, v_cols] = if full { [m, n] } else { [m.min(n); 2] };
        prop_assert_eq!([parts.u.dims(), parts.v.dims()], [[m, u_cols, c], [n, v_cols, c]]);
        case.assert_orthogonal(&parts.u, "uᵀu");
        case.assert_orthogonal(&parts.v, "vᵀv");
        case.assert_equal(parts.reconstruct(), case.tensor(), "reconstruct");
        case.assert_equal(case.times(case.times(parts.u.clone(), parts.diagonal()), case.transposed(parts.v)), case.tensor(), "usvᵀ");
        prop_assert_eq!(parts.spectrum.tubal_rank(), case.rank);
    }

    #[test]
    fn the_qr_is_orthogonal_and_triangular_and_reconstructs(case in cases(&TRANSFORMS)) {
        let TQr { q, r } = qr(case.tensor(), &case.transform()).unwrap();
        case.assert_orthogonal(&q, "qᵀq");
        let slices = r.clone().permute([2, 0, 1]);
        case.assert_equal(slices.clone(), slices.triu(0), "r");
        case.assert_equal(case.times(q, r), case.tensor(), "qr");
    }

    #[test]
    fn only_tensors_of_full_rank_have_an_inverse(mut case in cases(&TRANSFORMS)) {
        let (n, t) = (case.dims[0], case.transform());
        let regular = case.random(n, n, 1) * (0.1 / case.dims[2] as f64) + case.identity(n);
        case.assert_equal(case.times(inverse(regular.clone(), &t).unwrap(), regular), case.identity(n), "a⁻¹a");
        (case.dims[1], case.rank) = (n, case.rank.min(n - 1));
        let refused = matches!(inverse(case.tensor(), &t), Err(Error::SingularTensor { .. }));
        prop_assert!(refused);
    }

    #[test]
    fn a_truncation_is_the_best_approximation_of_its_rank(case in cases(UNITARY), rank in 1..8usize) {
        let ([m, n, c], t, a) = (case.dims, case.transform(), case.tensor());
        let rank = rank.min(m).min(n);
        let best = svd(a.clone(), &t, Truncation::Rank(rank)).unwrap();
        let (error, slack) = (energy(a.clone() - best.reconstruct()), case.tolerance() * energy(a.clone()));

        // Eckart and Young: the error is the energy of the values dropped.
        let all = spectrum(a.clone(), &t).unwrap();
        let dropped: f64 = all.singular_values().iter().flat_map(|slice| &slice[rank..]).map(|value| value * value).sum();
        let gain = if case.name == "fourier" { c as f64 } else { 1.0 };
        prop_assert!((error - dropped / gain).abs() <= slack);
        for salt in 3..6 {
            let left = case.times(best.u.clone() + case.random(m, rank, salt) * 0.02, best.diagonal());
            prop_assert!(energy(a.clone() - case.times(left, case.transposed(best.v.clone()))) >= error - slack);
        }
    }

    #[test]
    fn truncation_by_energy_keeps_its_share_and_no_more_values_than_needed(case in cases(UNITARY), share in prop_oneof![0.05..1.0, Just(1.0)]) {
        let (a, t) = (case.tensor(), case.transform());
        let kept = svd(a.clone(), &t, Truncation::Energy(share)).unwrap();
        prop_assert!(energy(kept.reconstruct()) >= (share - case.tolerance()) * energy(a.clone()));

        let squares = |values: &Spectrum| values.singular_values().concat().into_iter().map(|value| value * value).collect::<Vec<_>>();
        let (all, kept) = (squares(&spectrum(a, &t).unwrap()), squares(&kept.spectrum));
        let smallest = kept.iter().copied().filter(|value| *value > 0.0).fold(f64::INFINITY, f64::min);
        let without_it: f64 = kept.iter().filter(|value| **value > smallest).sum();
        prop_assert!(without_it <= (share + case.tolerance()) * all.iter().sum::<f64>());
    }

    #[test]
    fn thresholding_minimises_the_proximal_objective(case in cases(UNITARY), threshold in 0.0..2.0) {
        let ([m, n, _], t, a) = (case.dims, case.transform(), case.tensor());
        let objective = |x: Tensor<3>| threshold * spectrum(x.clone(), &t).unwrap().nuclear_norm() + energy(x - a.clone()) / 2.0;
        let best = singular_value_threshold(a.clone(), &t, threshold).unwrap();
        let lowest = objective(best.clone()) * (1.0 - case.tolerance());
        for rival in [best.clone() + case.random(m, n, 3) * 0.03, best.clone() * 0.97, best * 1.03] {
            prop_assert!(objective(rival) >= lowest);
        }
    }
}

#[test]
fn a_slice_of_zeros_shows_in_the_multi_rank_at_its_own_frequency() -> Result<()> {
    // A cosine of frequency 2 has only the frequencies 2 and 6.
    let tube = Tensor::<3>::from_data([[[1.0, 0.0, -1.0, 0.0, 1.0, 0.0, -1.0, 0.0]]], &cpu());
    assert_eq!(spectrum(tube, &Transform::fourier(8)?)?.multi_rank(), [0, 0, 1, 0, 0, 0, 1, 0]);
    Ok(())
}

#[test]
fn singular_values_scale_with_huge_and_tiny_tensors() -> Result<()> {
    let (a, dct) = (random([6, 5, 4], 1, &cpu()), Transform::dct(4)?);
    let plain = spectrum(a.clone(), &dct)?.singular_values().concat();
    for scale in [1e-30, 1e30] {
        let scaled = svd(a.clone() * scale, &dct, Truncation::Thin)?.spectrum.singular_values().concat();
        assert_near(&scaled.iter().map(|value| value / scale).collect::<Vec<_>>(), &plain, 1e-5, scale);
    }
    Ok(())
}

#[test]
fn large_slices_of_any_rank_are_factorised() {
    // These sizes take faer's divide-and-conquer path, and the rank-deficient ones its deflation.
    for (name, dims, rank) in [
        ("dct", [150, 140, 2], 140),
        ("dct", [130, 130, 2], 3),
        ("fourier", [40, 70, 3], 20),
        ("dct", [64, 64, 2], 0),
    ] {
        let case = Case { name, dims, rank, dtype: DType::F32, seed: 1 };
        let parts = svd(case.tensor(), &case.transform(), Truncation::Thin).unwrap();
        case.assert_orthogonal(&parts.u, "uᵀu");
        case.assert_orthogonal(&parts.v, "vᵀv");
        case.assert_equal(parts.reconstruct(), case.tensor(), "usvᵀ");
        let TQr { q, r } = qr(case.tensor(), &case.transform()).unwrap();
        case.assert_orthogonal(&q, "qᵀq");
        case.assert_equal(case.times(q, r), case.tensor(), "qr");
    }
}

#[test]
fn tubes_of_any_length_go_there_and_back() -> Result<()> {
    // A matrix for the last length would take 80 GB.
    for c in [1, 2, 7, 256, 257, 301, 100_003] {
        for name in ["dct", "fourier", "haar", "identity"] {
            let (t, a) = (transform(name, c), random([2, 1, c], 1, &cpu()));
            let slices = t.to_slices(a.clone())?;
            assert_close(&t.from_slices(slices.clone())?, &a, 2e-5, format_args!("{name} {c}"));
            if t.is_orthonormal() {
                assert_near(
                    &[energy(slices)],
                    &[energy(a)],
                    1e-5,
                    format_args!("the energy under {name} {c}"),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_fitted_transform_comes_back_from_its_matrix() -> Result<()> {
    let (fitted, a) = (transform("fitted", 6), random([2, 3, 6], 1, &cpu()));
    let restored = Transform::from_matrix(fitted.matrix().unwrap())?;
    assert!(restored.is_orthonormal() && !transform("matrix", 6).is_orthonormal());
    assert_close(&restored.to_slices(a.clone())?, &fitted.to_slices(a)?, 1e-6, "restored");
    Ok(())
}
