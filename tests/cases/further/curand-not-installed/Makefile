walk.o: walk.cu
	nvcc -O2 -c $< -o $@
