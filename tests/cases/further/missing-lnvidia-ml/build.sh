#!/bin/sh
set -e
gcc -I"$CUDA_HOME/include" count.c -o count
