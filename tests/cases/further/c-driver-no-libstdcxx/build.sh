#!/bin/sh
set -e
nvcc -arch=sm_80 -c kernel.cu
gcc main.c kernel.o -L"$CUDA_HOME/lib64" -lcudart -o app
