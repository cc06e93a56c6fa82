cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 35 60)
project(stencil LANGUAGES CUDA)
add_library(stencil stencil.cu)
