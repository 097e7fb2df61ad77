"""Figures from the DB-VAE paper: latent histograms, and recall against class size with its line."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairface_tf.reports.figures import WIDTH
from fairface_tf.reports.style import BLUE, ORANGE, short, styled


@styled()
def latent_histograms(histograms: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """Each histogram is its counts and its bin edges."""
    rows = -(-len(histograms) // 4)
    figure = Figure((7.5, 1.5 * rows), layout="tight")
    for place, (name, (counts, edges)) in enumerate(histograms.items(), 1):
        axes = figure.add_subplot(rows, 4, place, title=short(name), yticks=[])
        axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.7)
    return figure


@styled()
def recall_regression(
    sizes: pd.Series, recall: pd.Series, slope: float, intercept: float
) -> Figure:
    figure = Figure((WIDTH, 3.6), layout="tight")
    axes = figure.add_subplot(xlabel="Faces in the class", ylabel="Recall", ylim=(-0.03, 1.03))
    axes.scatter(sizes, recall, color=BLUE, zorder=3)
    for name, size in sizes.items():
        axes.annotate(short(name), (size, recall[name]), (4, 4), textcoords="offset points", size=8)
    ends = np.array([0, 1.15 * sizes.max()])
    label = f"y = {slope:.2e} x {intercept:+.2f}"
    axes.plot(ends, slope * ends + intercept, color=ORANGE, label=label)
    axes.legend(loc="lower right")
    return figure
