"""Reading a log, however it was pasted or recorded."""
