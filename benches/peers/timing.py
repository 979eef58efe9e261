"""How the peer scripts choose their cases, time them and print `case,peer,ms`."""

import argparse
import functools
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator

import torch

Step = Callable[[], object]
Peers = Iterator[tuple[str, Step]]

PARSER = argparse.ArgumentParser()
PARSER.add_argument("prefixes", nargs="*", metavar="CASE_PREFIX", default=[""])
PARSER.add_argument("--device", default="cpu", help="PyTorch's, such as cuda or mps")
PARSER.add_argument("--seconds", type=float, default=2, help="the least time to spend on a case")
PARSER.add_argument("--exact", action="store_true", help="take the prefixes as whole names")
PARSER.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
arguments = functools.cache(PARSER.parse_args)


def median_ms(step: Step) -> float:
    """Two runs to warm up, then at least three runs and --seconds."""
    device = torch.get_default_device()

    def finish() -> None:
        step()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)

    for _ in range(2):
        finish()
    times: list[float] = []
    total = 0.0
    while len(times) < 3 or total < arguments().seconds:
        start = time.perf_counter()
        finish()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return 1e3 * statistics.median(times)


def selected(cases: Iterable[str]) -> list[str]:
    """Start a run on all cores, and return the cases that the arguments are prefixes of."""
    if arguments().device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    else:
        torch.set_default_device(arguments().device)
        # JAX would otherwise take most of the card's memory from PyTorch.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    torch.set_num_threads(os.cpu_count() or 1)
    print("case,peer,ms")
    names = tuple(arguments().prefixes)
    return [c for c in cases if (c in names if arguments().exact else c.startswith(names))]


def report(case: str, peer: str, milliseconds: float) -> None:
    print(f"{case},{peer},{milliseconds:.4f}", flush=True)
