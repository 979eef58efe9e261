#!/usr/bin/env python3
"""Writes an image, and then its deterministic corruptions by the libraries that Hendrycks and
Dietterich used: for each kind, CIFAR-10-C's five severities and then ImageNet-C's. All are bytes
of [3, 32, 32]."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color

FILE = Path(__file__).parent.parent / "crates/adversarial/tests/fixtures/corruptions.bin"


def defocus(image: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    radius, softness = size
    reach = max(8, int(radius))
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = np.float32(np.hypot(x, y) <= radius)
    taps = 3 if radius <= 8 else 5
    kernel = cv2.GaussianBlur(disc / disc.sum(), (taps, taps), softness)
    return 255 * cv2.filter2D(image / 255, -1, kernel)


def zoom(image: np.ndarray, factors: tuple[float, float]) -> np.ndarray:
    side = len(image)
    views = [image.astype(float)]
    for factor in np.arange(1, *factors):
        kept = int(np.ceil(side / factor))
        middle = slice((side - kept) // 2, (side - kept) // 2 + kept)
        larger = ndimage.zoom(views[0][middle, middle], (factor, factor, 1), order=1)
        margin = (len(larger) - side) // 2
        views.append(larger[margin : margin + side, margin : margin + side])
    return np.mean(views, axis=0)


def brightness(image: np.ndarray, gain: float) -> np.ndarray:
    return 255 * color.hsv2rgb(np.minimum(color.rgb2hsv(image / 255) + [0, 0, gain], 1))


def contrast(image: np.ndarray, kept: float) -> np.ndarray:
    return kept * image + (1 - kept) * image.mean((0, 1))


def pixelate(image: np.ndarray, share: float) -> np.ndarray:
    small = Image.fromarray(image).resize((int(share * len(image)),) * 2, Image.Resampling.BOX)
    return np.asarray(small.resize((len(image),) * 2, Image.Resampling.BOX))


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


KINDS: list[tuple[Callable[[np.ndarray, Any], np.ndarray], list[Any]]] = [
    (
        defocus,
        [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)]
        + [(3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5)],
    ),
    (
        zoom,
        [(end, 0.01) for end in (1.06, 1.11, 1.16, 1.21, 1.26, 1.11, 1.16)]
        + [(1.21, 0.02), (1.26, 0.02), (1.31, 0.03)],
    ),
    (brightness, [0.05, 0.1, 0.15, 0.2, 0.3, 0.1, 0.2, 0.3, 0.4, 0.5]),
    (contrast, [0.75, 0.5, 0.4, 0.3, 0.15, 0.4, 0.3, 0.2, 0.1, 0.05]),
    (pixelate, [0.95, 0.9, 0.85, 0.75, 0.65, 0.6, 0.5, 0.4, 0.3, 0.25]),
    (jpeg, [80, 65, 58, 50, 40, 25, 18, 15, 10, 7]),
]


def main() -> None:
    generator = np.random.default_rng(0)
    patches = ndimage.zoom(generator.normal(128, 80, (4, 4, 3)), (8, 8, 1), order=1)
    image = np.clip(patches + generator.normal(0, 12, (32, 32, 1)), 0, 255).astype(np.uint8)
    image[20:24, 5:12] = 0
    images = [image] + [corrupt(image, level) for corrupt, levels in KINDS for level in levels]
    FILE.write_bytes(np.clip(images, 0, 255).astype(np.uint8).transpose(0, 3, 1, 2).tobytes())


if __name__ == "__main__":
    main()
