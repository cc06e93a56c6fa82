#!/bin/sh
set -e
nvcc -c size.cu
