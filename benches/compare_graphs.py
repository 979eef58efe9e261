#!/usr/bin/env python3
"""Time ten steps of BIM on timm's networks: Temper on their ONNX files, and PyTorch.

Needs scripts/requirements.txt. The weights are random, and the labels the network's own answers.
ε is so small that no image is broken, since Temper would stop attacking it.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor
from torch.nn import functional as F

ROOT = Path(__file__).parents[1]
NAMES = ["resnet18", "mobilenetv3_small_100", "convnext_atto", "vit_tiny_patch16_224"]
IMAGES = 16
STEPS = 10
EPSILON = 1e-6


def pytorch_seconds(model: torch.nn.Module, images: Tensor, labels: Tensor, steps: int) -> float:
    start = time.perf_counter()
    attacked = images.clone()
    for _ in range(steps):
        loss = F.cross_entropy(model(attacked.requires_grad_()), labels)
        (gradient,) = torch.autograd.grad(loss, attacked)
        moved = attacked.detach() + EPSILON / 30 * gradient.sign()
        attacked = moved.clamp(images - EPSILON, images + EPSILON).clamp(0, 1)
    return time.perf_counter() - start


def temper_seconds(program: Path, folder: Path) -> float:
    """The trial's seconds, which include packing the weights and scoring the images."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(program), "attack", "--out", out]
        command += ["--model", str(folder / "model.onnx"), "--data", str(folder / "data.npz")]
        settings = "attacks=bim", f"steps={STEPS}", f"epsilons={EPSILON}", "check_gradients=false"
        command += [word for setting in (*settings, "mean=0") for word in ("--set", setting)]
        subprocess.run(command, check=True, capture_output=True)
        row = next(csv.DictReader(Path(out, "results.csv").read_text().splitlines()))
    assert row["robust_correct"] == str(IMAGES), "a broken image would leave the batch early"
    return float(row["seconds"])


def compare(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    torch.manual_seed(0)
    model = timm.create_model(name).eval().requires_grad_(False)
    images = torch.rand(IMAGES, 3, 224, 224)
    labels = model(images).argmax(1)
    torch.onnx.export(model, (images[:1],), folder / "model.onnx", verbose=False)
    np.savez(folder / "data.npz", X=images.numpy(), y=labels.numpy())

    ours, theirs = [], []
    for _ in range(arguments.rounds):
        ours.append(temper_seconds(arguments.program, folder))
        for layout in torch.contiguous_format, torch.channels_last:
            laid_out = model.to(memory_format=layout), images.contiguous(memory_format=layout)
            pytorch_seconds(*laid_out, labels, 1)
            theirs.append(pytorch_seconds(*laid_out, labels, STEPS))
    seconds = min(ours)
    cells = f"{seconds:.2f} | {min(theirs):.2f} | {min(theirs) / seconds:.2f}×"
    print(f"| `{name}` | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/temper-robust")
    arguments = parser.parse_args()
    print("| network | Temper, s | PyTorch's better layout, s | ratio |")
    print("| --- |" + " ---: |" * 3)
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
