#!/usr/bin/env python3
"""Check that onnxruntime gives `predict`'s answers for each kind of table model that is exported.

The argument is the folder of the programs. Needs NumPy and onnxruntime.
"""

import csv
import datetime
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

ROOT = Path(__file__).parents[1]
EPOCH = datetime.datetime(1970, 1, 1)
TOLERANCE = 1e-4
QUICK = ["epochs=6", "learning_rate=0.02"]
STAR = ["d=2", "hidden=[8,8]", *QUICK]
FITS = [
    ("temper-star", "price", STAR),
    ("temper-star", "sold", STAR),
    ("temper-star", "listed", STAR),
    ("temper-star", "price", [*STAR, "method=classic-star"]),
    ("temper-star", "sold", [*STAR, "method=ensemble"]),
    ("temper-fuzzy", "sold", ["validation_share=0.5", *QUICK]),
]
STORED = [
    ("temper-fuzzy", "experiments/fuzzy/tests/fixtures/format-1"),
    ("temper-star", "experiments/star/tests/fixtures/format-1"),
]
Row = dict[str, str]


def house(generator: np.random.Generator) -> Row:
    area = round(generator.uniform(30, 150), 1)
    town = str(generator.choice(["Ulm", "Bad Ems", "Åre", ""]))
    listed = EPOCH + datetime.timedelta(days=int(generator.integers(10_000, 11_500)))
    seen = listed + datetime.timedelta(minutes=30 * int(generator.integers(2000)))
    price = area * (3 + len(town)) + 90 * listed.weekday() + 20 * listed.month + 9 * seen.hour
    return {
        "area": str(area),
        "rooms": str(round(area / 25 + generator.normal(0, 0.2), 1)),
        "prediction": "" if generator.random() < 0.2 else str(round(generator.normal(), 2)),
        "town": town,
        "listed": str(listed.date()),
        "seen": str(seen),
        "price": f"{price:.1f}",
        "sold": "yes" if price > 1100 else "no",
    }


def new_houses(generator: np.random.Generator) -> list[Row]:
    """Ordinary rows, and some with cells that the encoder does not take at their word."""
    odd: list[Row] = [
        {"area": "7550"},
        {"area": "290", "rooms": "12"},
        {"area": "", "prediction": "1e9"},
        {"town": "ULM"},
        {"town": "Rom"},
        {"town": "NA"},
        {"listed": "2040-02-29"},
        {"listed": "1900-03-01", "seen": ""},
    ]
    return [house(generator) | change for change in odd + [{}] * 200]


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def number(text: str) -> float:
    try:
        return np.nan if text in ("", "?") else float(text)
    except ValueError:
        return (datetime.datetime.fromisoformat(text) - EPOCH) / datetime.timedelta(days=1)


def run(*words: str | Path) -> None:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def difference(program: Path, model: Path, data: Path, folder: Path) -> float:
    """The largest difference of a probability, or of a value as a share of the largest."""
    run(program, "predict", data, "--model", model, "--out", folder / "answers.csv")
    run(program, "export", "--model", model, "--out", folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    rows = read(data)
    feeds = {}
    for column in session.get_inputs():
        cells = [[row[column.name.removeprefix("input_")]] for row in rows]
        if column.type == "tensor(string)":
            feeds[column.name] = np.array(cells, dtype=object)
        else:
            kind = np.float64 if column.type == "tensor(double)" else np.float32
            feeds[column.name] = np.array([[number(cell)] for (cell,) in cells], dtype=kind)
    prediction, *probabilities = session.run(None, feeds)

    answers = read(folder / "answers.csv")
    if not probabilities:
        values = np.array([number(answer["prediction"]) for answer in answers])
        return float(np.abs(prediction - values).max() / np.abs(values).max())
    if list(prediction) != [answer["prediction"].removeprefix("'") for answer in answers]:
        return np.inf
    columns = [name for name in answers[0] if name.startswith("probability_")]
    expected = np.array([[float(answer[name]) for name in columns] for answer in answers])
    return float(np.abs(probabilities[0] - expected).max())


def main() -> None:
    programs = Path(sys.argv[1]).resolve()
    generator = np.random.default_rng(0)
    differences = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model"
        write(folder / "train.csv", [house(generator) for _ in range(200)])
        write(folder / "new.csv", new_houses(generator))
        for program, target, settings in FITS:
            keys = [word for setting in settings for word in ("--set", setting)]
            fit = ["fit", str(folder / "train.csv"), "--target", target, *keys]
            run(programs / program, *fit, "--model", model)
            found = difference(programs / program, model, folder / "new.csv", folder)
            differences[f"{program} of {target} with {' '.join(settings)}"] = found
        for program, stored in STORED:
            files = ROOT / stored / "model.temper", ROOT / stored / "rows.csv"
            differences[stored] = difference(programs / program, *files, folder)
    for case, found in differences.items():
        print(f"{found:.1e}  {case}")
    if not all(found <= TOLERANCE for found in differences.values()):
        sys.exit(f"onnxruntime differs from `predict` by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
