#!/bin/sh
set -e
nvcc -arch=sm_90 -dc weight.cu
nvcc -arch=sm_80 -dc main.cu
nvcc -arch=sm_80 main.o weight.o -o app
