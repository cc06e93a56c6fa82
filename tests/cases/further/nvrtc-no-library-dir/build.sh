#!/bin/sh
set -e
g++ -I"$CUDA_HOME/include" version.cpp -lnvrtc -o version
