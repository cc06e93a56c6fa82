#!/bin/sh
set -e
nvcc -c clamp.cu
