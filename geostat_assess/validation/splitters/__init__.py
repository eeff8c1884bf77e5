"""Spatial cross-validation for scikit-learn."""
