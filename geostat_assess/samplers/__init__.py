"""Unconditional Gaussian fields, on a lattice and at scattered points."""
