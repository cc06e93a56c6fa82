#!/bin/sh
set -e
nvcc -arch=sm_80 main.cu -o app
