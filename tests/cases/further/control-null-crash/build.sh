#!/bin/sh
set -e
nvcc -arch=sm_80 stage.cu -o stage
