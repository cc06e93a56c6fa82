#!/bin/sh
set -e
nvcc -std=c++20 -c sum.cu
