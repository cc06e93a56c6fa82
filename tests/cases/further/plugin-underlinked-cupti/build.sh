#!/bin/sh
set -e
gcc -shared -fPIC -I"$CUDA_HOME/include" -I"$CUDA_HOME/extras/CUPTI/include" plugin.c -o libtracer.so
gcc host.c -o host
