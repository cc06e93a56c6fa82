#!/bin/sh
set -e
gcc -I"$CUDA_HOME/include" -I"$CUDA_HOME/extras/CUPTI/include" trace.c -L"$CUDA_HOME/extras/CUPTI/lib64" -lcupti -o trace
