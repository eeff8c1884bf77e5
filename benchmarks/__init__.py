"""Comparisons with other software and with known truths. docs/figures.md has the results."""
