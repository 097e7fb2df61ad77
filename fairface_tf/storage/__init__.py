"""Atomic writes, who owns an output folder, and the cache."""
