//! The dot products that end a network, for one sample. The head is `[logits][c][width]`.

use temper_kernels::simd::{Isa, Lanes, Vectorized};

use super::mix::Rows;

/// Sets each logit to the dot product of `sample` with its weights.
pub(super) fn logits(isa: Isa, rows: Rows, sample: &[f32], head: &[f32], logits: &mut [f32]) {
    struct Dot<'a>(Rows, &'a [f32], &'a [f32]);
    impl Vectorized for Dot<'_> {
        type Output = f32;

        #[inline(always)]
        fn run<S: Lanes>(self, simd: S) -> f32 {
            let Self(rows, sample, weights) = self;
            let mut total = simd.splat(0.0);
            for row in 0..rows.count {
                let (values, weights) =
                    (&sample[row * rows.stride..][..rows.width], &weights[row * rows.width..][..rows.width]);
                let mut sum = simd.splat(0.0);
                for start in (0..rows.width).step_by(S::WIDTH) {
                    sum = simd.mul_add(
                        simd.load_some(&values[start..]),
                        simd.load_some(&weights[start..]),
                        sum,
                    );
                }
                total = simd.add(total, sum);
            }
            simd.sum(total)
        }
    }
    for (logit, weights) in logits.iter_mut().zip(head.chunks(rows.count * rows.width)) {
        *logit = isa.run(Dot(rows, sample, weights));
    }
}

/// Sets `sample` to the sum of the logits' weights, each times its logit's gradient.
pub(super) fn spread(isa: Isa, rows: Rows, of_logits: &[f32], head: &[f32], sample: &mut [f32]) {
    struct Spread<'a>(Rows, &'a [f32], &'a [f32], &'a mut [f32]);
    impl Vectorized for Spread<'_> {
        type Output = ();

        #[inline(always)]
        fn run<S: Lanes>(self, simd: S) {
            let Self(rows, of_logits, head, sample) = self;
            for (logit, gradient) in of_logits.iter().enumerate() {
                for row in 0..rows.count {
                    let weights = &head[(logit * rows.count + row) * rows.width..][..rows.width];
                    let values = &mut sample[row * rows.stride..][..rows.stride];
                    for start in (0..rows.width).step_by(S::WIDTH) {
                        let values = &mut values[start..start + S::WIDTH];
                        let so_far = if logit == 0 { simd.splat(0.0) } else { simd.load_some(values) };
                        simd.store_some(
                            values,
                            simd.mul_add(simd.splat(*gradient), simd.load_some(&weights[start..]), so_far),
                        );
                    }
                }
            }
        }
    }
    isa.run(Spread(rows, of_logits, head, sample));
}
