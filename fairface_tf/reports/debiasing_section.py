"""How `debias.method=auto` chose: each candidate's worst cell against its overall accuracy."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fairface_tf.debiasing.choice import Choice
from fairface_tf.reports.cells import rate_cell
from fairface_tf.reports.figures import WIDTH
from fairface_tf.reports.page import Section
from fairface_tf.reports.style import LINE_COLOURS, styled

_CAPTION = "Candidates, out of fold"


def debiasing_section(choice: Choice) -> Section:
    table = pd.DataFrame(choice.candidates).astype({"worst_cell": float})
    shown = table.set_index("method").map(lambda rate: rate_cell(None if pd.isna(rate) else rate))
    shown.columns = ["Balanced over cells", "Worst cell", "Accuracy"]
    text = (
        f"{choice.reason}\n\nEach candidate was a linear probe, scored on training faces that "
        "it had not seen. Those are as skewed as the rest, so their plain accuracy favours none."
    )
    figures = {}
    if table["worst_cell"].notna().all():
        figures["Worst cell against accuracy"] = _trade_off(table, choice.method)
    return Section(
        "Debiasing", text, {_CAPTION: table}, figures, {_CAPTION: shown.reset_index(names="Method")}
    )


@styled()
def _trade_off(table: pd.DataFrame, chosen: str) -> Figure:
    figure = Figure((WIDTH, 3.6), layout="tight")
    axes = figure.add_subplot(xlabel="Accuracy on all faces", ylabel="Recall in the worst cell")
    for row, colour in zip(table.itertuples(), cycle(LINE_COLOURS)):
        marker, note = ("*", " (chosen)") if row.method == chosen else ("o", "")
        label, size = f"{row.method}{note}", 220 if note else 45
        axes.scatter(row.accuracy, row.worst_cell, size, colour, marker=marker, label=label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
        axis.set_major_locator(MaxNLocator(4))
    axes.margins(0.12)
    axes.grid()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
