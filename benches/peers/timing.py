"""How the peer scripts choose their cases, time them and print `case,peer,ms`."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import torch

Step = Callable[[], object]
Peers = Iterator[tuple[str, Step]]


def median_ms(step: Step) -> float:
    """Two runs to warm up, then at least three runs and two seconds."""
    for _ in range(2):
        step()
    times: list[float] = []
    total = 0.0
    while len(times) < 3 or total < 2:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return 1e3 * statistics.median(times)


def selected(cases: Iterable[str]) -> list[str]:
    """Start a run on all cores, and return the cases that the arguments are prefixes of."""
    torch.set_num_threads(os.cpu_count() or 1)
    print("case,peer,ms")
    return [case for case in cases if case.startswith(tuple(sys.argv[1:] or [""]))]


def report(case: str, peer: str, milliseconds: float) -> None:
    print(f"{case},{peer},{milliseconds:.4f}", flush=True)
