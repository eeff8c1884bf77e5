"""Numerical routines on plain arrays: correlation tables, kriging systems and the likelihood."""
