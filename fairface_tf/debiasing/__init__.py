"""Weights that stop a model from guessing the label from the group. NumPy only, for any model."""
