#!/usr/bin/env python3
"""Run `temper-sumaug fit` beside the usual recipe: PyTorch's features and a logistic regression.

Needs scripts/requirements.txt. DATA has the folders `train` and `test`, each with one subfolder
per class. Both sides are timed on the training images alone, from the weights' file on. PyTorch is
imported and warm before, and its time ends with the features.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import transformers
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from torch import Tensor

ROOT = Path(__file__).parents[1]
BACKBONES = ["facebook/dinov2-small", "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
BATCH = 16

Extractor = Callable[[list[Image.Image]], Tensor]


def extractor(name: str) -> Extractor:
    if not name.startswith("timm/"):
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        network = transformers.AutoModel.from_pretrained(name).eval()
        return lambda photos: network(**processor(photos, return_tensors="pt")).pooler_output
    model = timm.create_model(name.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    model = model.to(memory_format=torch.channels_last)
    return lambda photos: model(torch.stack([transform(photo) for photo in photos]))


@torch.inference_mode()
def features(extract: Extractor, files: list[Path]) -> Tensor:
    batches = (files[first : first + BATCH] for first in range(0, len(files), BATCH))
    return torch.cat([extract([Image.open(file).convert("RGB") for file in it]) for it in batches])


def compare(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    train, test = (sorted(arguments.data.glob(f"{part}/*/*")) for part in ("train", "test"))
    extract = extractor(name)
    features(extract, train[:2])
    model = ["--model", str(folder / "model")]
    fit = [arguments.program, "fit", arguments.data / "train", *model, "--set", f"backbone={name}"]
    ours, theirs = [], []
    for _ in range(arguments.rounds):
        start = time.perf_counter()
        subprocess.run(fit, check=True, capture_output=True)
        ours.append(time.perf_counter() - start)
        start = time.perf_counter()
        known = features(extractor(name), train)
        theirs.append(time.perf_counter() - start)
    cells = [f"{min(ours):.1f}", f"{min(theirs):.1f}", f"{min(theirs) / min(ours):.2f}×"]

    if test:
        evaluate = [arguments.program, "evaluate", arguments.data / "test", *model]
        subprocess.run([*evaluate, "--out", folder / "scores"], check=True, capture_output=True)
        row = next(csv.DictReader((folder / "scores/results.csv").read_text().splitlines()))
        head = LogisticRegression(max_iter=1000).fit(known, [file.parent.name for file in train])
        unseen = features(extract, test)
        labels = [file.parent.name for file in test]
        cells += [f"{100 * float(row['accuracy']):.1f}", f"{100 * head.score(unseen, labels):.1f}"]
        loss = log_loss(labels, head.predict_proba(unseen))
        cells += [f"{float(row['log_loss']):.3f}", f"{loss:.3f}"]
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=BACKBONES)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/temper-sumaug")
    arguments = parser.parse_args()
    times = "`fit`, s | PyTorch's features, s | ratio"
    print(f"| backbone | {times} | accuracy | the peer's | log loss | the peer's |")
    print("| --- |" + " ---: |" * 7)
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
