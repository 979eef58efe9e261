#!/usr/bin/env python3
"""Write the fixtures that PyTorch and torchattacks compute. Needs scripts/requirements.txt."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchattacks
from safetensors.torch import save_file
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional as F

CRATES = Path(__file__).parents[1] / "crates"
Fixtures = dict[str, Tensor]


def network() -> Fixtures:
    """A t-NN's logits and gradients, with each weight as [outputs, inputs, tube]."""
    m = torch.tensor(dct(np.eye(6), norm="ortho", axis=0), dtype=torch.float32)
    shapes = {"x": (3, 5, 6), "w0": (4, 5, 6), "w1": (4, 4, 6), "w2": (4, 4, 6)}
    leaves = {name: torch.randn(shape, requires_grad=True) for name, shape in shapes.items()}
    x = leaves["x"]
    for name in "w0", "w1", "w2":
        x = F.relu(torch.einsum("oik,bik->bok", leaves[name] @ m.T, x @ m.T) @ m)
    x.square().sum().backward()
    gradients = {f"d{name}": leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}
    return leaves | gradients | {"y": x}


def attacks() -> Fixtures:
    first, second = nn.Linear(12, 16), nn.Linear(16, 4)
    model = nn.Sequential(nn.Flatten(), first, nn.Tanh(), second)
    x, labels = torch.rand(6, 1, 3, 4).mul(1.2).sub(0.1).clamp(0, 1), torch.randint(4, (6,))
    targeted = torchattacks.BIM(model, eps=0.1, alpha=0.03, steps=5)
    targeted.set_mode_targeted_by_label(quiet=True)
    runs = {
        "fgsm": torchattacks.FGSM(model, eps=0.1),
        "bim": torchattacks.BIM(model, eps=0.1, alpha=0.03, steps=5),
        "bim-l2": torchattacks.PGDL2(model, eps=0.5, alpha=0.2, steps=5, random_start=False),
        "bim-targeted": targeted,
    }
    results = {name: attack(x, labels) for name, attack in runs.items()}
    weights = {"w0": first.weight.T, "b0": first.bias, "w1": second.weight.T, "b1": second.bias}
    risk = F.cross_entropy(model(results["fgsm"]), labels).reshape(1)
    return results | weights | {"x": x, "labels": labels.float(), "fgsm-risk": risk}


def optimizers() -> Fixtures:
    """A linear map's weight after six steps on its mean squared error."""
    x, y, start = torch.randn(8, 5), torch.randn(8, 7), torch.randn(5, 7)
    rules: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "sgd": torch.optim.SGD,
        "momentum": partial(torch.optim.SGD, momentum=0.9, weight_decay=0.01),
        "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
        "adam": torch.optim.Adam,
        "adam-decay": partial(torch.optim.Adam, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.1),
        "cosine": torch.optim.SGD,
    }
    fixtures = {"x": x, "y": y, "start": start}
    for name, rule in rules.items():
        weight = fixtures[name] = start.clone().requires_grad_()
        optimizer = rule([weight], lr=0.1)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
        for _ in range(6):
            optimizer.zero_grad()
            F.mse_loss(x @ weight, y).backward()
            optimizer.step()
            if name == "cosine":
                schedule.step()
    return fixtures


def main() -> None:
    makers = {"tproduct": network, "adversarial": attacks, "temper-train": optimizers}
    for crate, make in makers.items():
        torch.manual_seed(0)
        target = CRATES / crate / f"tests/fixtures/{make.__name__}.safetensors"
        target.parent.mkdir(exist_ok=True)
        save_file({key: value.detach().contiguous() for key, value in make().items()}, target)


if __name__ == "__main__":
    main()
