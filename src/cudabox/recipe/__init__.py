"""From YAML to a Recipe, and from its matrix to cells."""
