"""Diagnoses "no kernel image is available": the program has no code for the GPU that runs it."""

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge.gpus import architectures
from cudabox.knowledge.releases import framework_releases
from cudabox.model.versions import series, version_order

_ARCHITECTURE_FLAGS = "-arch or -gencode, CMAKE_CUDA_ARCHITECTURES, or TORCH_CUDA_ARCH_LIST"


def no_code_for_gpu(clue: Clue) -> Verdict:
    facts = clue.scene.facts
    # `first` and `last` are the CUDA versions that support it; `last` is set once it is dropped.
    arch = architectures().get(int(facts.gpu_arch or 0))
    gpu = f"this {facts.gpu} (sm_{arch.number})" if arch else "this GPU"
    releases = framework_releases(facts.framework, facts.platform)
    fitting = [each for each in releases if arch and each.runs_on(arch.number)]
    versions = f" Versions {fitting[0].version} on have it, up to {fitting[-1]}." if fitting else ""
    cuda = clue.cuda or facts.framework_cuda
    if arch and arch.last and cuda and version_order(series(cuda)) > version_order(arch.last):
        cause = f"CUDA {cuda} has dropped {arch.generation}, so it has no code for {gpu}"
        advice = f"Use a build for CUDA {arch.last} or earlier.{versions}"
        return Verdict("architecture", cause, advice, fix=f"cuda <={arch.last}")
    cuda_hint = f" It takes CUDA {arch.first} or later." if arch and arch.first else ""
    for_builders = (
        f"Rebuild with this GPU's compute capability in {_ARCHITECTURE_FLAGS}.{cuda_hint} "
        "`cudabox inspect` shows the architectures that a binary has."
    )
    if arch and arch.last:
        wanted = f"an older wheel or conda package that still has {arch.generation}"
    elif arch and arch.first:
        tag = f" (cu{arch.first.replace('.', '')} on)" if facts.framework == "pytorch" else ""
        wanted = f"a newer wheel or conda package, built with CUDA {arch.first} or later{tag}"
    else:
        wanted = (
            "a wheel that has its compute capability (`nvidia-smi --query-gpu=compute_cap`): a "
            "newer one for a new GPU (cu128 on for an RTX 50), and an older one for an old GPU"
        )
    variable = "TORCH_CUDA_ARCH_LIST" if facts.framework == "pytorch" else "its architecture list"
    for_installers = f"Install {wanted}.{versions} Or rebuild it, with this GPU in {variable}."
    cause = f"the kernel has neither machine code nor PTX for {gpu}"
    if clue.is_prebuilt:
        package = "PyTorch build" if facts.framework == "pytorch" else "package"
        cause = f"the installed {package}, or an extension of it, was not compiled for {gpu}"
    advice = clue.advise(for_builders, for_installers)
    if clue.is_bare_log and "devicefunction" in clue.line.plain.lower().replace(" ", ""):
        cause += ", or it was built with another CUDA version than the runtime that it is run with"
        advice += " If it has this GPU, rebuild all of it with the one CUDA version that it loads."
    return Verdict("architecture", cause, advice, fix="arch gpu")
