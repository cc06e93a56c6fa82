#!/bin/sh
set -e
nvcc -arch=sm_86 -c histogram.cu
