"""Compares the `mobilenet` and `siglip` backbones with timm and Transformers, on real photos.

    python -m benchmarks.reference_check [PHOTOS] [--python OTHER_ENVIRONMENT/bin/python]

The references run in a process of their own, which needs the `reference` extra's packages and
nothing of this one's. The status is 1 if the default features differ by more than 1e-4, or any
layer by more than 1e-4 of its largest value. Early layers reach 65, where timm's own float32
rounding is over 1e-4.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.mobilenet import MobileNet
from fairface_tf.models.backbones.published import Published
from fairface_tf.models.backbones.siglip import Siglip
from fairface_tf.runtime.process import set_up_process
from fairface_tf.storage.locations import data_root

TOLERANCE = 1e-4
NATIVE_SIZE = 224
CHECKED = (MobileNet("mobilenet"), Siglip("siglip"))


def references(backbone: Published, pixels: np.ndarray, python: str) -> dict[str, np.ndarray]:
    """The reference's outputs, each named as a FeatureLayer is."""
    script = Path(__file__).with_name("reference_models.py")
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "pixels.npy"), Path(folder, "outputs.npz")
        np.save(inputs, pixels)
        command = [python, "-P", script, backbone.name, backbone.weights_file(), inputs, outputs]
        if subprocess.run(list(map(str, command)), check=False).returncode:
            sys.exit('The reference failed. It needs: pip install ".[reference]"')
        return dict(np.load(outputs))


def differences(
    backbone: Published, pixels: np.ndarray, expected: dict[str, np.ndarray], frozen: bool
) -> tuple[float, float]:
    """The largest in the default features, and in any layer as a share of its largest value."""
    from fairface_tf.models.backbones.loaded import load_backbone

    loaded = load_backbone(replace(backbone, size=pixels.shape[1]), frozen=frozen)
    wanted = {name: FeatureLayer.named(name) for name in expected}
    found = loaded.extractor(wanted, pixels.shape[1:]).predict_on_batch(pixels)
    errors = {name: np.abs(found[name] - expected[name]).max() for name in expected}
    defaults = (backbone.feature_layers[0], backbone.pooled_layers[0])
    shares = [errors[name] / np.abs(expected[name]).max() for name in expected]
    return np.max([errors[str(layer)] for layer in defaults]), np.max(shares)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", nargs="?", type=Path, default=data_root() / "genki4k/files")
    parser.add_argument("--count", type=int, default=8, help="how many of the JPEG photos")
    parser.add_argument("--python", default=sys.executable, help="the one that has PyTorch")
    options = parser.parse_args()
    files = sorted(options.photos.rglob("*.jpg"))[: options.count]
    if not files:
        parser.error(f"there is no .jpg file in {options.photos}")
    photos = [Image.open(file).convert("RGB") for file in files]
    set_up_process()
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # A GPU's default is coarser than the tolerance.

    print("| Backbone | Input | Frozen | Features | Any layer |\n|---|--:|---|--:|--:|")
    passed = True
    for backbone in CHECKED:
        for size in (NATIVE_SIZE, backbone.input_size):
            pixels = np.stack([np.asarray(photo.resize((size, size))) for photo in photos])
            expected = references(backbone, pixels, options.python)
            for frozen in (True, False) if backbone.trains_batch_norm else (True,):
                error, share = differences(backbone, pixels, expected, frozen)
                row = f"| {backbone.name} | {size} | {frozen} | {error:.1e} | {share:.1e} |"
                print(row, flush=True)
                passed &= bool(error <= TOLERANCE and share <= TOLERANCE)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
