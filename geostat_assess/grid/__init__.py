"""Grids: their geometry, the cells that a model can assess, and prediction on them."""
