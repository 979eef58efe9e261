#!/usr/bin/env python3
"""Write one small table in each binary format, and scikit-learn's metrics of random predictions.

Needs scripts/requirements.txt.
"""

from pathlib import Path

import numpy as np
from openpyxl import Workbook
from safetensors.numpy import save_file
from scipy.io import savemat
from sklearn import metrics

CRATES = Path(__file__).parents[1] / "crates"
X = np.array([[1.5, -2, 30], [2.25, 4, np.nan], [-0.125, 8, 10], [1000.5, 16, 20]])
Y = np.array([1, 2, 2, 1])


def write_tables(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    whole = np.column_stack([X, Y])
    np.save(folder / "rows.npy", whole)
    np.save(folder / "columns.npy", np.asfortranarray(whole.astype(">f4")))
    np.savez_compressed(folder / "xy.npz", X=X, y=Y)
    np.savez(folder / "words.npz", X=X, y=np.array(["é", "b", "b", "é"]))
    savemat(folder / "xy.mat", {"X": X, "Y": Y}, do_compression=True)
    savemat(folder / "one-hot.mat", {"Y": np.eye(2, dtype=np.uint8)[Y - 1], "X": X})

    book = Workbook()
    book.worksheets[0].append(["Notes only"])
    sheet = book.create_sheet("Data")
    rows = [[None if np.isnan(value) else value for value in row] for row in whole.tolist()]
    lines: list[list] = [["Measurements"], [], ["a", "b", "c", "y"], *rows[:2], [], *rows[2:]]
    for row in lines:
        sheet.append([None, *row])
    book.save(folder / "titled.xlsx")


def write_metrics(path: Path) -> None:
    rng = np.random.default_rng(0)
    truth = rng.normal(3, 2, 50)
    predicted = truth + rng.normal(size=50)
    # Class 3 is only predicted, and class 4 does not occur at all.
    labels, scores = rng.integers(3, size=50), rng.random((50, 5)) * [1, 1, 1, 0.7, 0]
    chosen = scores.argmax(axis=1)
    errors = [
        metrics.mean_squared_error(truth, predicted),
        metrics.mean_absolute_error(truth, predicted),
        metrics.mean_absolute_percentage_error(truth, predicted),
        metrics.r2_score(truth, predicted),
    ]
    f1 = metrics.f1_score(labels, chosen, average="macro")
    arrays = {
        "truth": truth,
        "predicted": predicted,
        "errors": errors,
        "labels": labels,
        "scores": scores,
        "confusion": metrics.confusion_matrix(labels, chosen, labels=range(5)),
        "accuracy_and_f1": [metrics.accuracy_score(labels, chosen), f1],
    }
    save_file({name: np.array(values, np.float64) for name, values in arrays.items()}, path)


if __name__ == "__main__":
    write_tables(CRATES / "temper-data/tests/fixtures")
    write_metrics(CRATES / "temper-train/tests/fixtures/metrics.safetensors")
