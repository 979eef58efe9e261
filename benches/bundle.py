#!/usr/bin/env python3
"""Hold a GPU to the CPU's results, time it beside PyTorch, and time the CPU on 1 to 16 threads.

This is the command of the archive that scripts/make_bundle.sh builds. It prints Markdown, and needs
only Python's standard library. Without PyTorch, the peers' columns are left out.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from timings import Times, measure, print_table, rows

HERE = Path(__file__).parent
STEPS = str(HERE / "steps")
PEERS = [sys.executable, str(HERE / "peers/steps.py"), "--seconds", "0.3", "--no-compile"]
THREADED = ["tnn-28", "tnn-256", "mlp", "rfnn-128-10", "lenet", "wrn-16-2", "pgd"]
# A sign or a ReLU that rounding tips over moves a gradient by more than rounding itself does.
TOLERANCE = 1e-3


def agreement(backend: str, seconds: float) -> bool:
    print(f"## {backend} beside flex\n\n| case | relative difference | |\n| --- | ---: | --- |")
    command = [STEPS, "--check", "--backend", backend]
    found = {row["case"]: float(row["difference"]) for row in rows(command, seconds)}
    names = cases("--check")
    for case in names:
        if case in found:
            verdict = "ok" if found[case] <= TOLERANCE else "WRONG"
            print(f"| `{case}` | {found[case]:.1e} | {verdict} |")
        else:
            print(f"| `{case}` | | not finished |")
    return len(found) == len(names) and all(d <= TOLERANCE for d in found.values())


def cases(*flags: str) -> list[str]:
    return subprocess.check_output([STEPS, "--list", *flags], text=True).split()


def has_torch(device: str) -> bool:
    probe = [sys.executable, "-c", f"import torch; torch.zeros(1, device={device!r})"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def on_the_gpu(backend: str, device: str, seconds: float) -> None:
    end = time.monotonic() + seconds
    names = cases()
    times: Times = {case: {} for case in names}
    with_peers = has_torch(device)
    if with_peers:
        measure([*PEERS, "--device", device], times, seconds / 4)
    for done, case in enumerate(names):
        # Tuning can take minutes, so a case gets at most three times its share of the time left.
        left = end - time.monotonic()
        command = [STEPS, "--backend", backend, "--seconds", "0.3", "--exact", case]
        measure(command, times, min(left, 3 * left / (len(names) - done)))
    print(f"\n## Steps on {backend}, and the peers on {device}\n")
    print_table(times)
    if not with_peers:
        print(f"\nThis Python has no PyTorch that runs on {device}.")
    if any("temper" not in peers for peers in times.values()):
        print("\nAn empty cell did not finish. Tuning is cached, so another run gets further.")


def on_threads(seconds: float) -> None:
    end = time.monotonic() + seconds
    cores = len(os.sched_getaffinity(0))
    times: Times = {case: {} for case in THREADED}
    for threads in (count for count in (1, 2, 4, 8, 16) if count <= cores):
        command = [STEPS, "--seconds", "0.3", "--threads", str(threads), "--exact", *THREADED]
        measure(command, times, end - time.monotonic(), f"temper, {threads}")
    if has_torch("cpu"):
        measure([*PEERS, "--exact", *THREADED], times, end - time.monotonic())
    print(f"\n## Steps on the CPU by threads, and the peers on all {cores}\n")
    print_table(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="wgpu", help="Temper's, such as wgpu:1")
    parser.add_argument("--device", default="cuda", help="PyTorch's, such as cuda:1")
    parser.add_argument("--minutes", type=float, default=9, help="the limit for the whole run")
    arguments = parser.parse_args()
    end = time.monotonic() + 60 * arguments.minutes

    opened = subprocess.run(
        [STEPS, "--describe", "--backend", arguments.backend], stdout=subprocess.PIPE, text=True
    )
    if opened.returncode != 0:
        sys.exit(opened.returncode)
    print(f"# Temper on {opened.stdout.strip()}, {platform.machine()}\n")
    agrees = agreement(arguments.backend, 0.35 * (end - time.monotonic()))
    on_threads(0.25 * (end - time.monotonic()))
    on_the_gpu(arguments.backend, arguments.device, end - time.monotonic())
    sys.exit(0 if agrees else 1)


if __name__ == "__main__":
    main()
