"""All that uses the network (downloads, indexes, registries, git), and a recipe's sources."""
