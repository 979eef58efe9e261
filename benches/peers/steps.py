#!/usr/bin/env python3
"""Time one training step in PyTorch and JAX, written the way a careful user would.

Prints CSV: case,peer,ms. Usage: steps.py [--device DEVICE] [CASE_PREFIX ...]
The peer "bound" is the step's matrix arithmetic at this machine's large-matrix rate.
Needs numpy and torch; jax is used where installed.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from networks import Rfnn, lenet, small_cnn, wide_resnet
from timing import Peers, Step, arguments, median_ms, report, selected
from torch import nn
from torch.nn import functional as F

# A PyTorch tensor or a JAX array: the network is written once for both.
Array = Any
Rule = Callable[..., torch.optim.Optimizer]
Loss = Callable[[list[Array], Array], Array]
TUBE = 28
EPSILON = 16 / 255
LAYOUTS = {"torch": torch.contiguous_format, "torch-nhwc": torch.channels_last}


def tnn(width: int, batch: int, rank: int | None = None, nuclear: float = 0) -> Peers:
    """FGSM, then one update. Activations are [tube, batch, feature].

    Without a rank, this is SGD on weights kept in the transformed domain. With one, it is the gap
    study's step: Adam on factors kept in the original domain, but without the norm bound.
    The nuclear norms enter the update's loss with the weight `nuclear`.
    """
    rng = np.random.default_rng(0)
    sizes = [(d, width) if rank is None else (d, rank, width) for d in (28, width, width)]
    shapes = [(TUBE, *pair) for size in sizes for pair in pairwise(size)] + [(TUBE * width, 1)]
    weights = [(rng.uniform(-1, 1, s) / s[-2] ** 0.5).astype("f") for s in shapes]
    transform = np.linalg.qr(rng.normal(size=(TUBE, TUBE)))[0].astype("f")
    images = rng.random((TUBE, batch, 28), dtype="f")
    signs = rng.choice([-1, 1], (batch, 1)).astype("f")

    def margins(params: list[Array], x: Array, m: Array, y: Array, relu: Array) -> Array:
        layers = params[:-1]
        if rank is not None:
            factors = [(m @ w.reshape(TUBE, -1)).reshape(w.shape) for w in layers]
            layers = [b @ a for b, a in zip(factors[::2], factors[1::2], strict=True)]
        for w in layers:
            x = (m @ x.reshape(TUBE, -1)).reshape(x.shape) @ w
            x = relu(m.T @ x.reshape(TUBE, -1)).reshape(x.shape)
        return y * (x.swapaxes(0, 1).reshape(batch, -1) @ params[-1])

    x, m, y = map(torch.tensor, (images, transform, signs))

    def loss(params: list[Array], x: Array) -> Array:
        return F.softplus(-margins(params, x, m, y, F.relu)).mean()

    def torch_step(loss: Loss) -> Step:
        params = [torch.tensor(w, requires_grad=True) for w in weights]
        optimizer = torch.optim.Adam(params, fused=True) if rank else torch.optim.SGD(params, 1e-4)

        def step() -> None:
            clean = x.clone().requires_grad_()
            (grad,) = torch.autograd.grad(loss([p.detach() for p in params], clean), clean)
            optimizer.zero_grad()
            total = loss(params, (x + EPSILON * grad.sign()).clamp(0, 1))
            if nuclear:
                total = total + nuclear * sum(torch.linalg.svdvals(w).sum() for w in params[:-1])
            total.backward()
            optimizer.step()

        return step

    yield "torch", torch_step(loss)
    if not arguments().no_compile:
        torch.compiler.reset()
        yield "torch.compile", torch_step(torch.compile(loss, dynamic=False))
    try:
        import jax
    except ImportError:
        return

    def jax_loss(params: list[Array], x: Array) -> Array:
        return jax.nn.softplus(-margins(params, x, transform, signs, jax.nn.relu)).mean()

    def adam(p: Array, g: Array, mean: Array, square: Array, t: Array) -> tuple[Array, ...]:
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        change = mean / (1 - 0.9**t) / (jax.numpy.sqrt(square / (1 - 0.999**t)) + 1e-8)
        return p - 1e-3 * change, mean, square

    @partial(jax.jit, donate_argnums=0)
    def update(state: list[Array], x: Array) -> list[Array]:
        params = state[0]
        attacked = (x + EPSILON * jax.numpy.sign(jax.grad(jax_loss, 1)(params, x))).clip(0, 1)
        grads = jax.grad(jax_loss)(params, attacked)
        if nuclear:
            for layer, w in enumerate(params[:-1]):
                u, _, vh = jax.numpy.linalg.svd(w, full_matrices=False)
                grads[layer] += nuclear * u @ vh
        if rank is None:
            return [[p - 1e-4 * g for p, g in zip(params, grads, strict=True)]]
        updated = map(partial(adam, t=state[3]), params, grads, state[1], state[2])
        return [*map(list, zip(*updated, strict=True)), state[3] + 1]

    state: list[Array] = [[jax.numpy.array(w) for w in weights]]
    if rank is not None:
        state += [[jax.numpy.zeros(s) for s in shapes] for _ in range(2)] + [jax.numpy.ones(())]
    batch_x = jax.numpy.array(images)

    def jax_step() -> None:
        state[:] = jax.block_until_ready(update(state, batch_x))

    yield "jax", jax_step


def tnn_bound_ms(width: int, batch: int) -> float:
    products = 2 * TUBE * batch * (28 * width + 2 * width**2)
    transforms = 2 * TUBE**2 * batch * (28 + 5 * width)
    square = torch.rand(2048, 2048)
    return median_ms(lambda: square @ square) * (5 * products + 4 * transforms) / (2 * 2048**3)


def classifier(build: Callable[[], nn.Module], rule: Rule, shape: tuple[int, ...]) -> Peers:
    def step(model: nn.Module, update: torch.optim.Optimizer, x: Array, y: Array) -> None:
        update.zero_grad()
        F.cross_entropy(model(x), y).backward()
        update.step()

    for name, layout in LAYOUTS.items():
        model = build().to(memory_format=layout)
        x, y = torch.rand(shape).to(memory_format=layout), torch.randint(10, shape[:1])
        yield name, partial(step, model, rule(model.parameters()), x, y)


def mlp(frozen: int) -> Peers:
    """The star paper's Boston regressor: alone, or inside a star with `frozen` cached members."""
    model = nn.Sequential()
    for inputs, units in pairwise((13, 128, 64, 32, 16)):
        model += nn.Sequential(
            nn.Linear(inputs, units), nn.BatchNorm1d(units), nn.ReLU(), nn.Dropout(0.1)
        )
    model.append(nn.Linear(16, 1))
    logits = torch.zeros(frozen + 1, 1, requires_grad=True)
    update = torch.optim.Adam([*model.parameters(), logits], fused=True)
    x, y, members = torch.rand(32, 13), torch.rand(32, 1), torch.rand(32, frozen)

    def step() -> None:
        update.zero_grad()
        own = model(x)
        joined = torch.cat([members, own], 1) @ logits.softmax(0) if frozen else own
        F.mse_loss(joined, y).backward()
        update.step()

    yield "torch", step


