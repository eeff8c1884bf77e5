"""Validation by distance: folds, the engine, profiles and scores."""
