"""Remedies for a failure, the edits that carry them out, and tries of those edits."""
