//! Subsets, statistics and batches.

use std::collections::HashSet;

use temper_data::{Augmentation, ImageSet, mnist};

fn images(set: &ImageSet) -> HashSet<&[u8]> {
    (0..set.len()).map(|index| set.image(index)).collect()
}

#[test]
fn subsets_are_balanced_nested_and_disjoint() {
    let all = mnist::sample().test;
    let (few, more) = (all.per_class(3, 1), all.per_class(10, 1));
    assert!(images(&few).is_subset(&images(&more)) && images(&few) != images(&all.per_class(3, 2)));
    for (share, held_of_each) in [(0.0, 0), (0.01, 1), (0.3, 3), (1.0, 9)] {
        let (kept, held) = more.hold_out(share, 5);
        assert!(images(&kept).is_disjoint(&images(&held)));
        assert!((0..10).all(|digit| [&kept, &held].map(|part| part.with_labels(&[digit]).len())
            == [10 - held_of_each, held_of_each]));
    }
}

#[test]
fn the_samples_statistics_are_near_mnists_well_known_ones() {
    let [mean, deviation] = mnist::sample().train.channel_statistics();
    assert!(
        (mean[0] - 0.1307).abs() < 0.003 && (deviation[0] - 0.3081).abs() < 0.003,
        "{mean:?} {deviation:?}"
    );
}

#[test]
fn augmentation_gives_every_shift_and_mirror_image_and_nothing_else() {
    let set = mnist::sample().test;
    let pixel = |y: i32, x: i32| {
        if (0..28).contains(&y) && (0..28).contains(&x) {
            f32::from(set.image(2)[(y * 28 + x) as usize]) / 255.0
        } else {
            0.0
        }
    };
    let moved = |dy, dx, flip: bool| {
        Vec::from_iter((0..784).map(|at| pixel(at / 28 + dy, dx + if flip { 27 - at % 28 } else { at % 28 })))
    };
    assert_eq!(set.batch(&[2], Augmentation::default(), 1), moved(0, 0, false));

    let possible: Vec<_> = (0..18).map(|way| moved(way % 3 - 1, way / 3 % 3 - 1, way >= 9)).collect();
    let batch = set.batch(&[2; 300], Augmentation { flip: true, crop_padding: 1 }, 1);
    let seen: HashSet<_> =
        batch.chunks(784).map(|image| possible.iter().position(|way| way == image).unwrap()).collect();
    assert_eq!(seen.len(), 18);
}
