"""The key to names that figures cannot draw."""

from collections.abc import Iterable

import pandas as pd

from fairface_tf.reports.page import Section
from fairface_tf.reports.style import drawable


def name_key(names: Iterable[str]) -> Section | None:
    """A table of those `names` that figures show as tags, if there are any."""
    printable = [name for name in dict.fromkeys(names) if name.isprintable()]
    rows = [(drawable(name), name) for name in printable if drawable(name) != name]
    if not rows:
        return None
    text = "The figures' fonts lack these names' characters, so a tag stands for each."
    table = pd.DataFrame(rows, columns=["In figures", "Name"])
    return Section("Names in figures", text, {"Names in figures": table})
