#!/bin/sh
set -e
nvcc -c upload.cu
