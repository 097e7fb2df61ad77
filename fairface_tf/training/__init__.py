"""Fitting models to faces: cached features, schedules, debiasing and resuming."""
