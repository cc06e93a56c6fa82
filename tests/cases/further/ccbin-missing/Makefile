HOST_COMPILER ?= /usr/bin/g++-8
scale.o: scale.cu
	nvcc -ccbin $(HOST_COMPILER) -c $<
