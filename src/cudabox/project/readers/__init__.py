"""One reader for each language of build files, for `init`, `fix` and `repro` alike."""
