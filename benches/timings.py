"""Collecting the `case,peer,ms` that the benchmarks print, and printing them as Markdown."""

import csv
import statistics
import subprocess

# For each case and peer, the milliseconds of each round.
Times = dict[str, dict[str, list[float]]]


def rows(command: list[str], seconds: float | None = None) -> list[dict[str, str]]:
    """The CSV that `command` prints. With a limit, it is what came before that or a failure."""
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=seconds, check=not seconds)
        output = done.stdout
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
    return list(csv.DictReader(output.decode().splitlines()))


def measure(
    command: list[str], times: Times, seconds: float | None = None, column: str | None = None
) -> None:
    for row in rows(command, seconds):
        peers = times.setdefault(row["case"], {})
        peers.setdefault(column or row["peer"], []).append(float(row["ms"]))


def print_table(times: Times) -> None:
    """The ratio is the fastest peer's time over that of Temper's last column, by their medians."""
    columns = list(dict.fromkeys(peer for peers in times.values() for peer in peers))
    columns.sort(key=lambda name: not name.startswith("temper"))
    print("| case, ms |", *(f"{name} |" for name in columns), "ratio | by round |")
    print("| --- |" + " ---: |" * (len(columns) + 2))
    for case, peers in times.items():
        cells = [
            f"{statistics.median(peers[name]):.3f}" if name in peers else "" for name in columns
        ]
        print(f"| `{case}` |", *(f"{cell} |" for cell in cells + ratios(peers)))


def ratios(peers: dict[str, list[float]]) -> list[str]:
    ours = [rounds for name, rounds in peers.items() if name.startswith("temper")]
    theirs = [rounds for name, rounds in peers.items() if not name.startswith(("temper", "bound"))]
    if not ours or not theirs:
        return ["", ""]
    overall = min(map(statistics.median, theirs)) / statistics.median(ours[-1])
    each = [min(others) / own for own, *others in zip(ours[-1], *theirs, strict=True)]
    return [f"{overall:.1f}×", f"{min(each):.1f} to {max(each):.1f}" if len(each) > 1 else ""]
