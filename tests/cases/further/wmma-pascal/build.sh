#!/bin/sh
set -e
nvcc -gencode arch=compute_61,code=sm_61 -gencode arch=compute_80,code=sm_80 -c gemm.cu
