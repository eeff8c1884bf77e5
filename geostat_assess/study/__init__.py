"""Whole jobs, from the input files to the output folder."""
