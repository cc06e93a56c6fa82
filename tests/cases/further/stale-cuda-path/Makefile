CUDA_PATH ?= /usr/local/cuda
copy.o: copy.cu
	$(CUDA_PATH)/bin/nvcc -c $<
