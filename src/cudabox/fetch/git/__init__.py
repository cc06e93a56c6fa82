"""Fetch commits and histories with this machine's git."""
