"""The frozen values and the versioned record that the other packages speak in."""
