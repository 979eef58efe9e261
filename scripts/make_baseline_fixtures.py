#!/usr/bin/env python3
"""Write the fixtures of fuzzy-nn and temper-bayes. Needs scripts/requirements.txt."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file
from scipy.special import softmax
from scipy.stats import multivariate_normal
from skfuzzy import cmeans
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

CRATES = Path(__file__).parents[1] / "crates"
Fixtures = dict[str, Any]


def fuzzy(rng: np.random.Generator) -> Fixtures:
    sys.path.append(str(CRATES.parent / "benches/peers"))
    from networks import Rfnn

    points = rng.normal(size=(60, 3)) + 3 * rng.integers(2, size=(60, 3))
    start = softmax(rng.normal(size=(60, 4)), axis=1)
    fixtures = {"points": points, "start": start}
    for m in 1.3, 2.0:
        centres, memberships, *_ = cmeans(points.T, 4, m, error=0, maxiter=12, init=start.T)
        fixtures |= {f"centres/{m}": centres, f"memberships/{m}": memberships.T}

    torch.manual_seed(0)
    network = Rfnn(5, 3, 4).requires_grad_(False)
    for weight in network.parameters():
        weight += 0.2 * torch.randn_like(weight)
    network.requires_grad_().double()
    x = torch.tensor(rng.uniform(-1, 1, (7, 5)), requires_grad=True)
    logits = network(x)
    loss = torch.nn.functional.cross_entropy(logits, torch.arange(7) % 3)
    gradients = torch.autograd.grad(loss, [x, *network.parameters()])
    fixtures |= {f"network/{name}": weight for name, weight in network.state_dict().items()}
    fixtures |= {f"gradient/{place}": gradient for place, gradient in enumerate(gradients)}
    return fixtures | {"x": x.detach(), "logits": logits.detach()}


def bayes(rng: np.random.Generator) -> Fixtures:
    x, new = rng.uniform(-1, 1, (24, 2)), rng.uniform(-1.5, 1.5, (6, 2))
    x[1] = x[0]
    y = np.sin(3 * x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=24)
    kernel, noise = 2.0 * RBF(0.7), 0.1

    exact = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x, y)
    mean, deviation = exact.predict(new, return_std=True)
    classifier = GaussianProcessClassifier(kernel, optimizer=None).fit(x, y > 0)

    # Titsias's sparse GP by its textbook formulas, on the rows that the seed 0 chooses.
    z = x[[1, 5, 6, 8, 9, 14]]
    nystrom = kernel(x, z) @ np.linalg.solve(kernel(z), kernel(z, x))
    bound = multivariate_normal(cov=nystrom + noise * np.eye(24)).logpdf(y)
    inner = np.linalg.inv(kernel(z) + kernel(z, x) @ kernel(x, z) / noise)
    change = kernel(new, z) @ (inner - np.linalg.inv(kernel(z))) @ kernel(z, new)
    sparse_mean = kernel(new, z) @ inner @ kernel(z, x) @ y / noise
    return {
        "x": x,
        "y": y[:, None],
        "new": new,
        "exact": [mean, deviation**2],
        "exact/evidence": [exact.log_marginal_likelihood()],
        "laplace": classifier.latent_mean_and_variance(new),
        "laplace/evidence": [classifier.log_marginal_likelihood()],
        "sparse": [sparse_mean, np.diag(kernel(new) + change)],
        "sparse/evidence": [bound - np.trace(kernel(x) - nystrom) / (2 * noise)],
    }


if __name__ == "__main__":
    for crate, make in ("fuzzy-nn", fuzzy), ("temper-bayes", bayes):
        fixtures = make(np.random.default_rng(0)).items()
        arrays = {name: np.ascontiguousarray(values, np.float64) for name, values in fixtures}
        save_file(arrays, CRATES / crate / f"tests/fixtures/{make.__name__}.safetensors")
