"""Models to compare with kriging, as scikit-learn estimators."""
