"""Before any training: which traits the label is tied to, and which kinds of face are scarce."""

import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.fairness.blind_spots import Searcher, rates_of
from fairface_tf.fairness.groupings import Grouper, by_column
from fairface_tf.fairness.intervals import ALPHA, ENOUGH_EVIDENCE
from fairface_tf.fairness.scan import LEAST_PEOPLE
from fairface_tf.traits.looking import TraitOptions, look_at
from fairface_tf.traits.vocabulary import vocabulary

_SCARCE_SHARE = 0.02


def trait_tables(
    faces: Faces, estimates: pd.DataFrame, options: TraitOptions
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables `tied_to` and `scarce`, and notes on the search."""
    rows = faces.usable
    label, people = faces.each_label[0].take(rows), faces.units[rows]
    # A sample by class would bias how common each class seems.
    table = look_at(faces.store, rows, options, np.zeros(len(rows), int)).table_for(label)
    groups, labels = faces.groups.join(estimates).iloc[rows], by_column("label", label.names())
    grouper = Grouper(
        groups, len(rows), list(estimates), people, labels=labels, hidden=table.private_halves()
    )
    searcher = Searcher.of(table, grouper, people)
    members = {name: label.codes == code for code, name in enumerate(label.classes)}
    notes = table.all_notes()
    if not options.model:
        notes.append("For age, gender, glasses and what is scarce, set traits.model=siglip.")
    return {"tied_to": _ties(searcher, members), "scarce": _scarce(searcher, members)}, notes


def _ties(searcher: Searcher, members: dict[str, np.ndarray]) -> pd.DataFrame:
    """The search for blind spots, with being of a class in place of being wrong."""
    scans = searcher.scans([(searcher.table.seen, each) for each in members.values()], ALPHA)
    rows = []
    for lead in searcher.leads(scans):
        found, name = rates_of(lead), list(members)[scans.index(lead.scan)]
        rates = found["error_rate"], *found["interval"], found["rest_error_rate"]
        rows.append((name, found["trait"], found["whom"], found["n"], *rates))
    columns = ["label", "trait", "whom", "faces", "share", "low", "high", "share elsewhere"]
    return pd.DataFrame(rows, columns=columns)


def _scarce(searcher: Searcher, members: dict[str, np.ndarray]) -> pd.DataFrame:
    def people(faces: np.ndarray) -> int:
        return int(searcher.headcount.of((faces & searcher.table.seen).astype(int), 2)[1])

    expected = {term.name for term in vocabulary() if term.expected}
    kinds = [
        (words, faces)
        for trait in searcher.table.traits
        if trait.source == "described" and trait.name in expected
        for words, faces in ((trait.high, trait.scores > 0), (trait.low, trait.scores <= 0))
        if words
    ]
    rows = []
    for name, own in members.items():
        total = people(own)
        for words, faces in kinds:
            if (count := people(own & faces)) < max(ENOUGH_EVIDENCE, _SCARCE_SHARE * total):
                shown = str(count) if count >= LEAST_PEOPLE else f"under {LEAST_PEOPLE}"
                rows.append((name, words, shown, total))
    return pd.DataFrame(rows, columns=["label", "whom", "people", "of"])
