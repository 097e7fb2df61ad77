"""Train face-attribute models, measure their errors by group, and export them."""

__version__ = "0.1.0"
