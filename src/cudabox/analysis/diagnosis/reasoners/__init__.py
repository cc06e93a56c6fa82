"""Functions that turn a rule's match into a diagnosis, using knowledge of CUDA or the toolchain."""
