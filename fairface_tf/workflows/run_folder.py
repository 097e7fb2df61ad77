"""A run's folder: its settings, which steps are finished, and how its results are replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fairface_tf.errors import InputError
from fairface_tf.recipes import Recipe, load_recipe
from fairface_tf.recipes.loading import parse_yaml
from fairface_tf.storage.files import read_versioned, write_json
from fairface_tf.storage.ledger import RUN
from fairface_tf.storage.outputs import Output, remove_file, settle
from fairface_tf.workflows.records import FORMAT_VERSION, RunRecord

CONFIG, TRAINING, REJECTED = "config.yaml", "training.json", "rejected.csv"
MODEL, DBVAE_MODEL, PREDICTIONS = "model.keras", "dbvae.keras", "predictions.csv"
METRICS, REPORT, EXPORT, COMPARISON = "metrics.json", "report.html", "export", "comparison.json"
CHECKPOINTS, TRIALS, DIVERSITY = "checkpoints", "trials", "diversity"
UNREPAIRED = "unrepaired"  # the column of predictions.csv that a repair is proved against
PAGE = (REPORT, "figures", "tables")
# By the kind of run: what its training replaces.
RESULTS = {
    "classifier": (TRAINING, MODEL, DBVAE_MODEL, PREDICTIONS, REJECTED, METRICS, *PAGE, EXPORT),
    "diversity": (TRAINING, MODEL, REJECTED, METRICS, *PAGE, "race", "gender", EXPORT),
    "comparison": (COMPARISON, REJECTED, *PAGE),
}
# Lies among the checkpoints of a training that cannot go on with its settings.
DIVERGED = "diverged"
_KEY = "[0-9a-f]" * 32

Record = TypeVar("Record", bound=RunRecord)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    kind: str  # a key of RESULTS
    recipe: Recipe
    results: Path  # `path`, or where new results wait until they are whole

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        settle(path)
        if not (path / CONFIG).is_file():
            raise InputError(f"{path} is not a run: it has no {CONFIG}.")
        config = parse_yaml((path / CONFIG).read_bytes(), str(path / CONFIG))
        if not isinstance(config, dict) or not isinstance(config.get("format_version"), int):
            raise InputError(f"{path} is not a run: its {CONFIG} is some other file.")
        if config["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a later release. Upgrade fairface_tf to open it.")
        return cls(path, config["kind"], load_recipe(path / CONFIG), path)

    @property
    def output(self) -> Output:
        return Output(self.results, RUN)

    @property
    def finished(self) -> bool:
        return (self.results / (COMPARISON if self.kind == "comparison" else TRAINING)).is_file()

    def record(self, kind: type[Record]) -> Record:
        """What the finished training recorded."""
        if not self.finished:
            raise InputError(
                f"{self.path} has not finished training. Repeat its command to resume."
            )
        try:
            return kind.model_validate(read_versioned(self.results / TRAINING, FORMAT_VERSION))
        except ValidationError as error:
            raise InputError(f"{self.path / TRAINING} is damaged.") from error

    def write_record(self, record: RunRecord) -> None:
        write_json(self.results / TRAINING, record.model_dump(mode="json"))

    def metrics(self) -> dict[str, Any]:
        self.record(RunRecord)
        return read_versioned(self.results / METRICS, FORMAT_VERSION)

    def is_trained(self, key: str) -> bool:
        """Whether training finished on the images, labels and weights that `key` stands for."""
        kept = self.finished and (self.results / MODEL).is_file()
        return kept and self.record(RunRecord).key == key

    @contextmanager
    def saving(self) -> Iterator["RunFolder"]:
        """Yields this run with no results. Those written to it replace all earlier ones at once."""
        with self.output.replacing(RESULTS[self.kind]) as staging:
            yield replace(self, results=staging)
        self.drop_checkpoints()

    def checkpoint_files(self) -> list[Path]:
        patterns = (f"{_KEY}/**/*checkpoint.npz", f"{_KEY}/{DIVERGED}")
        return [file for each in patterns for file in (self.path / CHECKPOINTS).glob(each)]

    def drop_checkpoints(self) -> None:
        for file in self.checkpoint_files():
            remove_file(self.path, file.relative_to(self.path))
