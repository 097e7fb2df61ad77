"""The model card that goes beside an export, in Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from fairface_tf.fairness.finding import group_finding
from fairface_tf.fairness.summary import could_miss
from fairface_tf.reports.cautions import cautions
from fairface_tf.reports.estimated_names import with_names
from fairface_tf.reports.fairness_tables import by_name, values_name
from fairface_tf.reports.repair_section import repair_lines


def model_card(
    *,
    title: str,
    manifest: Mapping[str, Any],
    facts: Mapping[str, Any],
    notes: Sequence[str],
    results: Mapping[str, Mapping[str, Any]],
) -> str:
    """`results` holds the contents of a metrics.json under a caption; `facts` fill a table."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fairface_tf.reports"),
        finalize=_plain,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"rate": _rate, "group_name": _group_name, "cautions": cautions}
    templates.globals |= {"could_miss": could_miss, "group_finding": group_finding}
    templates.globals |= {"repair_lines": repair_lines}
    results = {caption: with_names(dict(result)) for caption, result in results.items()}
    return templates.get_template("model_card.md").render(
        title=title, manifest=manifest, facts=facts, notes=notes, results=results
    )


def _plain(value: Any) -> str:
    """Users' names stay text: no markup, link or table cell can come of them."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def _rate(entry: Mapping[str, Any], name: str) -> str:
    if entry[name] is None:
        return "n/a"
    low, high = entry["intervals"][name]
    return f"{100 * entry[name]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _group_name(entry: Mapping[str, Any]) -> str:
    return f"{by_name(list(entry['group']), entry['estimated'])}: {values_name(entry['group'])}"
