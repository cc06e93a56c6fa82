#!/bin/sh
set -e
nvcc -c timer.cu
