//! Strided views of batches of matrices. Their constructors check the bounds that the kernel relies on.

use std::marker::PhantomData;
use std::ops::Range;

/// Where the elements of a batch of row-major matrices lie. No size may be 0.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// `[batch, rows, cols]`.
    pub dims: [usize; 3],
    /// Floats from one matrix to the next, and from one row to the next.
    pub strides: [usize; 2],
}

impl Layout {
    /// The layout of a contiguous `[batch, rows, cols]` tensor.
    pub fn contiguous(dims: [usize; 3]) -> Self {
        Self { dims, strides: [dims[1] * dims[2], dims[2]] }
    }

    /// With `disjoint`, rows must not overlap, whether matrices follow one another or their rows take turns.
    fn assert_fits(self, len: usize, disjoint: bool) {
        let Self { dims: [batch, rows, cols], strides: [matrix_stride, row_stride] } = self;
        let mut axes = [(row_stride, rows), (matrix_stride, batch)];
        axes.sort_unstable();
        let extent = axes.into_iter().try_fold(cols, |extent, (stride, count)| {
            stride
                .checked_mul(count.checked_sub(1)?)?
                .checked_add(extent)
                .filter(|_| !disjoint || count == 1 || stride >= extent)
        });
        assert!(cols > 0 && extent.is_some_and(|extent| extent <= len), "{len} floats do not hold {self:?}");
    }

    /// The offset and layout of a part, given by a range on each axis.
    fn part(self, ranges: [Range<usize>; 3]) -> (usize, Self) {
        assert!(ranges.iter().zip(self.dims).all(|(range, len)| !range.is_empty() && range.end <= len));
        let offset = ranges[0].start * self.strides[0] + ranges[1].start * self.strides[1] + ranges[2].start;
        (offset, Self { dims: ranges.map(|range| range.len()), ..self })
    }
}

/// A batch of matrices to read, as they are stored or transposed.
#[derive(Clone, Copy)]
pub struct Matrices<'a> {
    pub(super) values: &'a [f32],
    pub(super) stored: Layout,
    pub(super) transposed: bool,
}

impl<'a> Matrices<'a> {
    /// A view of `values`.
    ///
    /// # Panics
    /// If `layout` is empty or does not fit in `values`.
    pub fn new(values: &'a [f32], layout: Layout) -> Self {
        layout.assert_fits(values.len(), false);
        Self { values, stored: layout, transposed: false }
    }

    /// One row-major matrix with `cols` columns, which fills `values`.
    ///
    /// # Panics
    /// If it is empty.
    pub fn one(values: &'a [f32], cols: usize) -> Self {
        Self::new(values, Layout::contiguous([1, values.len() / cols, cols]))
    }

    /// The transposes, without a copy.
    pub fn t(self) -> Self {
        self.t_if(true)
    }

    /// The transposes if `condition` holds.
    pub fn t_if(self, condition: bool) -> Self {
        Self { transposed: self.transposed != condition, ..self }
    }

    /// `[batch, rows, cols]`.
    pub fn dims(&self) -> [usize; 3] {
        let [batch, rows, cols] = self.stored.dims;
        if self.transposed { [batch, cols, rows] } else { [batch, rows, cols] }
    }

    /// The part in the given matrices, rows and columns.
    ///
    /// # Panics
    /// If a range is empty or out of bounds.
    pub fn part(self, [batch, rows, cols]: [Range<usize>; 3]) -> Self {
        let (offset, stored) =
            self.stored.part(if self.transposed { [batch, cols, rows] } else { [batch, rows, cols] });
        Self { values: &self.values[offset..], stored, ..self }
    }
}

/// A batch of matrices to write.
pub struct MatricesMut<'a> {
    pub(super) start: *mut f32,
    pub(super) layout: Layout,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: a view has its elements to itself, as a `&mut [f32]` does.
unsafe impl Send for MatricesMut<'_> {}

impl<'a> MatricesMut<'a> {
    /// A view of `values`.
    ///
    /// # Panics
    /// If `layout` is empty, overlaps itself or does not fit in `values`.
    pub fn new(values: &'a mut [f32], layout: Layout) -> Self {
        layout.assert_fits(values.len(), true);
        Self { start: values.as_mut_ptr(), layout, borrow: PhantomData }
    }

    /// One row-major matrix with `cols` columns, which fills `values`.
    ///
    /// # Panics
    /// If it is empty.
    pub fn one(values: &'a mut [f32], cols: usize) -> Self {
        Self::new(values, Layout::contiguous([1, values.len() / cols, cols]))
    }

    /// One row of one matrix.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline(always)]
    pub fn row(&mut self, matrix: usize, row: usize) -> &mut [f32] {
        let Layout { dims: [batch, rows, cols], strides } = self.layout;
        assert!(matrix < batch && row < rows);
        // SAFETY: the row is one of this view's own, and `&mut self` is exclusive.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.add(matrix * strides[0] + row * strides[1]), cols)
        }
    }

    /// Cuts the view into parts of at most `size`, each with the ranges that it covers.
    pub fn into_parts(self, size: [usize; 3]) -> Vec<([Range<usize>; 3], Self)> {
        let (mut parts, along) = (Vec::new(), |axis: usize| spans(self.layout.dims[axis], size[axis]));
        for batch in along(0) {
            for rows in along(1) {
                for cols in along(2) {
                    let ranges = [batch.clone(), rows.clone(), cols];
                    let (offset, layout) = self.layout.part(ranges.clone());
                    parts.push((
                        ranges,
                        Self { start: self.start.wrapping_add(offset), layout, borrow: PhantomData },
                    ));
                }
            }
        }
        parts
    }
}

/// `0..len` in pieces of `step`, the last one perhaps shorter.
#[inline(always)]
pub(super) fn spans(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.div_ceil(step)).map(move |piece| piece * step..len.min((piece + 1) * step))
}
