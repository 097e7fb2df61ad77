"""What a finished training writes to training.json. A field that is optional came later."""

from typing import Any, Literal

from pydantic import BaseModel

from fairface_tf.data.faces import Faces
from fairface_tf.data.splits import Split
from fairface_tf.debiasing.choice import Choice
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.serving.answers import Answer

FORMAT_VERSION = 1
FINAL = "final"


class DataRecord(BaseModel):
    key: str  # names the images, labels, groups and splits
    images_key: str | None = None  # names the images alone
    credit: str
    groups: list[str]
    notes: list[str] = []  # on how the source was read
    training_faces: dict[str, int]  # by class
    left_out: dict[str, int]  # by split: held-out faces that repeat one trained on
    losses: list[dict[str, str | int]]  # the rows of `Faces.losses`


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    key: str  # names the data and the starting weights
    classes: list[str]
    crop: CropSettings
    framing: dict[str, Any] | None = None
    data: DataRecord


class LabelChoices(BaseModel):
    debias_method: str | None = None
    prior_correction: float | Literal["auto"] | None = None
    rare_class_bonus: float | None = None


class TrainingChoices(LabelChoices):
    layer: str
    grid: int
    pool: str
    head_weights: int


class LabelFit(BaseModel):
    choices: LabelChoices
    debiasing: Choice | None = None
    validation: dict[str, float]  # accuracy and balanced accuracy, if there were faces to score


class FitRecord(LabelFit):
    """Of several labels, each has its own in `labels`, and the fields here are the first's."""

    history: dict[str, list[float]]
    choices: TrainingChoices
    labels: dict[str, LabelFit] = {}


class LatentSpaceRecord(BaseModel):
    histograms: dict[str, tuple[list[int], list[float]]]  # counts and bin edges
    effective_share: float
    rarest: list[int]  # row numbers
    commonest: list[int]


class ClassifierRecord(RunRecord):
    fits: dict[str, FitRecord]  # any folds, then FINAL
    diversity_key: str
    labels: list[Answer] = []
    latent_space: LatentSpaceRecord | None = None
    balanced_groups: list[str] | None = None  # the columns that debiasing was allowed
    # For each row of predictions.csv, one number for a person's faces and their copies.
    units: list[int] | None = None

    @property
    def answers(self) -> list[Answer]:
        return self.labels or [Answer("label", self.classes)]

    @property
    def final(self) -> FitRecord:
        return self.fits[FINAL]


class DiversityRecord(RunRecord):
    weights_key: str  # names the whole classifier
    backbone_key: str
    values: dict[str, list[str]] = {}  # what the race and gender heads tell apart, by column


def run_record(key: str, faces: Faces, split: Split) -> RunRecord:
    """What later steps need to know about the data."""
    sizes: dict[str, int] = {}
    for label in faces.each_label:
        counts = label.one_hot()[split.train].sum(axis=0, dtype=int).tolist()
        prefix = f"{label.name}: " if label.output else ""
        sizes |= {prefix + name: n for name, n in zip(label.classes, counts, strict=True)}
    data = DataRecord(
        key=faces.key,
        images_key=faces.store.key,
        credit=faces.credit,
        groups=list(faces.groups.columns),
        notes=faces.notes,
        training_faces=sizes,
        left_out=faces.rows["split"].iloc[split.left_out].value_counts().to_dict(),
        losses=faces.losses.to_dict("records"),
    )
    framing = dict(faces.framing) if faces.framing else None
    return RunRecord(key=key, classes=faces.classes, crop=faces.crop, framing=framing, data=data)
