"""What a run keeps about its DB-VAE's latent space, and how the report shows it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.samplers import effective_size
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.methods.latent_paper import histogram_weights
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.latent_figures import latent_histograms
from fairface_tf.reports.page import Section
from fairface_tf.workflows.records import ClassifierRecord, LatentSpaceRecord
from fairface_tf.workflows.run_folder import DBVAE_MODEL, RunFolder

if TYPE_CHECKING:
    from fairface_tf.models.dbvae import DBVAE

_SHOWN = 12
_FEWEST_AVERAGED = 10  # The mean of fewer faces could still be recognised.


def save_latent_space(model: "DBVAE", faces: Faces, split: Split, out: Path) -> LatentSpaceRecord:
    from fairface_tf.training.resampling import latents_of

    model.save(out / DBVAE_MODEL)
    latents = latents_of(model, faces.store.crops, split.train)
    weights = histogram_weights(latents)
    by_rarity = split.train[np.argsort(-weights, kind="stable")]
    widest = np.argsort(-latents.std(axis=0))[:_SHOWN]
    histograms = {f"latent {n}": np.histogram(latents[:, n].astype(float), 20) for n in widest}
    return LatentSpaceRecord(
        histograms={name: (n.tolist(), edges.tolist()) for name, (n, edges) in histograms.items()},
        effective_share=effective_size(weights) / len(weights),
        rarest=by_rarity[:_SHOWN].tolist(),
        commonest=by_rarity[-_SHOWN:].tolist(),
    )


def latent_section(run: RunFolder, record: ClassifierRecord, faces: Faces) -> Section:
    """Without `galleries` it shows class averages, so that the page holds nobody's face."""
    import keras

    import fairface_tf.models.dbvae  # noqa: F401  (registers the class for loading)
    from fairface_tf.models.saved import load_model

    model, crops = load_model(run.results / DBVAE_MODEL), faces.store.crops
    space, galleries = record.latent_space, run.recipe.report.galleries
    assert space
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
        "Histograms of the most spread latents": latent_histograms(space.histograms),
    }
    if galleries:
        for end, shown in {"rarest": space.rarest, "commonest": space.commonest}.items():
            labels = list(faces.rows["label"].iloc[shown])
            figures[f"The {end} faces"] = face_gallery(crops[shown], labels)
    history = pd.DataFrame(record.final.history)
    draws = history.filter(regex="^(effective_sample_size|share_)")
    tables = {"Draws in each epoch": draws.set_axis(draws.index + 1).reset_index(names="epoch")}
    text = (
        "Under the published density weights, the effective sample size is "
        f"{space.effective_share:.0%} of the training faces."
    )
    return Section("Latent space", text, {} if draws.empty else tables, figures)
