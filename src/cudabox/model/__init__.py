"""The frozen values that the other packages share, and the versioned record of a run."""
