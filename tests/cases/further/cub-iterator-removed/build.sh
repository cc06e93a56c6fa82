#!/bin/sh
set -e
nvcc -c norm.cu
