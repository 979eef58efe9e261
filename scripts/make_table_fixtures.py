#!/usr/bin/env python3
"""Write one small table in each binary format, and scikit-learn's metrics of random predictions.

Needs scripts/requirements.txt.
"""

import json
from pathlib import Path

import numpy as np
from openpyxl import Workbook
from safetensors.numpy import save_file
from scipy import stats
from scipy.io import savemat
from sklearn import calibration, dummy, metrics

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


def class_scores(labels: np.ndarray, probabilities: np.ndarray) -> list[float]:
    chosen, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    right, mean = calibration.calibration_curve(chosen == labels, confidence, n_bins=10)
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], confidence))
    return [
        metrics.accuracy_score(labels, chosen),
        metrics.balanced_accuracy_score(labels, chosen),
        metrics.log_loss(labels, probabilities, labels=range(4)),
        np.average(abs(right - mean), weights=sizes[sizes > 0]),
    ]


def amount_scores(truth: np.ndarray, predicted: np.ndarray) -> list[float]:
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    return [score(truth, predicted) for score in scores]


def write_evaluation(path: Path) -> None:
    """Class 3 is predicted but never true, and one true class has the probability 0."""
    rng = np.random.default_rng(1)
    training_labels = np.repeat(range(4), [2, 11, 6, 1])
    labels = rng.choice(3, 120, p=[0.15, 0.6, 0.25])
    probabilities = rng.dirichlet(np.full(4, 0.6), 120) + 0.5 * np.eye(4)[labels]
    probabilities[0, labels[0]] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    prior = dummy.DummyClassifier().fit(training_labels, training_labels).predict_proba(labels)
    hits = int((probabilities.argmax(axis=1) == labels).sum())
    truth = rng.normal(1e6, 2, 120)
    predicted = truth + rng.normal(size=120)
    values = {
        "labels": labels,
        "probabilities": probabilities,
        "shares": prior[0],
        "class_scores": class_scores(labels, probabilities),
        "class_baseline": class_scores(labels, prior),
        "confusion": metrics.confusion_matrix(
            labels, probabilities.argmax(axis=1), labels=range(4)
        ),
        "accuracy_interval": stats.binomtest(hits, 120).proportion_ci(method="wilson"),
        "truth": truth,
        "predicted": predicted,
        "amount_scores": amount_scores(truth, predicted),
        "amount_baseline": amount_scores(truth, np.full(120, 1e6 + 1)),
        "mae_interval": stats.bootstrap(
            [abs(truth - predicted)], np.mean, method="percentile", rng=rng
        ).confidence_interval,
    }
    path.write_text(json.dumps({key: np.ravel(value).tolist() for key, value in values.items()}))


if __name__ == "__main__":
    write_tables(CRATES / "temper-data/tests/fixtures")
    write_metrics(CRATES / "temper-train/tests/fixtures/metrics.safetensors")
    write_evaluation(CRATES / "temper/tests/fixtures/evaluation.json")
