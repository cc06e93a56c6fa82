cmake_minimum_required(VERSION 3.18)
project(solver LANGUAGES CXX)
find_package(CUDAToolkit 13.0 REQUIRED)
