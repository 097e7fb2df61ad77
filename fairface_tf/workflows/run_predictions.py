"""The rows of a run's predictions.csv."""

from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.serving.answers import answer_columns
from fairface_tf.workflows.naming import answers_of
from fairface_tf.workflows.run_folder import UNREPAIRED


def prediction_rows(faces: Faces, rows: np.ndarray, outputs: Any) -> pd.DataFrame:
    answers, labels = answers_of(faces), faces.each_label
    truths = {a.column("label"): b.names()[rows] for a, b in zip(answers, labels, strict=True)}
    said = answer_columns(answers, [label.part_of(outputs) for label in labels])
    table = pd.DataFrame({"file": faces.rows["file"].iloc[rows], **truths, **said})
    return table.join([faces.groups, faces.rows[["identity"]]]).assign(row=rows)


def unrepaired_columns(faces: Faces, repaired: list[int], outputs: Any) -> dict[str, np.ndarray]:
    """A column of the plain model's predictions for each label that is numbered in `repaired`."""
    answers, columns = answers_of(faces), {}
    for number in repaired:
        said = faces.each_label[number].part_of(outputs).argmax(axis=1)
        columns[answers[number].column(UNREPAIRED)] = np.array(answers[number].classes)[said]
    return columns


def joined_folds(faces: Faces, tables: list[pd.DataFrame], repaired: list[int]) -> pd.DataFrame:
    """A repair is proved for just the labels that are `repaired` in the saved model.

    A fold that found no shortcut was not repaired, so there the two models are one.
    """
    table = pd.concat(tables)
    for number, answer in enumerate(answers_of(faces)):
        name, said = answer.column(UNREPAIRED), table[answer.column("prediction")]
        if number in repaired:
            table[name] = table.get(name, said).fillna(said)
        else:
            table = table.drop(columns=name, errors="ignore")
    return table.sort_values("row")
