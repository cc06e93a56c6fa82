#!/bin/sh
# Starts Octave with a loader path of its own, in place of the caller's. A choice of GPU stays.
exec env -i HOME="$HOME" PATH=/usr/bin:/bin LD_LIBRARY_PATH=/usr/lib/octave \
    ${CUDA_VISIBLE_DEVICES+CUDA_VISIBLE_DEVICES="$CUDA_VISIBLE_DEVICES"} octave-cli "$@"
