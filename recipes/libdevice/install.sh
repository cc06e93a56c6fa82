#!/bin/sh
# Spreads the toolkit over /work/usr as Debian and Ubuntu do over /usr, and adds a stray nvcc.
set -e
cuda=/work/usr/lib/cuda private=/work/usr/lib/nvidia-cuda-toolkit
mkdir -p /work/usr/bin $cuda/bin $private/bin
ln -s "$CUDA_HOME/include" "$CUDA_HOME/lib64" $cuda
ln -s "$CUDA_HOME/nvvm/libdevice" $private
ln -s "$CUDA_HOME"/nvvm/bin/* "$CUDA_HOME"/bin/* $private/bin
ln -s "$CUDA_HOME/bin/nvcc" "$CUDA_HOME/bin/crt" $cuda/bin
cat > $cuda/bin/nvcc.profile <<END
CICC_PATH = $private/bin
NVVMIR_LIBRARY_DIR = $private/libdevice
PATH += $private/bin:
INCLUDES += "-I$cuda/include" \$(_SPACE_)
LIBRARIES =+ \$(_SPACE_) "-L$cuda/lib64"
END

# nvcc looks for its profile beside the link, and not beside the file that the link leads to.
ln -s "$OTHER_CUDA_HOME/bin/nvcc" /work/usr/bin/nvcc
