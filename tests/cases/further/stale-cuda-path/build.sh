#!/bin/sh
set -e
export CUDA_PATH=/usr/local/cuda-11.7
make
