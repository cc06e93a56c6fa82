#!/bin/sh
set -e
g++ -I"$CUDA_HOME/include" -c query.cpp
