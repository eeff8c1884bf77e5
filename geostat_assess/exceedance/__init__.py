"""Exceedance probabilities, areas and regions."""
