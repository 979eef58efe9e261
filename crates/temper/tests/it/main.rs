//! The tests of `temper`.

mod evaluation;
mod images;
mod tables;

fn cpu() -> temper::Device {
    temper_testing::devices!(cpu).remove(0)
}
