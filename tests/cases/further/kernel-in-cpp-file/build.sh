#!/bin/sh
set -e
nvcc -arch=sm_80 -c saxpy.cpp
