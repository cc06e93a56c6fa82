"""What all parts of a command share: its settings, lock pins, cancellation and progress."""
