#!/bin/sh
set -e
nvcc -arch=sm_80 -dc nest.cu
nvcc -arch=sm_80 -dlink nest.o -o dlink.o
g++ nest.o dlink.o -L"$CUDA_HOME/lib64" -lcudart -o nest
