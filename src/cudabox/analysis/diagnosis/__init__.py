"""Diagnoses a failure from its log: finds the causes, and suggests remedies."""
