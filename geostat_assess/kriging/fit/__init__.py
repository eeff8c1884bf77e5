"""Estimate the transform and the variogram, and how uncertain they are."""
