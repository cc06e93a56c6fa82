"""`cudabox export`: write a folder with which one cell runs under plain Docker."""
