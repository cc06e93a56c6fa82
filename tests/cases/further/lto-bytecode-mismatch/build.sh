#!/bin/sh
set -e
g++ -O2 -flto -c mesh.cpp
PATH="$CUDA_HOME/bin:/usr/bin:/bin" nvcc -ccbin /usr/bin/x86_64-linux-gnu-g++-12 main.cu mesh.o -o app
