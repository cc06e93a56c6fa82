#!/bin/sh
set -e
nvcc -arch=sm_90 -c quant.cu
