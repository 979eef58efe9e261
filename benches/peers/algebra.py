#!/usr/bin/env python3
"""Time the t-product, the thin t-SVD and robust PCA under the DCT in the peers, in f32.

Prints CSV: case,peer,ms. Usage: algebra.py [CASE_PREFIX ...]
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from mprod import generate_dct, m_prod
from mprod.decompositions import svdm
from scipy.fft import dct
from timing import Peers, median_ms, report, selected

SIZES = [(28, 28), (64, 32), (128, 28), (256, 64), (512, 64)]


def dct_matrix(c: int) -> torch.Tensor:
    return torch.tensor(dct(np.eye(c, dtype="f"), norm="ortho", axis=0))


def slices_of(m: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (m @ x.reshape(-1, len(m)).T).reshape(len(m), *x.shape[:-1])


def tensor_of(m: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (x.reshape(len(m), -1).T @ m).reshape(*x.shape[1:], len(m))


def peers(operation: str, n: int, c: int) -> Peers:
    a, b = np.random.default_rng(0).standard_normal((2, n, n, c), dtype=np.float32)
    forward, inverse = generate_dct(c)
    left, right = torch.tensor(a), torch.tensor(b)
    to_slices = partial(slices_of, dct_matrix(c))
    from_slices = partial(tensor_of, dct_matrix(c))

    def torch_svd() -> list[torch.Tensor]:
        u, s, vh = torch.linalg.svd(to_slices(left), full_matrices=False)
        return [from_slices(factor) for factor in (u, s, vh.mT)]

    if operation == "product":
        yield "mprod", lambda: m_prod(a, b, forward, inverse)
        yield "torch", lambda: from_slices(to_slices(left) @ to_slices(right))
    else:
        yield "mprod", lambda: svdm(a, forward, inverse)
        yield "torch", torch_svd


def robust_pca(data: torch.Tensor, m: torch.Tensor) -> torch.Tensor:
    """The ADMM of tproduct, with its start, growth and tolerance, and an SVD in every step."""
    weight = max(data.shape[:2]) ** -0.5
    threshold = float(torch.linalg.svdvals(slices_of(m, data)).max()) / 1.25
    low_rank, dual = torch.zeros_like(data), torch.zeros_like(data)
    pull = data.clamp(-weight * threshold, weight * threshold)
    for _ in range(1000):
        u, s, vh = torch.linalg.svd(slices_of(m, low_rank + pull), full_matrices=False)
        rank = max(1, int((s > threshold).sum(1).max()))
        lowered = (s[:, None, :rank] - threshold).clamp(min=0)
        before, low_rank = low_rank, tensor_of(m, u[..., :rank] * lowered @ vh[:, :rank])
        following = (data - low_rank + dual).clamp(-weight * threshold, weight * threshold)
        miss = following - dual
        size = max(low_rank.norm(), following.norm())
        if max((low_rank - before).norm(), miss.norm()) < 2e-6 * size:
            break
        threshold /= 1.1
        dual = following / 1.1
        pull = miss + dual
    return low_rank


def recovery() -> Peers:
    """Tubal rank 5, with ±1 added to a tenth of the cells."""
    m = dct_matrix(100)
    clean = tensor_of(m, 0.01 * torch.randn(100, 100, 5) @ torch.randn(100, 5, 100))
    data = clean + (torch.rand_like(clean) < 0.1) * torch.randn_like(clean).sign()

    def recover() -> None:
        assert (robust_pca(data, m) - clean).norm() < 1e-4 * clean.norm()

    yield "torch", recover


CASES: dict[str, Callable[[], Peers]] = {
    f"{operation}-{n}x{n}x{c}": partial(peers, operation, n, c)
    for operation in ("product", "svd")
    for n, c in SIZES
} | {"robust-pca-100": recovery}

if __name__ == "__main__":
    for case in selected(CASES):
        for peer, step in CASES[case]():
            report(case, peer, median_ms(step))
