"""Repair a failed build, for `init`, `fix` and `repro`: propose edits, and try them."""
