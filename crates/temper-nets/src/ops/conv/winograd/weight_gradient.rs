//! The gradient of the filters: for each point, a product of the transformed gradient and images, summed over all tiles.

use std::marker::PhantomData;
use std::ops::Range;

use temper_kernels::gemm::{Matrices, MatricesMut, Product};
use temper_kernels::{Buffer, threads};

use super::lines::{Input, OutputGradient};
use super::tiles::Enter;
use super::{POINTS, Room, filters, points_layout, runs, tilings};
use crate::ops::conv::{Convolution, gradient_groups};

pub(in crate::ops::conv) fn weight_gradient(conv: &Convolution, images: &[f32], gradient: &[f32]) -> Buffer {
    let from = tilings(conv)[0];
    let bands = conv.batch * from.bands_per_image();
    let groups = gradient_groups(bands, bands * from.tiles_per_band());
    // The sums are updated once per run, so larger ones need longer runs.
    let tiles = (conv.inputs + conv.outputs).clamp(32, 256) / 2;
    let summing = Summing { conv, images, gradient, longest: (tiles / from.tiles_per_band()).max(1) };
    let partial_sums = if conv.threads() > groups.len() {
        summing.by_points(&groups)
    } else {
        threads::map(groups, |group| summing.on_this_thread(group))
    };
    filters::gradient(conv, &partial_sums)
}

/// Two ways to sum the groups, which add the same terms in the same order.
struct Summing<'a> {
    conv: &'a Convolution,
    images: &'a [f32],
    gradient: &'a [f32],
    /// The most bands in a run.
    longest: usize,
}

impl Summing<'_> {
    /// Multiplies each run while it is in the cache.
    fn on_this_thread(&self, group: Range<usize>) -> Buffer {
        let mut room = Room::new(tilings(self.conv), self.longest);
        let mut sum = self.room_for_sum();
        for run in runs(group.clone(), self.longest) {
            self.transform(run.clone(), &mut room);
            self.product(&room, run.len(), 0..POINTS, &mut sum)
                .accumulating(run.start > group.start)
                .compute(self.conv.isa);
        }
        sum
    }

    /// Transforms all runs first, so that the threads can share out the points of a group.
    fn by_points(&self, groups: &[Range<usize>]) -> Vec<Buffer> {
        let all_runs = groups.iter().flat_map(|group| runs(group.clone(), self.longest));
        let transformed = threads::map(all_runs, |run| {
            let mut room = Room::new(tilings(self.conv), run.len());
            self.transform(run.clone(), &mut room);
            (run, room)
        });
        let mut sums = Vec::from_iter(groups.iter().map(|_| self.room_for_sum()));
        let tasks = groups.iter().zip(&mut sums).flat_map(|(group, sum)| {
            let per_point = sum.len() / POINTS;
            sum.chunks_mut(per_point).enumerate().map(move |(point, sum)| (group, point, sum))
        });
        threads::for_each(tasks, |(group, point, sum)| {
            for (run, room) in transformed.iter().filter(|(run, _)| group.contains(&run.start)) {
                self.product(room, run.len(), point..point + 1, sum)
                    .accumulating(run.start > group.start)
                    .compute(self.conv.isa);
            }
        });
        sums
    }

    fn room_for_sum(&self) -> Buffer {
        Buffer::dirty(POINTS * points_layout(self.conv.outputs, self.conv.inputs).strides[0])
    }

    fn transform(&self, bands: Range<usize>, room: &mut Room) {
        let [from, to] = room.tilings;
        let [inputs, outputs] = &mut room.points;
        self.conv.isa.run(Enter::<Input, 6> {
            tiling: from,
            bands: bands.clone(),
            images: self.images,
            points: inputs,
            line: PhantomData,
        });
        self.conv.isa.run(Enter::<OutputGradient, 4> {
            tiling: to,
            bands,
            images: self.gradient,
            points: outputs,
            line: PhantomData,
        });
    }

    /// The product for some `points` of a run of `bands` bands. `sum` starts at the first of those points.
    fn product<'p>(
        &self,
        room: &'p Room,
        bands: usize,
        points: Range<usize>,
        sum: &'p mut [f32],
    ) -> Product<'p> {
        let [inputs, outputs] = [0, 1].map(|side| {
            let layout = room.tilings[side].layout(bands);
            let [_, tiles, channels] = layout.dims;
            Matrices::new(&room.points[side], layout).part([points.clone(), 0..tiles, 0..channels])
        });
        let mut layout = points_layout(self.conv.outputs, self.conv.inputs);
        layout.dims[0] = points.len();
        Product::new(MatricesMut::new(sum, layout), outputs.t(), inputs)
    }
}
