#!/usr/bin/env python3
"""Write tproduct's fixtures with SciPy, NumPy, PyWavelets and mprod-package.

Needs scripts/requirements.txt. Keys are TRANSFORM/NAME; inputs have no transform.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pywt
from mprod import generate_dct, m_prod, tensor_mtranspose, x_m3
from mprod.decompositions import svdm
from mprod.dimensionality_reduction import TCAM
from numpy.typing import NDArray
from safetensors.numpy import save_file
from scipy import fft

Array = NDArray[Any]
Map = Callable[[Array], Array]
TARGET = Path(__file__).parents[1] / "crates/tproduct/tests/fixtures/algebra.safetensors"
TUBE, RANK, ENERGY, THRESHOLD = 8, 2, 0.8, 1.5
LONG_TUBES = {"dct": (263, 320), "fourier": (263, 320), "haar": (512,)}


def haar(x: Array) -> Array:
    return np.concatenate(pywt.wavedec(x, "haar", mode="periodization"), axis=-1)


def operations(inputs: dict[str, Array], forward: Map, inverse: Map) -> dict[str, Array]:
    def slices(x: Array) -> Array:
        return forward(x).transpose(2, 0, 1)

    def tensor(x: Array) -> Array:
        result = inverse(x.transpose(1, 2, 0))
        assert np.allclose(result.imag, 0)
        return result.real

    a = inputs["a"]
    u, s, vh = np.linalg.svd(slices(a), full_matrices=False)
    gain = np.sum(np.abs(forward(np.eye(TUBE))) ** 2) / TUBE
    descending = np.sort(s.ravel())[::-1]
    cutoff = descending[np.searchsorted(np.cumsum(descending**2), ENERGY * np.sum(s**2))]

    def with_values(values: Array) -> Array:
        return tensor(u * values[:, None, :] @ vh)

    q, r = np.linalg.qr(slices(a))
    pivots = np.diagonal(r, axis1=1, axis2=2)
    phases = pivots / np.abs(pivots)
    results = {
        "product": m_prod(a, inputs["b"], forward, inverse).real,
        "transpose": tensor(slices(a).conj().swapaxes(1, 2)),
        "identity": tensor(np.tile(np.eye(3), (TUBE, 1, 1))),
        "inverse": tensor(np.linalg.inv(slices(inputs["square"]))),
        "q": tensor(q * phases[:, None, :]),
        "r": tensor(r * phases.conj()[:, :, None]),
        "singular_values": s,
        "singular_tubes": inverse(s.T).real,
        "norms": np.array([np.linalg.norm(a), s.max(), s.sum() / gain, np.sum((s / s.max()) ** 2)]),
        "by_rank": with_values(s * (np.arange(s.shape[1]) < RANK)),
        # The margin keeps both of two conjugate slices' equal values.
        "by_energy": with_values(s * (s >= cutoff - 1e-9)),
        "thresholded": with_values(np.maximum(s - THRESHOLD, 0)),
    }
    if np.isrealobj(u):
        assert np.allclose(results["singular_tubes"], svdm(a, forward, inverse)[1])
        assert np.allclose(results["transpose"], tensor_mtranspose(a, forward, inverse))
    return results


def block_circulant_product(a: Array, b: Array) -> Array:
    """Kilmer and Martin's definition, with no Fourier transform."""
    sums = [sum(a[..., (k - j) % TUBE] @ b[..., j] for j in range(TUBE)) for k in range(TUBE)]
    return np.stack(sums, axis=-1)


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = {"a": (5, 4, TUBE), "b": (4, 3, TUBE), "square": (4, 4, TUBE), "matrix": (TUBE, TUBE)}
    inputs: dict[str, Array] = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    inputs["matrix"] = inputs["matrix"] / 3 + np.eye(TUBE)
    inputs["data"] = rng.normal(size=(30, TUBE)) @ rng.normal(size=(TUBE, TUBE))
    directions = np.linalg.svd(inputs["data"].T)[0].T
    directions *= np.sign(directions[range(TUBE), np.abs(directions).argmax(axis=1)])[:, None]

    def pair(matrix: Array) -> tuple[Map, Map]:
        return x_m3(matrix), x_m3(np.linalg.inv(matrix))

    transforms: dict[str, tuple[Map, Map]] = {
        "dct": generate_dct(TUBE),
        "fourier": (fft.fft, fft.ifft),
        "haar": pair(haar(np.eye(TUBE)).T),
        "identity": pair(np.eye(TUBE)),
        "matrix": pair(inputs["matrix"]),
        "fitted": pair(directions),
    }
    fixtures = dict(inputs)
    for name, maps in transforms.items():
        fixtures |= {f"{name}/{key}": value for key, value in operations(inputs, *maps).items()}
    assert np.allclose(
        fixtures["fourier/product"], block_circulant_product(inputs["a"], inputs["b"])
    )

    for name, lengths in LONG_TUBES.items():
        for c in lengths:
            a, b = rng.normal(size=(2, 1, c)), rng.normal(size=(1, 1, c))
            fast = {"dct": generate_dct(c), "fourier": (fft.fft, fft.ifft)}.get(name)
            product = m_prod(a, b, *(fast or pair(haar(np.eye(c)).T))).real
            fixtures |= {f"{name}-{c}/a": a, f"{name}-{c}/b": b, f"{name}-{c}/product": product}

    samples, new = rng.normal(size=(9, 4, TUBE)) + 3, rng.normal(size=(2, 4, TUBE))
    tcam = TCAM(*generate_dct(TUBE), n_components=0.6).fit(samples)
    scores = tcam.transform(new)
    fixtures |= {
        "tcam/samples": samples,
        "tcam/new": new,
        "tcam/scores": scores,
        "tcam/loadings": tcam.mode2_loadings,
        "tcam/variance": tcam.explained_variance_ratio_,
        "tcam/reconstructed": tcam.inverse_transform(scores),
    }

    TARGET.parent.mkdir(exist_ok=True)
    save_file({key: np.ascontiguousarray(value) for key, value in fixtures.items()}, TARGET)


if __name__ == "__main__":
    main()
