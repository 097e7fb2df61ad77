"""A run's test faces: their predictions, and what else can be found out about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.errors import InputError
from fairface_tf.recipes import make_recipe
from fairface_tf.runtime.progress import log
from fairface_tf.serving.answers import Answer, probability_columns
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import column_key, read_table
from fairface_tf.workflows.diversity_run import (
    diversity_key,
    estimated_names,
    find_diversity,
    load_diversity,
)
from fairface_tf.workflows.records import ClassifierRecord
from fairface_tf.workflows.run_folder import PREDICTIONS, UNREPAIRED, RunFolder
from fairface_tf.workflows.searching import Photos
from fairface_tf.workflows.sources import open_faces


@dataclass
class ScoredFaces:
    """The source is opened only for what the run does not hold."""

    run: RunFolder
    record: ClassifierRecord

    @cached_property
    def table(self) -> pd.DataFrame:
        return read_table(self.run.results / PREDICTIONS, ["file", "row"])

    def scores(self, answer: Answer) -> np.ndarray:
        """(faces, classes)."""
        answers = self.record.answers
        columns = probability_columns(answers)[answers.index(answer)]
        return np.stack([to_numbers(self.column(name)) for name in columns], axis=1)

    def column(self, name: str) -> pd.Series:
        if column_key(name) not in self.table:
            raise InputError(f"{self.run.path / PREDICTIONS} has no column '{name}'.")
        return self.table[column_key(name)]

    @cached_property
    def faces(self) -> Faces:
        recipe = make_recipe(self.run.recipe.model_dump(), {"data.unlabelled": None})
        faces, known = open_faces(recipe), self.record.data.images_key
        if known not in (None, faces.store.key):
            raise self._changed()
        return faces

    @cached_property
    def rows(self) -> np.ndarray:
        """The row in `faces` of each prediction."""
        files, rows = self.faces.rows["file"], self.table["row"].astype(int).to_numpy()
        if files.reindex(rows).tolist() == self.table["file"].tolist():
            return rows
        # The release that trained may have passed over photos that this one reads.
        if not files.is_unique or not self.table["file"].isin(files).all():
            raise self._changed()
        return pd.Index(files).get_indexer(self.table["file"])

    def units(self) -> Any:
        """One value for a person's faces and for copies of a photo."""
        if self.record.units is not None and len(self.record.units) == len(self.table):
            return np.array(self.record.units)
        try:
            return self.faces.units[self.rows]
        except InputError as error:
            log.info("Copies among the test faces are not allowed for: %s", error)
            return self.table["identity"]

    def repair(self, answer: Answer) -> dict[str, Any]:
        """The arguments with which a FairnessReport proves this label's repair, if it had one."""
        fits = [fit.labels.get(answer.name, fit) for fit in self.record.fits.values()]
        name = answer.column(UNREPAIRED)
        if column_key(name) not in self.table:
            return {}
        found = [each for fit in fits if fit.debiasing for each in fit.debiasing.shortcuts]
        # The last fit's counts stand, since it had every fold.
        advice = {each.trait: each.to_collect() for each in found}
        return {"unrepaired": self.column(name), "collect": list(filter(None, advice.values()))}

    def photos(self) -> Photos:
        names, problems = self.table["file"].to_numpy(), np.full(len(self.table), "")
        return Photos(self.faces.store, self.rows, names, problems)

    @cached_property
    def estimated_names(self) -> dict[str, str]:
        diversity = find_diversity(self.run.recipe, self.run.path)
        named = diversity and self.run.recipe.report.name_estimates
        return estimated_names(diversity) if diversity and named else {}

    def estimated_groups(self) -> dict[str, np.ndarray]:
        """Estimates are never stored, so they are made again from the faces."""
        diversity = find_diversity(self.run.recipe, self.run.path)
        if not diversity:
            return {}
        if diversity_key(diversity) != self.record.diversity_key:
            raise InputError(f"{diversity.path} has changed. Repeat the run's command.")
        estimates = load_diversity(diversity).estimated_groups(self.faces.store)
        estimates = estimates.replace(self.estimated_names)
        return {name: values.to_numpy()[self.rows] for name, values in estimates.items()}

    def _changed(self) -> InputError:
        return InputError(
            f"{self.run.recipe.data.source} has changed since training. Repeat the run's command, "
            f"or evaluate {self.run.path / PREDICTIONS} as a CSV."
        )
