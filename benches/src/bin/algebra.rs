//! Times the t-product, the t-SVD and robust PCA under the DCT, for the cases of `peers/algebra.py`.

use burn::tensor::{Distribution, Tensor};
use temper_benches::{Case, Work};
use tproduct::{Transform, Truncation, product, robust_pca, svd};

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

/// Tubal rank 5, with ±1 added to a tenth of the cells.
fn recovery() -> Case {
    let set_up = |device: &_| {
        let dct = Transform::dct(100)?;
        let random = |shape, distribution| Tensor::<3>::random(shape, distribution, device);
        let [left, right] =
            [[100, 5, 100], [5, 100, 100]].map(|shape| random(shape, Distribution::Normal(0.0, 0.1)));
        let [hit, positive] = [0.1, 0.5].map(|share| random([100; 3], Distribution::Bernoulli(share)));
        let data = product(left, right, &dct)? + hit * (positive * 2.0 - 1.0);
        Ok(Box::new(move || {
            let found = robust_pca(data.clone(), &dct)?;
            if found.converged && found.rank == 5 {
                Ok(())
            } else {
                Err("robust PCA did not recover the tensor".into())
            }
        }) as Work)
    };
    ("robust-pca-100".to_owned(), Box::new(set_up))
}

fn main() -> std::process::ExitCode {
    let products = SIZES.map(|size| case("product", size, |a, b, dct| product(a, b, dct).map(drop)));
    let svds = SIZES.map(|size| case("svd", size, |a, _, dct| svd(a, dct, Truncation::Thin).map(drop)));
    temper_benches::main(products.into_iter().chain(svds).chain([recovery()]))
}
