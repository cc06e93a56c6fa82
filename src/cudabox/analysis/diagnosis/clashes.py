"""Finds incompatible versions in a log (CUDA, compiler, GPU, driver), to explain a vague error."""

from collections.abc import Iterator

from cudabox.knowledge.gpus import architectures, driver_of, msvc_versions, newest_gcc
from cudabox.logs.scene import LogFacts
from cudabox.model.versions import version_order


def clashing_versions(facts: LogFacts) -> Iterator[str]:
    """Yield a sentence for each incompatibility, with its remedy."""
    cuda, torch = facts.cuda, facts.framework_cuda
    if facts.shows_a_build:
        oldest, newest = msvc_versions().get(cuda, (0, 0))
        if newest and facts.msvc and not oldest <= int(facts.msvc) <= newest:
            yield f"CUDA {cuda} does not support MSVC 14.{facts.msvc[2:]}, so change one of them"
        limit = newest_gcc(cuda) if facts.platform != "windows" else None
        if limit and int(facts.gcc or 0) > limit:
            yield f"CUDA {cuda} is too old for gcc {facts.gcc}, so use gcc {limit} or a newer CUDA"
        if cuda and torch and version_order(cuda)[0] != version_order(torch)[0]:
            yield f"nvcc is of CUDA {cuda} and PyTorch of {torch}, so set CUDA_HOME to CUDA {torch}"
    elif running := torch or cuda:  # A prebuilt framework runs on the CUDA that it ships with.
        gpu = architectures().get(int(facts.gpu_arch or 0))
        if gpu and gpu.first and version_order(running) < version_order(gpu.first):
            yield f"CUDA {running} is too old for the {facts.gpu}, which needs {gpu.first}"
        needed, is_known = driver_of(f"{version_order(running)[0]}.0")
        if is_known and facts.driver and version_order(facts.driver)[0] < needed:
            yield f"CUDA {running} needs driver {needed}, so update it from {facts.driver}"
