"""What the photos of a table of predictions add to its report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.readers.own_table import with_box_names
from fairface_tf.data.table import read_boxes
from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.reports.blind_spot_galleries import blind_spot_galleries
from fairface_tf.reports.page import Section
from fairface_tf.tabular.tables import column_key
from fairface_tf.traits.looking import NO_PHOTO, TraitOptions
from fairface_tf.workflows.diversity_run import estimated_names, load_diversity, open_diversity
from fairface_tf.workflows.records import DiversityRecord
from fairface_tf.workflows.run_folder import RunFolder
from fairface_tf.workflows.searching import Photos, searched_reports


@dataclass(frozen=True)
class PhotoSearch:
    """`column` holds each row's photo, as a path from the table's folder."""

    column: str
    traits: TraitOptions
    diversity: Path | None = None
    aligned: bool = False
    galleries: bool = False

    def report(
        self, path: Path, table: pd.DataFrame, label: str, case: dict[str, Any]
    ) -> tuple[FairnessReport, dict[str, Any]]:
        """`case` holds a FairnessReport's arguments. Also gives keywords for `write_report`."""
        diversity = open_diversity(self.diversity) if self.diversity else None
        self.traits.check(list(case["groups"]))
        names = table[column_key(self.column)].to_numpy()
        files = [path.parent / name.replace("\\", "/") for name in names]
        photos = Photos.open(files, names, read_boxes(with_box_names(table)), self.aligned)
        case, numbers = case | {"identities": photos.units(case["identities"])}, {}
        if diversity:
            words = estimated_names(diversity)
            estimates = self._estimates(diversity, photos).replace(words).set_axis(table.index)
            if clash := set(estimates) & set(case["groups"]):
                raise InputError(f"Rename the column '{clash.pop()}': --diversity adds its own.")
            case |= {"groups": case["groups"].join(estimates), "estimated": list(estimates)}
            numbers = {name: number for number, name in words.items()}
        report = searched_reports(photos, self.traits, {label: case})[label]
        evidence = blind_spot_galleries(report, photos.crops) if self.galleries else []
        if (lost := photos.problems != "").any():
            listed = {"line": table.index, "file": photos.names, "reason": photos.problems}
            title = "Photos that cannot be read"
            evidence.append(Section(title, tables={title: pd.DataFrame(listed)[lost]}))
        return report, {"evidence": evidence, "numbers": numbers}

    def _estimates(self, diversity: RunFolder, photos: Photos) -> pd.DataFrame:
        """A row for each face, empty where it has no photo."""
        crop = replace(diversity.record(DiversityRecord).crop, aligned=self.aligned)
        known = np.flatnonzero(photos.rows != NO_PHOTO)
        store = photos.store.reopened(photos.rows[known], crop)
        estimates = load_diversity(diversity).estimated_groups(store).set_axis(known)
        return estimates.reindex(range(len(photos.rows)), fill_value="")
