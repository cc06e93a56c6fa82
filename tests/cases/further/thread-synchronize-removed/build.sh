#!/bin/sh
set -e
nvcc -c heat.cu
