"""Reports as HTML pages, figures, tables and terminal output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairface_tf.reports.comparison_page import write_comparison
    from fairface_tf.reports.fairness_page import write_report

__all__ = ["write_comparison", "write_report"]

# Imported on first use, so that printing a line never waits for Matplotlib.
_HOMES = {"write_comparison": "comparison_page", "write_report": "fairness_page"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
