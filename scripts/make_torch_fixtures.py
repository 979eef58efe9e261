#!/usr/bin/env python3
"""Write the fixtures that PyTorch and torchattacks compute. Needs scripts/requirements.txt."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import foolbox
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


def smallest_changes(model: nn.Module, x: Tensor) -> Fixtures:
    labels, wrapped = model(x).argmax(1), foolbox.PyTorchModel(model, (0, 1))
    runs = {
        "deepfool-l2": foolbox.attacks.L2DeepFoolAttack(),
        "deepfool-linf": foolbox.attacks.LinfDeepFoolAttack(),
        "cw": foolbox.attacks.L2CarliniWagnerAttack(7, steps=300, abort_early=False),
    }
    results = {name: attack.run(wrapped, x, labels) for name, attack in runs.items()}
    # Where it fails, foolbox returns zeros, and Temper the input.
    results["cw"] = results["cw"].where(results["cw"].sum((1, 2, 3), keepdim=True) > 0, x)
    for norm in "L2", "Linf":
        # Its own loop stops at the first class that succeeds, so the nearest is chosen here.
        fab = torchattacks.FAB(model, norm, steps=20, multi_targeted=True, n_classes=4)
        found = []
        for rank in 2, 3, 4:
            fab.target_class = rank
            found.append(fab.attack_single_run_targeted(x, labels))
        sizes = (torch.stack(found) - x).flatten(2).norm(2 if norm == "L2" else torch.inf, dim=2)
        nearest = sizes.masked_fill(sizes == 0, torch.inf).argmin(0)
        results[f"fab-{norm.lower()}"] = torch.stack(found)[nearest, range(len(x))]
    return results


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
        "mi-fgsm": torchattacks.MIFGSM(model, eps=0.1, alpha=0.03, steps=5, decay=0.9),
    }
    results = {name: attack(x, labels) for name, attack in runs.items()}
    results |= smallest_changes(model.eval(), x)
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
        "adamw": partial(torch.optim.AdamW, weight_decay=0.3),
        "rmsprop": torch.optim.RMSprop,
        "clip-norm": torch.optim.SGD,
        "clip-value": torch.optim.SGD,
    }
    fixtures = {"x": x, "y": y, "start": start}
    for name, rule in rules.items():
        weight = fixtures[name] = start.clone().requires_grad_()
        optimizer = rule([weight], lr=0.1)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
        for _ in range(6):
            optimizer.zero_grad()
            F.mse_loss(x @ weight, y).backward()
            if name == "clip-norm":
                torch.nn.utils.clip_grad_norm_([weight], 0.5)
            if name == "clip-value":
                torch.nn.utils.clip_grad_value_([weight], 0.1)
            optimizer.step()
            if name == "cosine":
                schedule.step()
    losses = [5, 4, 3.998, 3.997, 3.9, 4, 4, 4, 4, 1, 1, 1, 1, 1]
    optimizer = torch.optim.SGD([start], lr=0.1)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, threshold=1e-3, min_lr=0.02
    )
    rates = []
    for loss in losses:
        rates.append(optimizer.param_groups[0]["lr"])
        plateau.step(loss)
    return fixtures | {"plateau-losses": torch.tensor(losses), "plateau-rates": torch.tensor(rates)}


def cnn1d() -> nn.Module:
    model = nn.Sequential(nn.Unflatten(1, (1, 9)))
    for inputs, outputs in (1, 3), (3, 6):
        model += nn.Sequential(
            nn.Conv1d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm1d(outputs),
            nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True),
        )  # fmt: skip
    return model + nn.Sequential(nn.Flatten(), nn.Linear(18, 10))


def networks() -> Fixtures:
    """Logits and gradients of the standard networks, whose weights the tests can make again."""
    sys.path.append(str(CRATES.parent / "benches/peers"))
    from networks import lenet, wide_resnet

    mlp = nn.Sequential(nn.Linear(7, 9), nn.BatchNorm1d(9), nn.ReLU(), nn.Linear(9, 10))
    models = {
        "wrn": (wide_resnet(16, 1), (3, 3, 12, 10)),
        "lenet": (lenet(), (2, 1, 28, 28)),
        "mlp": (mlp, (5, 7)),
        "cnn1d": (cnn1d(), (5, 9)),
    }
    fixtures = {}
    for name, (model, shape) in models.items():
        # Burn's order: each layer's weight and bias, then a batch norm's mean and variance.
        tensors = [t for t in model.state_dict().values() if t.is_floating_point()]
        for place, tensor in enumerate(tensors):
            index = torch.arange(tensor.numel()) + 1000 * place
            wave = ((index * index % 1009) / 1009).reshape(tensor.shape)
            fan_in = tensor[0].numel()
            tensor.copy_(0.5 + wave if fan_in == 1 else (wave - 0.5) * 4 / fan_in**0.5)
        x = fixtures[f"{name}/x"] = torch.randn(shape, requires_grad=True)
        fixtures[f"{name}/eval"] = model.eval()(x)
        fixtures[f"{name}/train"] = model.train()(x)
        first = next(model.parameters())
        gradients = torch.autograd.grad(fixtures[f"{name}/train"].square().sum(), [x, first])
        fixtures[f"{name}/dx"], fixtures[f"{name}/dfirst"] = gradients
    return fixtures


def write_weights(folder: Path) -> None:
    """State dicts as people save them, in half precision to keep them small, and their logits."""
    from networks import lenet, small_cnn, wide_resnet

    def wrn_name(name: str) -> str:
        name = re.sub(r"^([123])\.", r"block\1.layer.0.", name)
        parts = {"norm": "bn1", "body.0": "conv1", "body.1": "bn2", "body.3": "conv2"}
        for ours, usual in (parts | {"shortcut": "convShortcut"}).items():
            name = name.replace(ours, usual)
        return renumber(name, {"0": "conv1", "4": "bn1", "8": "fc"})

    def renumber(name: str, names: dict[str, str]) -> str:
        first, rest = name.split(".", 1)
        return f"{names.get(first, first)}.{rest}"

    def lenet_name(name: str) -> str:
        return renumber(name, {"0": "conv1", "3": "conv2", "7": "fc1", "9": "fc2", "11": "fc3"})

    expected, states = {}, {}
    networks: list[tuple[str, nn.Module, tuple[int, ...], Callable[[str], str]]] = [
        ("small-cnn", small_cnn(8), (2, 1, 8, 8), str),
        ("lenet", lenet(), (2, 1, 28, 28), lenet_name),
        ("wrn-10-1", wide_resnet(10, 1), (2, 3, 8, 8), wrn_name),
    ]
    for name, model, shape, rename in networks:
        x = expected[f"{name}/x"] = torch.rand(shape)
        model(x)
        states[name] = {rename(key): value for key, value in model.half().state_dict().items()}
        states[name] = {key: value.clone() for key, value in states[name].items()}
        expected[f"{name}/logits"] = model.float().eval()(x).detach()
    folder.mkdir(exist_ok=True)
    save_file(expected, folder / "logits.safetensors")
    save_file(states["small-cnn"], folder / "small-cnn.safetensors")
    torch.save(states["lenet"], folder / "lenet.pt")
    wrapped = {f"module.{key}": value for key, value in states["wrn-10-1"].items()}
    torch.save({"epoch": 3, "state_dict": wrapped, "best": torch.ones(1)}, folder / "wrn-10-1.pt")


def main() -> None:
    makers = {
        "tproduct": network,
        "adversarial": attacks,
        "temper-train": optimizers,
        "temper-nets": networks,
    }
    for crate, make in makers.items():
        torch.manual_seed(0)
        target = CRATES / crate / f"tests/fixtures/{make.__name__}.safetensors"
        target.parent.mkdir(exist_ok=True)
        save_file({key: value.detach().contiguous() for key, value in make().items()}, target)
    write_weights(CRATES / "temper-models/tests/fixtures")


if __name__ == "__main__":
    main()
