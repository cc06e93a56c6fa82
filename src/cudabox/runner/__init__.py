"""The plan, its scheduling and the step cache."""
