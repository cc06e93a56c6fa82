#!/bin/sh
set -e
nvcc -c edges.cu
