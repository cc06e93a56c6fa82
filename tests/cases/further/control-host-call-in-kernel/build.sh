#!/bin/sh
set -e
nvcc -arch=sm_80 -c act.cu
