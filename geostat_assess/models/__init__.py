"""Models to set beside kriging, as scikit-learn estimators."""
