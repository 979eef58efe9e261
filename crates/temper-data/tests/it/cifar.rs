//! CIFAR in each of its packings, on generated files in the real format.

use std::fs;

use temper_data::{cifar, read_images};
use tempfile::TempDir;

use crate::gzip;

/// An image whose planes are `shade`, `shade + 1` and `shade + 2`, behind its labels.
fn record(labels: &[u8], shade: u8) -> Vec<u8> {
    [labels, &[shade; 1024], &[shade + 1; 1024], &[shade + 2; 1024]].concat()
}

fn cifar10() -> Vec<(String, Vec<u8>)> {
    let batch = |number: u8| {
        (format!("data_batch_{number}.bin"), [record(&[number], 10 * number), record(&[9], 0)].concat())
    };
    let names = "airplane\nautomobile\nbird\ncat\ndeer\ndog\nfrog\nhorse\nship\ntruck\n\n";
    (1..=5)
        .map(batch)
        .chain([("test_batch.bin".into(), record(&[3], 77)), ("batches.meta.txt".into(), names.into())])
        .collect()
}

fn archive(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, format!("cifar-10-batches-bin/{name}"), &bytes[..]).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

fn folder_with(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        fs::create_dir_all(folder.path().join(&name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

#[test]
fn every_packing_gives_the_same_data() {
    let packed = || folder_with([("cifar-10-binary.tar.gz".to_owned(), archive(&cifar10()))]);
    let ways = [
        (folder_with(cifar10()), ""),
        (folder_with(cifar10()), "test_batch.bin"),
        (
            folder_with(
                cifar10()
                    .into_iter()
                    .map(|(name, bytes)| (format!("cifar-10-batches-bin/{name}.gz"), gzip(&bytes))),
            ),
            "",
        ),
        (packed(), ""),
        (packed(), "cifar-10-binary.tar.gz"),
    ];
    for (folder, name) in ways {
        let split = read_images(&folder.path().join(name), 8).unwrap().split;
        assert_eq!(
            (split.train.labels(), split.test.labels()),
            (&[1, 9, 2, 9, 3, 9, 4, 9, 5, 9][..], &[3][..])
        );
        assert_eq!(
            (split.train.shape(), split.train.image(2), split.classes[3].as_str()),
            ([3, 32, 32], &record(&[], 20)[..], "cat")
        );
    }
}

#[test]
fn cifar100_uses_its_fine_labels() {
    let folder = folder_with([
        ("train.bin".to_owned(), record(&[4, 99], 1)),
        ("test.bin".to_owned(), record(&[19, 0], 2)),
    ]);
    let split = cifar::read(folder.path()).unwrap();
    assert_eq!((split.train.labels(), split.test.labels(), split.classes.len()), (&[99][..], &[0][..], 100));
    assert_eq!(split.test.image(0), record(&[], 2));
}

#[test]
fn damage_is_named() {
    let with = |name: &str, bytes: Vec<u8>| {
        cifar10().into_iter().chain([(name.to_owned(), bytes)]).collect::<Vec<_>>()
    };
    let whole = archive(&cifar10());
    let cases = [
        (with("data_batch_2.bin", vec![0; 3072]), "data_batch_2.bin: the file is truncated"),
        (with("test_batch.bin", record(&[10], 0)), "record 0 has label 10"),
        (with("train.bin", record(&[0, 0], 0)), "could be meant"),
        (cifar10()[1..].to_vec(), "no file named like data_batch_1.bin"),
        (vec![("cifar.tgz".into(), whole[..whole.len() - 4].to_vec())], "cifar.tgz: "),
        (
            vec![("cifar-10-python.tar.gz".into(), archive(&[("data_batch_1".into(), vec![0])]))],
            "the binary version is needed",
        ),
    ];
    for (files, words) in cases {
        let message = read_images(folder_with(files).path(), 8).unwrap_err().to_string();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
}
