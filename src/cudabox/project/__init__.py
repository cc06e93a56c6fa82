"""What a project is built with and needs, read from its files. Nothing in it is run."""
