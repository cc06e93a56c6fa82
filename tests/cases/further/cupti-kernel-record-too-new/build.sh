#!/bin/sh
set -e
g++ -I"$CUDA_HOME/include" -I"$CUDA_HOME/extras/CUPTI/include" -c records.cpp
