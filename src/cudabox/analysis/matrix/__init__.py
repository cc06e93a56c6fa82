"""Analyses the cells of a run together, or compares two runs."""
