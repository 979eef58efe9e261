#!/usr/bin/env python3
"""Time Temper and its peers one after the other, and print the times and ratios as Markdown.

The ratio is the fastest peer's time over Temper's. Needs scripts/requirements.txt.
"""

import argparse
import csv
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
NOT_PEERS = ("temper", "bound")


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
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for command in [ours, theirs] * arguments.rounds:
        output = subprocess.check_output(command + arguments.prefixes, cwd=ROOT, text=True)
        for row in csv.DictReader(output.splitlines()):
            times[row["case"]][row["peer"]].append(float(row["ms"]))

    columns = list(dict.fromkeys(peer for peers in times.values() for peer in peers))
    print("| case, ms |", " | ".join(columns), "| ratio |")
    print("| --- |" + " ---: |" * (len(columns) + 1))
    for case, peers in times.items():
        medians = {peer: statistics.median(values) for peer, values in peers.items()}
        fastest = min(ms for peer, ms in medians.items() if peer not in NOT_PEERS)
        cells = [f"{medians[peer]:.3f}" if peer in medians else "" for peer in columns]
        print(f"| `{case}` |", " | ".join(cells), f"| {fastest / medians['temper']:.1f}× |")


if __name__ == "__main__":
    main()
