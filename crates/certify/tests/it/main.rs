//! The tests of `certify`.

mod bounds;
mod smoothing;
mod training;

fn cpu() -> burn::tensor::Device {
    temper_testing::devices!(cpu).remove(0)
}
