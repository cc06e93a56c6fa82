#!/bin/sh
set -e
nvcc -arch=sm_80 a.cu b.cu -o app
