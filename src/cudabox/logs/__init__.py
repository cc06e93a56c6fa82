"""Parses build and run logs, whether cudabox recorded them or a user pasted them."""
