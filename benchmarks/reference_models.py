"""The PyTorch side of `reference_check.py`. Its arguments: NAME WEIGHTS PIXELS.npy OUTPUTS.npz"""

import sys

import numpy as np
import torch
from safetensors.torch import load_file


def mobilenet(weights: str, images: torch.Tensor) -> dict[str, torch.Tensor]:
    import timm

    model = timm.create_model("mobilenetv3_large_100.ra_in1k").eval()
    model.load_state_dict(load_file(weights))
    mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    x = model.bn1(model.conv_stem((images - mean) / std))
    outputs = {}
    for number, stage in enumerate(model.blocks, 1):
        x = stage(x)
        outputs[f"stage{number}_average{x.shape[-1]}"] = x
    middle = outputs[f"stage5_average{images.shape[-1] // 16}"]
    outputs["stage5_average2"] = torch.nn.functional.adaptive_avg_pool2d(middle, 2)
    outputs = {name: each.permute(0, 2, 3, 1) for name, each in outputs.items()}
    return outputs | {"avgpool_average1": x.mean((2, 3))}


def siglip(weights: str, images: torch.Tensor) -> dict[str, torch.Tensor]:
    from transformers import SiglipConfig, SiglipImageProcessorPil, SiglipModel, logging

    logging.set_verbosity_error()  # It warns of the unused text tower's token numbers.

    # The default configurations are those of siglip-base-patch16-224.
    model, processor = SiglipModel(SiglipConfig()).eval(), SiglipImageProcessorPil()
    model.load_state_dict(load_file(weights))
    inputs = processor(list(images.numpy()), do_resize=False, do_rescale=False, return_tensors="pt")
    found = model.vision_model(**inputs, interpolate_pos_encoding=True, output_hidden_states=True)
    grid = images.shape[-1] // 16
    outputs = {
        f"block{number}_average{grid}": tokens.unflatten(1, (grid, grid))
        for number, tokens in enumerate(found.hidden_states[1:], 1)
    }
    return outputs | {"embedding_average1": found.pooler_output}


if __name__ == "__main__":
    name, weights, pixels, outputs = sys.argv[1:]
    images = torch.from_numpy(np.load(pixels)).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        found = {"mobilenet": mobilenet, "siglip": siglip}[name](weights, images)
    np.savez(outputs, **{layer: values.numpy() for layer, values in found.items()})
