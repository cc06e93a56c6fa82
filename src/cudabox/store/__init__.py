"""Downloads, sources and the content-addressed store."""
