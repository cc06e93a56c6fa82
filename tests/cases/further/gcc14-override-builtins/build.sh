#!/bin/sh
set -e
nvcc -allow-unsupported-compiler -std=c++17 -c names.cu
