"""The only code that renders."""
