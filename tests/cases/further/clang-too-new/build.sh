#!/bin/sh
set -e
nvcc -ccbin clang++ -c add.cu
