"""`traits`: offsets on the logits, from the traits that the label is tied to. See `repair.py`."""

from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import Method


class Traits(Method):
    repairs = True

    def is_candidate(self, faces: Evidence) -> bool:
        return False  # `auto` asks it first, and compares the others only if it finds no shortcut.
