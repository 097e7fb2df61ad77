"""Random safetensors files in the layouts of the published backbones."""

import numpy as np
from safetensors.numpy import save_file

from fairface_tf.models.mobilenet_v3 import mobilenet
from fairface_tf.models.siglip_towers import image_tower


class Invented:
    """Stands in for `Tensors`, and makes up whatever it is asked for."""

    def __init__(self, shapes):
        self.random, self.tensors = np.random.default_rng(0), {}
        self.names = self.tensors.keys()
        for name, shape in shapes.items():
            self.read(name, *shape)

    def shape(self, name):
        return self.tensors[name].shape

    def read(self, name, *shape):
        values = self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        if len(shape) == 4:
            values *= 1.4  # ReLU halves the variance.
        if len(shape) == 1:
            values = values / 10 + name.endswith(("weight", "running_var"))
        return self.tensors.setdefault(name, values.astype("float32"))


def write(name, file):
    """A SigLIP has eight narrow blocks."""
    if name == "mobilenet":
        invented = Invented({})
        mobilenet(invented, 32, frozen=True)
    else:
        shapes = {
            "head.probe": (1, 1, 128),
            "embeddings.position_embedding.weight": (9, 128),
            **{f"encoder.layers.{n}.layer_norm1.weight": (128,) for n in range(8)},
        }
        invented = Invented({f"vision_model.{key}": shape for key, shape in shapes.items()})
        image_tower(invented, 2, 16)
    save_file(invented.tensors, file)
    return file
