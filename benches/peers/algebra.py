#!/usr/bin/env python3
"""Time the t-product and the thin t-SVD under the DCT in mprod-package and PyTorch, in f32.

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


def peers(operation: str, n: int, c: int) -> Peers:
    a, b = np.random.default_rng(0).standard_normal((2, n, n, c), dtype=np.float32)
    forward, inverse = generate_dct(c)
    m = torch.tensor(dct(np.eye(c, dtype="f"), norm="ortho", axis=0))
    left, right = torch.tensor(a), torch.tensor(b)

    def to_slices(x: torch.Tensor) -> torch.Tensor:
        return (m @ x.reshape(-1, c).T).reshape(c, *x.shape[:-1])

    def from_slices(x: torch.Tensor) -> torch.Tensor:
        return (x.reshape(c, -1).T @ m).reshape(*x.shape[1:], c)

    def torch_svd() -> list[torch.Tensor]:
        u, s, vh = torch.linalg.svd(to_slices(left), full_matrices=False)
        return [from_slices(factor) for factor in (u, s, vh.mT)]

    if operation == "product":
        yield "mprod", lambda: m_prod(a, b, forward, inverse)
        yield "torch", lambda: from_slices(to_slices(left) @ to_slices(right))
    else:
        yield "mprod", lambda: svdm(a, forward, inverse)
        yield "torch", torch_svd


CASES: dict[str, Callable[[], Peers]] = {
    f"{operation}-{n}x{n}x{c}": partial(peers, operation, n, c)
    for operation in ("product", "svd")
    for n, c in SIZES
}

if __name__ == "__main__":
    for case in selected(CASES):
        for peer, step in CASES[case]():
            report(case, peer, median_ms(step))
