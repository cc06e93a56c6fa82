"""For a recipe's `targets`: predict whether the built binaries would run on absent GPUs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cudabox.analysis.binaries.compatibility import outlook
from cudabox.analysis.binaries.device_code import is_binary, read_device_code
from cudabox.knowledge.gpus import architectures
from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import Target
from cudabox.model.record import Artifact, Prediction


def architecture_of(target: Target) -> int:
    """Return a target's architecture as a number, given sm_80, 80, 8.0 or A100."""
    digits = target.gpu.lower().removeprefix("sm_").replace(".", "")
    if digits.isascii() and digits.isdecimal() and 20 <= int(digits) < 1000:
        return int(digits)
    by_name = {name: number for number, each in architectures().items() for name in each.gpus}
    for name, number in by_name.items():
        if name.replace(" ", "") == target.gpu.upper().replace(" ", ""):
            return number
    hint = f"give its architecture, as in sm_80, or {suggest(target.gpu, by_name)}"
    raise UsageError(f"cudabox does not know the GPU `{target.gpu}`", hint=hint, where=target.where)


def predict(artifacts: Sequence[Artifact], targets: Sequence[Target]) -> Iterator[Prediction]:
    for artifact in artifacts:
        path = Path(artifact.path)
        try:
            code = read_device_code(path) if is_binary(path) else None
        except UsageError as error:
            for target in targets:
                yield Prediction(artifact.name, str(target), "unknown", error.message)
            continue
        if code is None or not code.forms:
            continue
        for target in targets:
            expected = outlook(code, architecture_of(target), target.driver)
            yield Prediction(artifact.name, str(target), expected.verdict, expected.reason)
