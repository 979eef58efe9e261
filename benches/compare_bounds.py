#!/usr/bin/env python3
"""Certify the small CNN with Temper and auto_LiRPA on one thread, and compare them in Markdown.

Needs github.com/Verified-Intelligence/auto_LiRPA with the PyTorch that it asks for, the weights as
safetensors, and MNIST as gzipped IDX files.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from digits import digits
from safetensors.torch import load_file
from torch import Tensor

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benches/peers"))
METHODS = {"ibp": "IBP", "crown": "CROWN"}
EPSILONS = [0.02, 0.05, 0.1]
BATCH = 10


def temper(arguments: argparse.Namespace) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(arguments.program), "certify", "--threads", "1", "--out", folder]
        command += ["--model", str(arguments.model), "--data", str(arguments.data)]
        settings = "arch=small-cnn", "attacks=[]", f"epsilons={EPSILONS}"
        for setting in *settings, f"samples={arguments.samples}":
            command += ["--set", setting]
        subprocess.run(command, check=True, capture_output=True)
        return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def certified(model: BoundedModule, method: str, epsilon: float, x: Tensor, y: Tensor) -> int:
    classes = torch.eye(10)
    others = torch.stack([classes[torch.arange(10) != label] for label in y])
    low, high = (x - epsilon).clamp(min=0), (x + epsilon).clamp(max=1)
    region = BoundedTensor(x, PerturbationLpNorm(norm=torch.inf, x_L=low, x_U=high))
    leads, _ = model.compute_bounds(
        (region,), C=classes[y, None] - others, method=METHODS[method], bound_upper=False
    )
    return int((leads > 0).all(1).sum())


def main() -> None:
    from networks import small_cnn

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/temper-robust")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    network = small_cnn()
    network.load_state_dict(load_file(arguments.model))
    x, y = digits(arguments.data, arguments.samples)
    model = BoundedModule(network.eval().requires_grad_(False), x[:BATCH])

    print("| method | ε | Temper | auto_LiRPA | Temper, s | auto_LiRPA, s | ratio |")
    print("| --- |" + " ---: |" * 6)
    for row in temper(arguments):
        method, epsilon, ours = row["method"], float(row["epsilon"]), float(row["seconds"])
        start = time.perf_counter()
        batches = zip(x.split(BATCH), y.split(BATCH), strict=True)
        count = sum(certified(model, method, epsilon, *batch) for batch in batches)
        theirs = time.perf_counter() - start
        times = f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}×"
        print(f"| `{method}` | {epsilon} | {row['certified_correct']} | {count} | {times} |")


if __name__ == "__main__":
    main()
