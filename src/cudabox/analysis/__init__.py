"""What a failure, a binary or a matrix of results means."""
