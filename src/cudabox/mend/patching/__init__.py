"""Edits to a project's own sources and build files, from which `fix` makes a patch."""
