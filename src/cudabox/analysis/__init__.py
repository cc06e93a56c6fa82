"""Interprets results: diagnoses failures, inspects binaries, and finds patterns in a matrix."""
