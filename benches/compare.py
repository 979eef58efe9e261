#!/usr/bin/env python3
"""Time Temper and its peers one after the other, and print the times and ratios as Markdown.

The ratio is the fastest peer's time over Temper's. Needs scripts/requirements.txt.
"""

import argparse
import os
import sys
from pathlib import Path

from timings import Times, measure, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["steps", "algebra"])
    parser.add_argument("prefixes", nargs="*", metavar="CASE_PREFIX")
    parser.add_argument("--rounds", type=int, default=3, help="take the median of this many")
    parser.add_argument("--backend", default="flex", help="Temper's, such as wgpu")
    parser.add_argument("--device", default="cpu", help="PyTorch's, such as cuda")
    arguments = parser.parse_intermixed_args()

    ours = ["cargo", "run", "--quiet", "--release", "--bin", arguments.suite]
    ours += ["--features", arguments.backend.split(":")[0], "--", "--backend", arguments.backend]
    theirs = [sys.executable, f"benches/peers/{arguments.suite}.py", "--device", arguments.device]
    os.chdir(Path(__file__).parents[1])
    times: Times = {}
    for command in [ours, theirs] * arguments.rounds:
        measure(command + arguments.prefixes, times)
    print_table(times)


if __name__ == "__main__":
    main()
