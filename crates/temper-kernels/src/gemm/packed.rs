//! Weights that many products share, laid out once as the kernel reads them.

use super::panel::Panel;
use super::{Layout, Matrices, MatricesMut, Product};
use crate::Buffer;
use crate::simd::{Isa, Lanes, Vectorized};

/// The right-hand matrices of a product, each as panels of a few columns with zeros after the last.
pub struct Packed {
    values: Buffer,
    /// As if the rows were whole, which gives the products their sizes and the step from matrix to matrix.
    layout: Layout,
    isa: Isa,
}

impl Packed {
    /// Copies `b`, for products by `isa`.
    pub fn new(b: Matrices<'_>, isa: Isa) -> Self {
        let dims @ [batch, depth, cols] = b.dims();
        let width = isa.run(PanelWidth);
        let len = depth * cols.next_multiple_of(width);
        let [matrix_step, stride] = b.stored.strides;
        let [row_step, col_step] = if b.transposed { [1, stride] } else { [stride, 1] };
        let mut values = Buffer::zeroed(batch * len);
        for (matrix, panels) in values.chunks_exact_mut(len).enumerate() {
            for (first, panel) in (0..cols).step_by(width).zip(panels.chunks_exact_mut(depth * width)) {
                for (term, row) in panel.chunks_exact_mut(width).enumerate() {
                    let sources = &b.values[matrix * matrix_step + term * row_step + first * col_step..];
                    let row = &mut row[..width.min(cols - first)];
                    if col_step == 1 {
                        row.copy_from_slice(&sources[..row.len()]);
                    } else {
                        row.iter_mut()
                            .zip(sources.iter().step_by(col_step))
                            .for_each(|(to, from)| *to = *from);
                    }
                }
            }
        }
        Self { values, layout: Layout { dims, strides: [len, cols] }, isa }
    }

    /// Sets `c = a·b` on this thread, to the bits that [`Product`] gives.
    ///
    /// # Panics
    /// If the shapes do not agree.
    pub fn multiply(&self, c: MatricesMut<'_>, a: Matrices<'_>) {
        self.product(c, a).compute(self.isa);
    }

    /// As [`multiply`](Self::multiply), but adds to `c`.
    pub fn add_product(&self, c: MatricesMut<'_>, a: Matrices<'_>) {
        self.product(c, a).accumulating(true).compute(self.isa);
    }

    fn product<'a>(&'a self, c: MatricesMut<'a>, a: Matrices<'a>) -> Product<'a> {
        Product { is_b_packed: true, ..Product::new(c, a, Matrices::new(&self.values, self.layout)) }
    }
}

struct PanelWidth;

impl Vectorized for PanelWidth {
    type Output = usize;

    #[inline(always)]
    fn run<S: Lanes>(self, _: S) -> usize {
        Panel::<S>::WIDTH
    }
}
