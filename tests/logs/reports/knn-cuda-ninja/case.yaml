source: https://github.com/unlimblue/KNN_CUDA/issues/14
kinds: [environment]
cause: The ninja program that PyTorch needs for just-in-time extensions is not installed or not on PATH.
advice_mentions: [install ninja, ninja-build, ninja --version, ninja on]
