"""Kriging estimators, their transforms and the automatic fit."""
