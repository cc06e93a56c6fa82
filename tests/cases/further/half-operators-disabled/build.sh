#!/bin/sh
set -e
nvcc -arch=sm_80 -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF_CONVERSIONS__ -c bias.cu
