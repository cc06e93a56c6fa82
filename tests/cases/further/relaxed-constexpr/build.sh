#!/bin/sh
set -e
nvcc -std=c++17 -arch=sm_80 -c limit.cu
