#!/bin/sh
set -e
nvcc -arch=sm_80 -c wave.cu
export LIBRARY_PATH="$OTHER_CUDA_HOME/lib64"
g++ wave.o -lcudart -o wave
