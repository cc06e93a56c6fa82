"""The command line. Each module parses a command's options, calls its work and prints."""
