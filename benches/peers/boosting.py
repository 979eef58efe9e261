#!/usr/bin/env python3
"""Score scikit-learn's gradient boosting as temper-fuzzy scores its models, on folds of its own.

Prints CSV: table,noise,accuracy. The target is the last column, or LIBSVM's label.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler


def read(path: Path) -> tuple[NDArray, NDArray]:
    if ".libsvm" in path.suffixes:
        x, y = load_svmlight_file(str(path))
        return x.toarray(), y
    cells = pd.read_csv(path, sep=None, engine="python", header=None, dtype=str)
    x = cells.iloc[:, :-1].apply(pd.to_numeric, errors="coerce")
    is_data = x.notna().all(axis=1)
    return x[is_data].to_numpy(), cells.iloc[:, -1][is_data].to_numpy(str)


def accuracy(x: NDArray, y: NDArray, noise: float, train_rows: int | None) -> float:
    rng, scores = np.random.default_rng(0), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        train = rng.permutation(train)[:train_rows]
        scaler = MinMaxScaler((-1, 1)).fit(x[train])
        rows = scaler.transform(x[train])
        rows += (rng.random(rows.shape) < noise) * rng.normal(0, 0.8, rows.shape)
        # Without a penalty, a class of a few rows makes the leaves overshoot.
        model = HistGradientBoostingClassifier(l2_regularization=1, early_stopping=False)
        scores.append(model.fit(rows, y[train]).score(scaler.transform(x[test]), y[test]))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--train-rows", type=int, help="train on at most this many")
    arguments = parser.parse_args()
    print("table,noise,accuracy")
    for path in arguments.tables:
        x, y = read(path)
        for noise in 0, 0.3, 0.5:
            score = accuracy(x, y, noise, arguments.train_rows)
            print(f"{path.name},{noise},{score:.3f}", flush=True)


if __name__ == "__main__":
    main()
