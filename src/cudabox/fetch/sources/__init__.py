"""Read a recipe's sources (folders, git commits and downloads) into the store."""
