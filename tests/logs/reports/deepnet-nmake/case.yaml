source: https://github.com/shaoguangcheng/DeepNet/issues/2
kinds: [compile-flags, project, host-compiler]
cause: A Linux Makefile run on Windows gives nvcc a bare -O, which takes the next option as its level.
advice_mentions: [-o3, -o2, optimization level, optimisation level, cl.exe]
