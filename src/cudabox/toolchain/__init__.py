"""Base systems, toolkits and compilers, and where each comes from."""
