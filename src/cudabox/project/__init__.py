"""Static analysis of a project's build files and sources, from which `init` drafts a recipe."""