def rfnn(features: int, rules: int) -> Peers:
    model = Rfnn(features, 6, rules)
    update = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    x, y = 2 * torch.rand(256, features) - 1, torch.randint(6, (256,))

    def step() -> None:
        update.zero_grad()
        F.cross_entropy(model(x), y).backward()
        update.step()

    yield "torch", step


def pgd() -> Peers:
    """Ten steps from a random start on the small CNN."""
    epsilon = 1e-5

    def attack(model: nn.Module, x: Array, y: Array) -> None:
        point = (x + epsilon * (2 * torch.rand_like(x) - 1)).clamp(0, 1)
        for _ in range(10):
            point.requires_grad_()
            (grad,) = torch.autograd.grad(F.cross_entropy(model(point), y), point)
            moved = point.detach() + epsilon / 4 * grad.sign()
            point = moved.clamp(x - epsilon, x + epsilon).clamp(0, 1)

    for name, layout in LAYOUTS.items():
        model = small_cnn().requires_grad_(False).to(memory_format=layout)
        x = torch.rand(256, 1, 28, 28).to(memory_format=layout)
        yield name, partial(attack, model, x, model(x).argmax(1))


NESTEROV = partial(torch.optim.SGD, lr=0.05, momentum=0.9, nesterov=True)
TNN_SIZES = {"tnn-28": (28, 50), "tnn-128": (128, 80), "tnn-256": (256, 80)}
CASES: dict[str, Callable[[], Peers]] = {
    **{case: partial(tnn, *size) for case, size in TNN_SIZES.items()},
    **{f"gap-{rank}": partial(tnn, 28, 50, rank) for rank in (4, 28)},
    "nuclear-128": partial(tnn, 128, 80, nuclear=0.01),
    "mlp": partial(mlp, 0),
    "mlp-star": partial(mlp, 5),
    **{f"rfnn-{d}-{k}": partial(rfnn, d, k) for d in (24, 128) for k in (10, 50)},
    "lenet": partial(classifier, lenet, torch.optim.Adam, (64, 1, 28, 28)),
    "pgd": pgd,
    "wrn-16-2": partial(classifier, partial(wide_resnet, 16, 2), NESTEROV, (50, 3, 32, 32)),
    "wrn-40-4": partial(classifier, partial(wide_resnet, 40, 4), NESTEROV, (50, 3, 32, 32)),
}

if __name__ == "__main__":
    for case in selected(CASES):
        for peer, step in CASES[case]():
            report(case, peer, median_ms(step))
        if case in TNN_SIZES:
            report(case, "bound", tnn_bound_ms(*TNN_SIZES[case]))
