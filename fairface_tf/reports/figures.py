"""Figures from plain arrays and tables. None uses pyplot, so none needs a display or closing."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter

from fairface_tf.errors import InputError
from fairface_tf.reports.style import (
    BLUE,
    INK,
    LINE_COLOURS,
    MUTED,
    ORANGE,
    PALE,
    short,
    short_names,
    styled,
)

WIDTH = 5.6  # Inches. Two fit side by side on a desktop, and one is still legible on a phone.
MAX_ANNOTATED_SIDE = 14


@styled()
def group_bars(rows: pd.DataFrame, overall: float, label: str) -> Figure:
    """Bars from the columns name, value, low, high and colour, with a line for all faces."""
    figure, axes = _canvas(0.9 + 0.27 * len(rows))
    places = np.arange(len(rows))
    axes.barh(places, rows["value"].fillna(0), height=0.68, color=list(rows["colour"]), alpha=0.7)
    axes.hlines(places, rows["low"], rows["high"], color=INK, linewidth=1.3)
    axes.axvline(overall, color=MUTED, linewidth=1, linestyle="--")
    for place, value in enumerate(rows["value"]):
        text = "n/a" if np.isnan(value) else f"{100 * value:.1f}"
        axes.text(1.02, place, text, va="center", transform=axes.get_yaxis_transform())
    _name_rows(axes, list(rows["name"]))
    axes.set_xlim(0, min(1, 1.05 * np.nanmax([*rows["high"], 0.01])))
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    return figure


def against_the_rest(rows: pd.DataFrame, label: str) -> Figure:
    """From the columns name, value, low and high, and the last three again with `rest_`."""
    these, others = ([rows[f"{p}{key}"] for key in ("value", "low", "high")] for p in ("", "rest_"))
    return _two_bars(
        rows["name"], {"of these": (ORANGE, *these), "of others": (PALE, *others)}, label
    )


def before_and_after(rows: pd.DataFrame, label: str) -> Figure:
    """From the columns name, before and after."""
    bars = {
        key: (colour, *[rows[key]] * 3) for key, colour in (("before", ORANGE), ("after", BLUE))
    }
    return _two_bars(rows["name"], bars, label)


@styled()
def _two_bars(names: pd.Series, bars: Mapping[str, tuple], label: str) -> Figure:
    """`bars` holds, by caption, a colour and then each name's value, low and high."""
    figure, axes = _canvas(0.9 + 0.85 * len(names), 8.5)
    places, highest = np.arange(len(names)), max(each[3].max() for each in bars.values())
    for shift, (name, (colour, values, low, high)) in zip((0, 0.27), bars.items(), strict=True):
        axes.barh(places + shift, values, height=0.24, color=colour, alpha=0.8)
        axes.hlines(places + shift, low, high, color=INK, linewidth=1.3)
        for place, value, end in zip(places + shift, values, high, strict=True):
            axes.annotate(
                f"{value:.0%} {name}", (end, place), (5, 0), textcoords="offset points"
            ).set(va="center", fontsize=9)
    for place, name in enumerate(names):
        axes.text(0, place - 0.2, short(name, 110), va="bottom", in_layout=False)
    axes.set(xlim=(0, 1.22 * highest), ylim=(len(names) - 0.45, -0.5), yticks=[])
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(1, axes.get_xlim()[1])])
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


@styled()
def interval_dots(rows: pd.DataFrame, label: str, line: float | None = None) -> Figure:
    """Dots from the columns name, value, low, high, colour and, if present, each (a list)."""
    figure, axes = _canvas(1.0 + 0.32 * len(rows))
    places = np.arange(len(rows))
    for place, each in enumerate(rows.get("each", [])):
        axes.scatter(each, [place] * len(each), color=PALE, s=16)
    axes.hlines(places, rows["low"], rows["high"], color=list(rows["colour"]), linewidth=1.6)
    axes.scatter(rows["value"], places, color=list(rows["colour"]), zorder=3)
    if line is not None:
        axes.axvline(line, color=MUTED, linewidth=1, linestyle="--")
    _name_rows(axes, list(rows["name"]))
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="x")
    return figure


@styled()
def roc_curves(curves: pd.DataFrame) -> Figure:
    figure, axes = _canvas(4.4)
    lines = [
        axes.plot([0, *curves.index], [0, *curves[name]], **_line_style(i))[0]
        for i, name in enumerate(curves)
    ]
    axes.plot([0, 1], [0, 1], color=PALE, linewidth=1, linestyle=":")
    axes.legend(lines, short_names(curves), loc="lower right")
    axes.set(xlabel="False-positive rate", ylabel="True-positive rate")
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    return figure


