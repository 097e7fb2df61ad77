"""Reports as HTML pages, figures, tables and terminal output."""

from fairface_tf.reports.comparison_page import write_comparison
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.figures import face_gallery
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.terminal import print_comparison, print_report

__all__ = [
    "Section",
    "face_gallery",
    "print_comparison",
    "print_report",
    "write_comparison",
    "write_page",
    "write_report",
]
