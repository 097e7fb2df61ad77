"""What a run keeps about its DB-VAE's latent space, and how the report shows it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.samplers import effective_size
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.histograms import histogram_weights
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.latent_figures import latent_histograms
from fairface_tf.reports.page import Section
from fairface_tf.storage.files import atomic
from fairface_tf.workflows.run_folder import DBVAE_MODEL

if TYPE_CHECKING:
    from fairface_tf.models.dbvae import DBVAE

_SHOWN = 12
_FEWEST_AVERAGED = 10  # The mean of fewer faces could still be recognised.


def save_latent_space(model: "DBVAE", faces: Faces, split: Split, out: Path) -> dict[str, Any]:
    from fairface_tf.training.resampling import latents_of

    with atomic(out / DBVAE_MODEL) as scratch:
        model.save(scratch)
    latents = latents_of(model, faces.store.crops, split.train)
    weights = histogram_weights(latents)
    by_rarity = split.train[np.argsort(-weights, kind="stable")]
    widest = np.argsort(-latents.std(axis=0))[:_SHOWN]
    return {
        "histograms": {
            f"latent {n}": [part.tolist() for part in np.histogram(latents[:, n].astype(float), 20)]
            for n in widest
        },
        "effective_share": effective_size(weights) / len(weights),
        "rarest": by_rarity[:_SHOWN].tolist(),
        "commonest": by_rarity[-_SHOWN:].tolist(),
    }


def latent_section(folder: Path, record: dict[str, Any], faces: Faces, galleries: bool) -> Section:
    """Without `galleries` it shows class averages, so that the page holds nobody's face."""
    import keras

    import fairface_tf.models.dbvae  # noqa: F401  (registers the class for loading)
    from fairface_tf.models.saved import load_model

    model, crops, space = (
        load_model(folder / DBVAE_MODEL),
        faces.store.crops,
        record["latent_space"],
    )
    pictures, captions = [], []
    for number, name in enumerate(faces.classes[:_SHOWN]):
        rows = faces.usable[faces.labels[faces.usable] == number][: 1 if galleries else 100]
        if not galleries and len(rows) < _FEWEST_AVERAGED:
            continue
        rebuilt = keras.ops.convert_to_numpy(model.reconstruct(crops[rows]))
        pictures += [crops[rows].mean(axis=0), rebuilt.mean(axis=0)]
        captions += [name if galleries else f"mean {name}", "reconstructed"]
    figures = {
        "Reconstructions": face_gallery(np.array(pictures).astype(np.uint8), captions),
        "Histograms of the most spread latents": latent_histograms(space["histograms"]),
    }
    if galleries:
        for end in ("rarest", "commonest"):
            labels = list(faces.rows["label"].iloc[space[end]])
            figures[f"The {end} faces"] = face_gallery(crops[space[end]], labels)
    history = pd.DataFrame(record["fits"]["final"]["history"])
    draws = history.filter(regex="^(effective_sample_size|share_)")
    tables = {"Draws in each epoch": draws.set_axis(draws.index + 1).reset_index(names="epoch")}
    text = (
        "Under the published density weights, the effective sample size is "
        f"{space['effective_share']:.0%} of the training faces."
    )
    return Section("Latent space", text, {} if draws.empty else tables, figures)