@styled()
def confusion_matrix(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    """Counts, shaded by their share of the true class. A last column counts those not answered."""
    answers = [*classes, "(no answer)"] if counts[:, -1].any() else list(classes)
    counts = counts[:, : len(answers)]
    totals = counts.sum(axis=1, keepdims=True)
    shares = pd.DataFrame(counts / np.where(totals, totals, np.nan), classes, answers)
    shares = shares.rename_axis(index="Label", columns="Prediction")
    return heat_map(shares, pd.DataFrame(counts).map("{:,}".format), limits=(0, 1))


@styled()
def heat_map(
    values: pd.DataFrame, texts: pd.DataFrame, limits: tuple[float, float] | None = None
) -> Figure:
    """Darker is higher, and NaN is blank. The names of the table's axes label the figure's."""
    rows, columns = values.shape
    names = short_names(values.columns, 18)
    slanted = columns * max(map(len, names)) > 42
    height = 0.9 + 0.7 * slanted + min(max(0.42 * rows, 1.6), 8)
    figure, axes = _canvas(height, max(WIDTH, min(1.6 + 0.5 * columns, 10)))
    grid = values.to_numpy(dtype=float)
    # The margin keeps a difference of a point or two from spanning the whole scale.
    low, high = limits or (np.nanmin(grid) - 0.05, np.nanmax(grid) + 0.05)
    axes.pcolormesh(grid, cmap="Blues", vmin=low, vmax=high, edgecolors="white", linewidth=1)
    if max(rows, columns) <= MAX_ANNOTATED_SIDE:
        for (row, column), text in np.ndenumerate(texts.fillna("").to_numpy()):
            colour = "white" if grid[row, column] > low + 0.62 * (high - low) else INK
            label = axes.text(column + 0.5, row + 0.5, text, color=colour, fontsize=9)
            label.set(ha="center", va="center", in_layout=False)
    step = 1 + max(rows, columns) // 40
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(columns)[::step] + 0.5, names[::step], **slant)  # type: ignore[arg-type]
    axes.set_yticks(np.arange(rows)[::step] + 0.5, short_names(values.index[::step], 18))
    axes.set(xlabel=short(values.columns.name or ""), ylabel=short(values.index.name or ""))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return figure


@styled()
def recall_against_size(rows: pd.DataFrame, label: str) -> Figure:
    """Points from the columns name, size, value, low and high."""
    figure, axes = _canvas(3.8)
    axes.vlines(rows["size"], rows["low"], rows["high"], color=PALE, linewidth=2)
    axes.scatter(rows["size"], rows["value"], color=BLUE, zorder=3)
    if len(rows) <= MAX_ANNOTATED_SIDE:
        ordered = rows.sort_values("value" if len(rows) > 2 else "size")
        for i, point in enumerate(zip(ordered["size"], ordered["value"], strict=True)):
            # Neighbours in recall take turns left and right, so that their names seldom collide.
            offset, side = ((6, -3), "left") if i % 2 else ((-6, -3), "right")
            name = short(ordered["name"].iloc[i], 14)
            axes.annotate(name, point, offset, textcoords="offset points", ha=side, fontsize=9)
    if rows["size"].max() > 10 * rows["size"].min():
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.margins(x=0.25)
    else:
        axes.set_xlim(0, 1.3 * rows["size"].max())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel=label, ylabel="Recall", ylim=(-0.03, 1.03))
    axes.grid(axis="y")
    return figure


@styled()
def training_curves(history: Mapping[str, Sequence[float]]) -> Figure:
    """The loss, and up to three accuracies, from a Keras history."""
    trained = [key for key in history if not key.startswith("val_")]
    keys = [key for key in trained if key == "loss"] + [k for k in trained if "accuracy" in k][:3]
    keys = keys or trained[:2] or list(history)[:2]
    rows, columns = -(-len(keys) // 2), min(len(keys), 2)
    figure = Figure((WIDTH, 0.3 + 2.4 * rows), layout="tight")
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(rows, columns, place)
        for name, colour, curve in [("training", BLUE, key), ("validation", ORANGE, f"val_{key}")]:
            if curve in history:
                epochs = np.arange(1, len(history[curve]) + 1)
                axes.plot(epochs, np.asarray(history[curve], float), ".-", color=colour, label=name)
        axes.set(title=short(key.replace("_", " ")), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.grid(axis="y")
    figure.axes[0].legend()
    return figure


@styled()
def face_gallery(images: np.ndarray, captions: Sequence[str]) -> Figure:
    """A grid of uint8 faces, shaped (n, height, width, 1 or 3), each with a caption."""
    if len(images) != len(captions):
        raise InputError(f"There are {len(images)} faces but {len(captions)} captions.")
    columns = 6
    rows = max(1, -(-len(images) // columns))
    figure = Figure((1.25 * columns, 1.55 * rows))
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.25 / rows, wspace=0.08, hspace=0.4)
    for place, (image, caption) in enumerate(zip(images, captions, strict=True), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.set_title("\n".join(short(line, 22) for line in caption.splitlines()), fontsize=7)
        axes.set_axis_off()
    return figure


def _canvas(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="tight")
    return figure, figure.add_subplot()


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), short_names(names), color=INK)
    axes.set_ylim(len(names) - 0.4, -0.6)


def _line_style(index: int) -> dict:
    turn, colour = divmod(index, len(LINE_COLOURS))
    return {
        "color": LINE_COLOURS[colour],
        "linestyle": ["-", "--", ":"][turn % 3],
        "linewidth": 1.4,
    }
