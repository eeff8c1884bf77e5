"""Monotone maps between data units and the Gaussian scale."""
