"""How the peer scripts choose their cases, time them and print `case,peer,ms`."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator

import torch

Step = Callable[[], object]
Peers = Iterator[tuple[str, Step]]


def median_ms(step: Step) -> float:
    """Two runs to warm up, then at least three runs and two seconds."""
    device = torch.get_default_device()

    def finish() -> None:
        step()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)

    for _ in range(2):
        finish()
    times: list[float] = []
    total = 0.0
    while len(times) < 3 or total < 2:
        start = time.perf_counter()
        finish()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return 1e3 * statistics.median(times)


def selected(cases: Iterable[str]) -> list[str]:
    """Start a run on all cores, and return the cases that the arguments are prefixes of."""
    parser = argparse.ArgumentParser()
    parser.add_argument("prefixes", nargs="*", metavar="CASE_PREFIX", default=[""])
    parser.add_argument("--device", default="cpu", help="PyTorch's, such as cuda or mps")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    else:
        torch.set_default_device(arguments.device)
    torch.set_num_threads(os.cpu_count() or 1)
    print("case,peer,ms")
    return [case for case in cases if case.startswith(tuple(arguments.prefixes))]


def report(case: str, peer: str, milliseconds: float) -> None:
    print(f"{case},{peer},{milliseconds:.4f}", flush=True)
