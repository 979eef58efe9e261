//! The tests of `temper-data`.

mod cifar;
mod dataset;
mod download;
mod follow;
mod formats;
mod idx;
mod images;
mod npz;
mod photos;
mod robust;
mod schema;
mod table;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// The settings of a property test that tries the same `cases` in every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
