"""SigLIP's embeddings of faces and of phrases, each computed once and then kept in the cache."""

import string
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from joblib import cpu_count

from fairface_tf.data.store import Store
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.models.backbones.key import checksum
from fairface_tf.models.backbones.siglip import PATCH, Siglip
from fairface_tf.runtime.devices import has_accelerator
from fairface_tf.runtime.progress import bar, log
from fairface_tf.storage.cache import digest
from fairface_tf.storage.rows import Batch, Compute, cached_rows

if TYPE_CHECKING:
    import keras

SIDE = 160
# What it looks at, whatever a model's own crops are: the whole head, with hair and hat.
PORTRAIT = CropSettings(SIDE, eye_distance=Siglip.eye_distance, refine=False)
_INT8_BATCH, _ACCELERATED_BATCH = 4, 128
_TEMPLATES = ("a photo of {}", "a close-up portrait of {}")
_LONGEST, _END = 64, 1  # A phrase is filled to that many tokens with its end mark.
_VERSION = 1  # Part of the cache's keys. Raise it with any change to what is computed.
_SIGLIP = Siglip("siglip")


def files() -> tuple[Path, Path]:
    """The weights and the tokenizer's model, downloaded if need be."""
    try:
        return _SIGLIP.weights_file(), _SIGLIP.fetch_part("spiece.model", "tokenizer")
    except InputError as error:
        raise InputError(
            f"{error} To search by measured traits alone, set traits.model=null "
            "(--describer none for evaluate, model=None in Python)."
        ) from error


def embed_faces(store: Store, rows: np.ndarray) -> np.ndarray:
    """(rows, width), each of unit length."""
    if not store.settings.aligned and store.settings != PORTRAIT:
        store, rows = store.reopened(rows, PORTRAIT), np.arange(len(rows))

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        embed, size = face_embedder()
        with bar("Describing faces", len(missing)) as progress:
            for start in range(0, len(missing), size):
                some = rows[missing[start : start + size]]
                yield _stored(embed(_enlarged(store.crops[np.resize(some, size)]))[: len(some)])
                progress.update(len(some))

    return _cached(store.keys[rows], compute)


def embed_phrases(phrases: Sequence[str]) -> np.ndarray:
    """(phrases, width), each of unit length: the mean over a few ways to say it."""
    texts = texts_of(phrases)

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        from fairface_tf.models.features import batches
        from fairface_tf.models.siglip_towers import text_tower

        model = text_tower(_SIGLIP.tensors())
        return map(_stored, batches(model, tokenise(texts), missing, "Reading phrases"))

    found = _cached([digest(text) for text in texts], compute)
    return unit(found.reshape(len(phrases), len(_TEMPLATES), -1).mean(axis=1))


def texts_of(phrases: Sequence[str]) -> list[str]:
    return [template.format(phrase) for phrase in phrases for template in _TEMPLATES]


def tokenise(texts: Sequence[str]) -> np.ndarray:
    """In lower case and without punctuation, as SigLIP was trained. Raises InputError."""
    import sentencepiece

    try:
        pieces = sentencepiece.SentencePieceProcessor(str(files()[1]))
    except RuntimeError as error:
        raise InputError(f"{files()[1]} is cut short or damaged. Delete it.") from error
    tokens = np.full((len(texts), _LONGEST), _END, np.int32)
    for row, text in enumerate(texts):
        found = pieces.encode(text.lower().translate(str.maketrans("", "", string.punctuation)))
        if len(found) >= _LONGEST:
            raise InputError(f"'{text[:60]}...' is too long for the describer. Use a few words.")
        if pieces.unk_id() in found:
            raise InputError(f"The describer reads English, and cannot read all of '{text}'.")
        tokens[row, : len(found)] = found
    return tokens


def face_embedder() -> tuple[Callable[[np.ndarray], np.ndarray], int]:
    """A function from portraits to embeddings, and how many it takes at a time."""
    import keras

    from fairface_tf.models.litert import runner

    if keras.backend.backend() != "tensorflow" or has_accelerator():
        return _image_tower().predict_on_batch, _ACCELERATED_BATCH
    run = runner(_int8_image_tower(), cpu_count())
    return lambda portraits: run(images=portraits)["embedding"], _INT8_BATCH


def _image_tower() -> "keras.Model":
    from fairface_tf.models.siglip_towers import image_tower

    return image_tower(_SIGLIP.tensors(), SIDE // PATCH, PATCH)


def _int8_image_tower() -> bytes:
    """Twice as fast as bfloat16, and for any CPU. It is converted once, and kept in the cache."""

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        from fairface_tf.models.litert import converted

        log.info("Preparing the describer for this CPU. That happens once.")
        model = _image_tower()
        content = converted(model, lambda x: {"embedding": model(x)}, _INT8_BATCH, int8=True)
        yield {"int8": np.frombuffer(content, np.uint8)[None]}

    method = digest(_VERSION, checksum(files()[0]), SIDE, _INT8_BATCH)
    return np.asarray(cached_rows("models", method, [method], ["int8"], compute)["int8"]).tobytes()


def _enlarged(crops: np.ndarray) -> np.ndarray:
    """Ready crops may be of any size, and grey."""
    method = cv2.INTER_CUBIC if crops.shape[1] < SIDE else cv2.INTER_AREA
    sized = np.array([cv2.resize(crop, (SIDE, SIDE), interpolation=method) for crop in crops])
    return sized if sized.ndim == 4 else np.stack([sized] * 3, axis=-1)


def _stored(embeddings: np.ndarray) -> Batch:
    return {"embedding": unit(embeddings.astype(np.float32)).astype(np.float16)}


def _cached(keys: Any, compute: Compute) -> np.ndarray:
    # Whether int8 or an accelerator made them is no part of the key: asking imports TensorFlow.
    method = digest(_VERSION, checksum(files()[0]), SIDE)
    rows = cached_rows("embeddings", method, keys, ["embedding"], compute)
    return np.asarray(rows["embedding"], np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
