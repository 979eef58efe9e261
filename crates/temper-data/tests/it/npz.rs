//! Images in NumPy's files.

use temper_data::npz::{NpzWriter, read};
use temper_data::{Augmentation, Split};

fn split_of(arrays: &[(&str, &[usize], &[f32])], expected: [usize; 3]) -> Result<Split, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = NpzWriter::new(file.as_file());
    for (name, shape, values) in arrays {
        writer.array(name, shape, values.iter().copied().map(Ok)).unwrap();
    }
    writer.finish().unwrap();
    read(file.path(), expected).map_err(|error| error.to_string())
}

#[test]
fn floats_stay_exact_in_any_layout_and_whole_ones_are_bytes() {
    let first = [0.11, 0.12, 0.21, 0.22, 0.31, 0.32];
    let last = [0.11, 0.21, 0.31, 0.12, 0.22, 0.32];
    for (shape, values) in [(&[1, 3, 1, 2][..], first), (&[1, 1, 2, 3], last), (&[1, 6], first)] {
        let split = split_of(&[("X", shape, &values), ("Y", &[1, 3], &[0.0, 0.0, 1.0])], [3, 1, 2]).unwrap();
        assert_eq!(split.train.select(&[0]).batch(&[0], Augmentation::default(), 0), first);
        assert_eq!(split.train.labels(), [2]);
    }
    let keras: [(&str, &[usize], &[f32]); 4] = [
        ("x_test", &[1, 1, 2], &[7.0, 255.0]),
        ("y_test", &[1], &[1.0]),
        ("x_train", &[1, 1, 2], &[0.0, 9.0]),
        ("y_train", &[1], &[0.0]),
    ];
    assert_eq!(split_of(&keras, [1, 1, 2]).unwrap().scored().image(0), [7, 255]);
}

#[test]
fn what_is_no_set_of_images_is_refused_with_its_cause() {
    let problem = |values: &[f32], labels: &[f32], name: &str| {
        split_of(&[("X", &[1, 1, 2], values), (name, &[labels.len()], labels)], [1, 1, 2]).unwrap_err()
    };
    assert!(problem(&[-2.1, 2.6], &[0.0], "y").contains("from -2.1 to 2.6"));
    assert!(problem(&[0.5, f32::NAN], &[0.0], "y").contains("and NaN"));
    assert!(problem(&[0.0, 1.0], &[-1.0], "y").contains("label 0 is [-1.0]"));
    assert!(problem(&[0.0, 1.0], &[0.0, 1.0], "y").contains("1 images, but 2 labels"));
    assert!(
        problem(&[0.0, 1.0], &[0.0], "classes").contains("must hold the images `X` and their labels `y`")
    );
}
