"""Everything that uses the network (downloads, indexes, registries, git), and recipes' sources."""
