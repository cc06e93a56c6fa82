"""`cudabox bisect` and `cudabox fix`, which both search by rerunning a cell with changes."""
