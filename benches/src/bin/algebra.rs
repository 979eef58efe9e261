//! Times the t-product and the t-SVD under the DCT, for the cases of `peers/algebra.py`.

use burn::tensor::{Distribution, Tensor};
use temper_benches::{Case, Work};
use tproduct::{Transform, Truncation, product, svd};

const SIZES: [(usize, usize); 5] = [(28, 28), (64, 32), (128, 28), (256, 64), (512, 64)];

fn case(
    name: &str,
    (n, c): (usize, usize),
    operation: fn(Tensor<3>, Tensor<3>, &Transform) -> tproduct::Result<()>,
) -> Case {
    let set_up = move |device: &_| {
        let [a, b] = [(); 2].map(|()| Tensor::random([n, n, c], Distribution::Normal(0.0, 1.0), device));
        let dct = Transform::dct(c)?;
        Ok(Box::new(move || Ok(operation(a.clone(), b.clone(), &dct)?)) as Work)
    };
    (format!("{name}-{n}x{n}x{c}"), Box::new(set_up))
}

fn main() -> std::process::ExitCode {
    let products = SIZES.map(|size| case("product", size, |a, b, dct| product(a, b, dct).map(drop)));
    let svds = SIZES.map(|size| case("svd", size, |a, _, dct| svd(a, dct, Truncation::Thin).map(drop)));
    temper_benches::main(products.into_iter().chain(svds))
}
