#!/bin/sh
set -e
nvcc -c dot.cu
