"""Well-known networks with seeded random weights, exported by torch's dynamo exporter at recent opsets.

`python scripts/export_architectures.py OUT_DIR` writes them there, and downloads nothing.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from torchvision import models

ARCHITECTURES: dict[str, tuple[Callable[[], torch.nn.Module], int]] = {
    "deeplabv3": (lambda: models.segmentation.deeplabv3_resnet50(weights_backbone=None), 20),
    "swin": (models.swin_t, 20),
    "resnet50": (models.resnet50, 22),
    "vit": (lambda: timm.create_model("vit_small_patch16_224"), 23),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, opset) in ARCHITECTURES.items():
        torch.manual_seed(0)
        sample = (torch.rand(1, 3, 224, 224),)
        torch.onnx.export(make().eval(), sample, folder / f"{name}.onnx", opset_version=opset, verbose=False)
