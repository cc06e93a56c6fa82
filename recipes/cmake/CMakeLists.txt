cmake_minimum_required(VERSION 3.20)
project(squares LANGUAGES CXX CUDA)

add_library(squares STATIC square.cu sum.cu)
set_target_properties(squares PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)

add_executable(check_sum check_sum.cpp)
target_link_libraries(check_sum PRIVATE squares)

enable_testing()
add_test(NAME sum COMMAND check_sum)
