#!/bin/sh
set -e
nvcc -arch=sm_60 -c phases.cu
