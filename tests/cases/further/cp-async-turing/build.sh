#!/bin/sh
set -e
nvcc -arch=sm_75 -c stage.cu
