"""Transformers' SigLIP at its defaults. Its arguments: FOLDER, which holds `inputs.npz`."""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoProcessor

NAME, BATCH = "google/siglip-base-patch16-224", 16

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    inputs = dict(np.load(folder / "inputs.npz"))
    model, processor = AutoModel.from_pretrained(NAME).eval(), AutoProcessor.from_pretrained(NAME)

    def embed(crops: np.ndarray) -> np.ndarray:
        pixels = processor(images=list(crops), return_tensors="pt")
        return model.vision_model(**pixels).pooler_output.numpy()

    with torch.inference_mode():
        tokens = processor(text=inputs["texts"].tolist(), padding="max_length", return_tensors="pt")
        texts = model.text_model(tokens["input_ids"]).pooler_output.numpy()
        crops = inputs["crops"]
        embed(crops[:BATCH])
        start = time.perf_counter()
        faces = [embed(crops[n : n + BATCH]) for n in range(0, len(crops), BATCH)]
        seconds = time.perf_counter() - start
    np.savez(folder / "outputs.npz", faces=np.concatenate(faces), texts=texts, seconds=seconds)
