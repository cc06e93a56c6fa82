"""Run one command in one sandbox."""
