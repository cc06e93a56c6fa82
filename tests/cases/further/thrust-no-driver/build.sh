#!/bin/sh
set -e
nvcc -arch=sm_80 vec.cu -o vec
