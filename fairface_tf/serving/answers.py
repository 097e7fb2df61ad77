"""The names under which a model's labels appear in signatures and tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairface_tf.tabular.tables import column_key


@dataclass(frozen=True)
class Answer:
    """One label of a trained model."""

    name: str
    classes: list[str]
    output: str = ""  # its key among the model's outputs; "" where it is the only label

    def tensor(self, stem: str) -> str:
        """`probabilities` or `prediction`, as a signature names this label's."""
        return f"{stem}_{self.output}" if self.output else stem

    def column(self, stem: str) -> str:
        """`label` or `prediction`, as a table names this label's."""
        return f"{stem}_{self.name}" if self.output else stem


def probability_columns(answers: Sequence[Answer]) -> list[list[str]]:
    """For each label, `p_<class>`; or `p_<label>_<class>` if it shares a class with another."""
    uses = Counter(key for each in answers for key in set(map(column_key, each.classes)))
    columns = []
    for each in answers:
        shared = any(uses[column_key(name)] > 1 for name in each.classes)
        prefix = f"p_{each.name}_" if shared else "p_"
        columns.append([prefix + name for name in each.classes])
    return columns


def answer_columns(
    answers: Sequence[Answer], probabilities: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """A table's columns from each label's probabilities, (faces, classes)."""
    table = {}
    for each, columns, shares in zip(
        answers, probability_columns(answers), probabilities, strict=True
    ):
        table[each.column("prediction")] = np.array(each.classes, object)[shares.argmax(axis=1)]
        table |= dict(zip(columns, shares.T, strict=True))
    return table
