#!/bin/sh
set -e
gcc -I"$CUDA_HOME/include" smi.c -L"$CUDA_HOME/lib64/stubs" -lnvidia-ml -o smi
