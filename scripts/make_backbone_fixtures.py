#!/usr/bin/env python3
"""Writes tiny backbones as transformers and timm save them, two photos, and the features that
those libraries give the photos, by the tiny backbones and by the published ones."""

from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from timm.models import save_for_hf
from torch import Tensor

FOLDER = Path(__file__).parent.parent / "crates/temper/tests/fixtures/backbones"
# One is scaled down for the tiny backbones, and one up. Both leave odd margins.
PHOTOS = {"wide.png": (43, 67), "narrow.png": (16, 9)}


def disturbed(model: torch.nn.Module) -> torch.nn.Module:
    """No weight keeps a starting value such as 0 or 1, which would hide a wrong use of it."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.2 * torch.randn_like(tensor).clamp(-2, 2)
    return model.eval()


def write_dinov2(folder: Path) -> None:
    config = transformers.Dinov2Config(
        hidden_size=12, num_hidden_layers=2, num_attention_heads=3, patch_size=4, image_size=28
    )
    disturbed(transformers.Dinov2Model(config)).save_pretrained(folder)
    sizes = {"size": {"shortest_edge": 23}, "crop_size": {"height": 20, "width": 20}}
    transformers.BitImageProcessorPil(**sizes).save_pretrained(folder)


def write_resnet(folder: Path) -> None:
    arguments = {"layers": (2, 1, 1, 1), "channels": (4, 4, 6, 6), "num_classes": 2}
    sizes = {"input_size": (3, 32, 32), "crop_pct": 0.9}
    model = disturbed(timm.create_model(folder.name, pretrained_cfg_overlay=sizes, **arguments))
    save_for_hf(model.half(), folder, model_args=arguments, safe_serialization=True)


def dinov2_features(name: str, photos: list[Image.Image]) -> Tensor:
    inputs = transformers.BitImageProcessorPil.from_pretrained(name)(photos, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(name)(**inputs).pooler_output


def resnet_features(name: str, photos: list[Image.Image]) -> Tensor:
    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    maps = model.forward_features(torch.stack([transform(photo) for photo in photos]))
    return model.forward_head(maps, pre_logits=True)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    FOLDER.mkdir(exist_ok=True)
    generator = np.random.default_rng(0)
    photos = []
    for name, size in PHOTOS.items():
        photos.append(Image.fromarray(generator.integers(0, 256, (*size, 3), dtype=np.uint8)))
        photos[-1].save(FOLDER / name)
    write_dinov2(FOLDER / "dinov2")
    features = {"dinov2": dinov2_features(str(FOLDER / "dinov2"), photos)}
    features["facebook/dinov2-small"] = dinov2_features("facebook/dinov2-small", photos)
    for name in "resnet18", "resnet50":
        write_resnet(FOLDER / name)
        features[name] = resnet_features(f"local-dir:{FOLDER / name}", photos)
        features[f"timm/{name}.a1_in1k"] = resnet_features(f"{name}.a1_in1k", photos)
    contiguous = {name: values.contiguous() for name, values in features.items()}
    save_file(contiguous, FOLDER / "features.safetensors")


if __name__ == "__main__":
    main()
