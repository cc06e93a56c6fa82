#!/bin/sh
set -e
g++ -std=c++17 -I"$CUDA_HOME/include" -c tile.cpp
