#!/bin/sh
set -e
gcc -I"$CUDA_HOME/include" -c partition.c
