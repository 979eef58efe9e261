"""MNIST's first test images, from gzipped IDX files."""

import gzip
from pathlib import Path

import numpy as np
import torch
from torch import Tensor


def digits(folder: Path, samples: int) -> tuple[Tensor, Tensor]:
    def read(name: str, offset: int) -> Tensor:
        values = gzip.decompress((folder / f"t10k-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(values, np.uint8, offset=offset))

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28)
    return images[:samples] / 255, read("labels-idx1", 8)[:samples].long()
