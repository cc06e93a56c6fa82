#!/bin/sh
set -e
export TMPDIR=/scratch/job-4182
nvcc -arch=sm_80 -c neg.cu
