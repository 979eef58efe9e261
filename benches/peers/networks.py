"""The standard networks in PyTorch, for the step benchmark and for the fixtures."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F


def lenet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
        nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10),
    )  # fmt: skip


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.body = nn.Sequential(
            conv(inputs, width, 3, stride), nn.BatchNorm2d(width), nn.ReLU(), conv(width, width, 3)
        )
        self.shortcut = conv(inputs, width, 1, stride) if inputs != width else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        active = F.relu(self.norm(x))
        return self.body(active) + (self.shortcut(active) if self.shortcut else x)


def wide_resnet(depth: int, widen: int) -> nn.Module:
    layers, inputs = [conv(3, 16, 3)], 16
    for group, width in enumerate((16 * widen, 32 * widen, 64 * widen)):
        for block in range((depth - 4) // 6):
            layers.append(Block(inputs, width, 2 if group and not block else 1))
            inputs = width
    head = nn.BatchNorm2d(inputs), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, *head, nn.Linear(inputs, 10))


class Mlps(nn.Module):
    """Three-layer MLPs with ELU on the same rows, as batched products."""

    def __init__(self, count: int, widths: list[int]) -> None:
        super().__init__()

        def draw(rows: int, fan_in: int, units: int) -> torch.Tensor:
            return (2 * torch.rand(count, rows, units) - 1) / fan_in**0.5

        self.weights = nn.ParameterList(draw(i, i, o) for i, o in pairwise(widths))
        self.biases = nn.ParameterList(draw(1, i, o) for i, o in pairwise(widths))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.expand(len(self.weights[0]), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, F.elu(x, inplace=True) if layer else x, weight)
        return x


class Antecedents(nn.Module):
    def __init__(self, centres: torch.Tensor) -> None:
        super().__init__()
        self.centres = nn.Parameter(centres)
        self.spreads = nn.Parameter(torch.full_like(centres, 0.49).log())

    def forward(self, x: torch.Tensor, power: int = 1) -> torch.Tensor:
        """Each membership to this power, as [rules, rows, features]."""
        rates = -power / (2 * (0.01 + self.spreads.exp()) ** 2)
        return ((x - self.centres[:, None]).square() * rates[:, None]).exp()


class Rfnn(nn.Module):
    """The robust fuzzy network, with all rules batched."""

    def __init__(self, features: int, outputs: int, rules: int) -> None:
        super().__init__()
        widths = [features, 2 * features, features]
        self.antecedents = Antecedents(torch.rand(rules, features) - 0.5)
        self.engine = nn.ModuleDict(
            {
                "antecedents": Antecedents(torch.tensor([[0.0], [1.0]]).repeat(1, features)),
                "consequents": Mlps(2, [*widths, 1]),
            }
        )
        self.consequents = Mlps(rules, [*widths, outputs])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        memberships = self.antecedents(x).flatten(0, 1)
        inner = self.engine["antecedents"](memberships, 2).sum(2).softmax(0)
        scores = (inner * self.engine["consequents"](memberships)[..., 0]).sum(0)
        firing = scores.view(-1, len(x), 1).softmax(0)
        return (firing * self.consequents(x)).sum(0)


def small_cnn(side: int = 28) -> nn.Module:
    layers = {
        "conv1": nn.Conv2d(1, 16, 4, 2, 1), "relu1": nn.ReLU(),
        "conv2": nn.Conv2d(16, 32, 4, 2, 1), "relu2": nn.ReLU(), "flatten": nn.Flatten(),
        "fc1": nn.Linear(32 * (side // 4) ** 2, 64), "relu3": nn.ReLU(), "fc2": nn.Linear(64, 10),
    }  # fmt: skip
    return nn.Sequential(OrderedDict(layers))
