//! The tests of `temper`.

mod evaluation;
mod images;
mod out_of_fold;
mod pretrained;
mod proofs;
mod tables;
mod threads;

fn cpu() -> temper::Device {
    temper_testing::devices!(cpu).remove(0)
}
