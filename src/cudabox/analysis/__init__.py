"""What logs say about a failure."""
