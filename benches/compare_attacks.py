#!/usr/bin/env python3
"""Attack the small CNN with Temper and its peers, and print the comparison as Markdown.

Needs scripts/requirements.txt, the weights as safetensors, and MNIST as gzipped IDX files.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import foolbox
import torch
import torchattacks
from digits import digits
from pyautoattack import AutoAttack
from safetensors.torch import load_file
from torch import Tensor

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benches/peers"))
Attack = Callable[[Tensor, Tensor], Tensor]


def temper(arguments: argparse.Namespace, samples: int, *settings: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(arguments.program), "attack"]
        command += ["--model", arguments.model, "--data", arguments.data, "--out", folder]
        for setting in "arch=small-cnn", "check_gradients=false", f"samples={samples}", *settings:
            command += ["--set", setting]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
        return next(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def compare_speed(arguments: argparse.Namespace, model: torch.nn.Module) -> None:
    standard = AutoAttack(model, norm="Linf", eps=0.3, version="standard", device="cpu", seed=0)
    cases: list[tuple[str, int, int, Attack]] = [
        ("pgd", 500, 5, torchattacks.PGD(model, 0.3, 0.01, 50)),
        (
            "autoattack",
            arguments.samples,
            1,
            lambda x, y: standard.run_standard_evaluation(x, y)[0],
        ),
    ]
    print("| attack | images | Temper, s | peer, s | ratio | left by Temper | by the peer |")
    print("| --- |" + " ---: |" * 6)
    for name, samples, rounds, attack in cases:
        (x, y), ours, theirs = digits(arguments.data, samples), [], []
        for _ in range(rounds):
            row = temper(arguments, samples, f"attacks={name}", "epsilons=0.3")
            start = time.perf_counter()
            found = attack(x, y)
            theirs.append(time.perf_counter() - start)
            ours.append(float(row["seconds"]))
        left = int(((model(found).argmax(1) == y) & (model(x).argmax(1) == y)).sum())
        a, b = statistics.median(ours), statistics.median(theirs)
        cells = f"{a:.2f} | {b:.2f} | {b / a:.1f}× | {row['robust_correct']} | {left}"
        print(f"| `{name}` | {samples} | {cells} |", flush=True)


def compare_l1(arguments: argparse.Namespace, model: torch.nn.Module) -> None:
    x, y = digits(arguments.data, arguments.samples)
    row = temper(arguments, len(x), "attacks=autoattack", "norm=l1", "epsilons=10")
    start = time.perf_counter()
    peer = AutoAttack(model, norm="L1", eps=10, version="standard", device="cpu", seed=0)
    found = peer.run_standard_evaluation(x, y)[0]
    seconds = time.perf_counter() - start
    left = int((model(found).argmax(1) == y).sum())
    print(f"Temper leaves {row['robust_correct']} in {row['seconds']} s.")
    print(f"The peer leaves {left} in {seconds:.1f} s.")


def compare_distances(arguments: argparse.Namespace, model: torch.nn.Module) -> None:
    (x, y), wrapped = digits(arguments.data, arguments.samples), foolbox.PyTorchModel(model, (0, 1))

    def fab(norm: str) -> Tensor:
        attack = torchattacks.FAB(model, norm, steps=100, multi_targeted=True)
        found = []
        for rank in range(2, 11):
            attack.target_class = rank
            found.append(attack.attack_single_run_targeted(x, y))
        return torch.stack(found)

    cw = foolbox.attacks.L2CarliniWagnerAttack(steps=1000)
    cases: list[tuple[str, str, Callable[[], Tensor]]] = [
        ("fab-t", "linf", lambda: fab("Linf")),
        ("fab-t", "l2", lambda: fab("L2")),
        ("deepfool", "l2", lambda: foolbox.attacks.L2DeepFoolAttack().run(wrapped, x, y)[None]),
        ("cw", "l2", lambda: cw.run(wrapped, x, y)[None]),
    ]
    print("| median distance | norm | Temper | peer | ratio |\n| --- | --- | ---: | ---: | ---: |")
    for name, norm, attack in cases:
        settings = f"attacks={name}", f"norm={norm}", "smallest=true"
        ours, found = float(temper(arguments, len(x), *settings)["median_distance"]), attack()
        sizes = (found - x).flatten(2).norm(2 if norm == "l2" else torch.inf, dim=2)
        fooled = model(found.flatten(0, 1)).argmax(1).view(-1, len(x)) != y
        nearest = sizes.masked_fill(~fooled, torch.inf).min(0).values[model(x).argmax(1) == y]
        theirs = statistics.median(nearest[nearest.isfinite()].tolist())
        print(
            f"| `{name}` | {norm} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.3f} |", flush=True
        )


def main() -> None:
    from networks import small_cnn

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["speed", "l1", "distances"])
    parser.add_argument("--model", type=os.path.abspath, required=True)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--samples", type=int, default=100, help="for all but PGD")
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/temper-robust")
    arguments = parser.parse_args()
    model = small_cnn()
    model.load_state_dict(load_file(arguments.model))
    suites = {"speed": compare_speed, "l1": compare_l1, "distances": compare_distances}
    suites[arguments.suite](arguments, model.eval().requires_grad_(False))


if __name__ == "__main__":
    main()
