//! IDX files as people have them, and as they get damaged.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use temper_data::idx::{Idx, parse, read_split};
use tempfile::TempDir;

use crate::gzip;

const OFFICIAL: [&str; 4] = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
];

fn encode(shape: &[u32], values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    [0, 0, 8, shape.len() as u8]
        .into_iter()
        .chain(shape.iter().flat_map(|len| len.to_be_bytes()))
        .chain(values)
        .collect()
}

fn write_set(folder: &Path, names: [impl AsRef<Path>; 4], gzipped: bool) {
    let files =
        [encode(&[3, 2, 2], 0..12), encode(&[3], [7, 3, 7]), encode(&[1, 2, 2], 50..54), encode(&[1], [3])];
    for (name, bytes) in names.iter().zip(files) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), if gzipped { gzip(&bytes) } else { bytes }).unwrap();
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_file_reads_whole_or_not_at_all(shape in prop::collection::vec(1..6u32, 1..4), cut: prop::sample::Index) {
        let values: Vec<u8> = (0..shape.iter().product::<u32>()).map(|at| (at * 37) as u8).collect();
        let plain = encode(&shape, values.clone());
        let expected = Idx { shape: shape.iter().map(|len| *len as usize).collect(), values };
        let (front, back) = plain.split_at(cut.index(plain.len()));
        prop_assert_eq!(&parse(&[gzip(front), gzip(back)].concat()[..]).unwrap(), &expected);
        for bytes in [gzip(&plain), plain] {
            prop_assert_eq!(&parse(&bytes[..]).unwrap(), &expected);
            prop_assert!(parse(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }
}

#[test]
fn every_usual_spelling_and_layout_gives_the_same_data() {
    type Spelling = fn(&str) -> String;
    let layouts: [(Spelling, bool); 9] = [
        (|name| name.into(), false),
        (|name| format!("{name}.gz"), true),
        (|name| format!("{name}.gz"), false),
        (|name| name.replace("-idx", ".idx"), false),
        (|name| name.to_uppercase().replace('-', "_") + ".GZ", true),
        (|name| format!("emnist-digits-{}", name.replace("t10k", "test")), false),
        (|name| format!("MNIST/raw/{name}"), false),
        (|name| format!("{name}/{name}"), false),
        (|name| name.replace("-ubyte", ""), true),
    ];
    for (spell, gzipped) in layouts {
        let folder = TempDir::new().unwrap();
        write_set(folder.path(), OFFICIAL.map(spell), gzipped);
        fs::write(folder.path().join("._train-images-idx3-ubyte"), "left by macOS").unwrap();
        let split =
            read_split(folder.path()).unwrap_or_else(|error| panic!("{}: {error}", spell(OFFICIAL[0])));
        assert_eq!(
            (split.train.labels(), split.train.image(2), split.test.image(0)),
            (&[7, 3, 7][..], &[8, 9, 10, 11][..], &[50, 51, 52, 53][..])
        );
        assert_eq!(split.train.with_labels(&[3]).image(0), [4, 5, 6, 7]);
    }
}

#[test]
fn two_data_sets_are_ambiguous_unless_a_file_is_named() {
    let folder = TempDir::new().unwrap();
    write_set(folder.path(), OFFICIAL.map(|name| format!("digits-{name}")), false);
    write_set(folder.path(), OFFICIAL.map(|name| format!("digits-{name}.gz")), true);
    let expected = read_split(folder.path()).unwrap();
    write_set(folder.path(), OFFICIAL.map(|name| format!("letters-{name}")), false);
    fs::write(folder.path().join("letters-train-labels-idx1-ubyte"), encode(&[3], [1, 1, 1])).unwrap();

    assert!(read_split(folder.path()).unwrap_err().to_string().contains("could be meant"));
    let named = |prefix: &str| read_split(&folder.path().join(format!("{prefix}-{}", OFFICIAL[0]))).unwrap();
    assert_eq!(named("digits").digest(), expected.digest());
    assert_ne!(named("letters").digest(), expected.digest());
}

#[test]
fn damage_is_named_with_its_file() {
    let mut flipped = gzip(&encode(&[3, 2, 2], 0..12));
    *flipped.iter_mut().nth_back(6).unwrap() ^= 1;
    let cases = [
        (0, encode(&[3, 2, 2], 0..11), "promises 12 values, but only 11 follow"),
        (0, encode(&[3, 2, 2], 0..13), "longer than the 12 values"),
        (0, encode(&[1_000_000_000, 28, 28], 0..12), "claims the shape [1000000000, 28, 28]"),
        (0, encode(&[u32::MAX; 5], []), "more than the limit"),
        (0, encode(&[5_000_000, 28, 28], 0..12), "only 12 follow"),
        (0, Vec::new(), "ends within its header"),
        (0, b"<html>Not found</html>".to_vec(), "not an IDX file"),
        (0, vec![0, 0, 0x0d, 1, 0, 0, 0, 0], "only unsigned bytes"),
        (0, flipped, "checksum"),
        (0, encode(&[3], 0..3), "images need [count, height, width]"),
        (1, encode(&[2], 0..2), "has 3 images"),
        (2, encode(&[1, 1, 4], 0..4), "the training images are 2 × 2"),
    ];
    for (part, bytes, words) in cases {
        let folder = TempDir::new().unwrap();
        write_set(folder.path(), OFFICIAL, false);
        fs::write(folder.path().join(OFFICIAL[part]), bytes).unwrap();
        let message = read_split(folder.path()).unwrap_err().to_string();
        assert!(
            message.contains(words) && message.contains(OFFICIAL[part]),
            "{message:?} does not say {words:?}"
        );
    }
    let empty = TempDir::new().unwrap();
    assert!(
        read_split(empty.path())
            .unwrap_err()
            .to_string()
            .contains("no file named like train-images-idx3-ubyte")
    );
}

#[test]
fn the_sample_is_balanced_and_its_parts_share_no_image() {
    let sample = temper_data::mnist::sample();
    for digit in 0..10 {
        assert_eq!(
            (sample.train.with_labels(&[digit]).len(), sample.test.with_labels(&[digit]).len()),
            (400, 100)
        );
    }
    let train: std::collections::HashSet<_> = (0..4000).map(|index| sample.train.image(index)).collect();
    assert!((0..1000).all(|index| !train.contains(sample.test.image(index))));
}
