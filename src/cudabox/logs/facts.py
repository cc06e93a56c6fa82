"""Facts about the machine that a log or bug report comes from, such as its CUDA version.

The statements on a topic often conflict. Each is ranked by its source, and the best one wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

# Each topic's key, and its title in reports.
TOPICS = {
    "cuda": "CUDA",
    "cuda-release": "CUDA release",
    "nvcc": "nvcc",
    "gcc": "gcc",
    "clang": "clang",
    "msvc": "MSVC",
    "os": "OS",
    "machine": "processor",
    "glibc": "glibc",
    "cmake": "CMake",
    "python": "Python",
    "torch": "PyTorch",
    "driver": "driver",
    "gpu": "GPU",
    "commit": "commit",
    "driver-cuda": "the driver's CUDA",
    "torch-cuda": "PyTorch's CUDA",
    "runtime-cuda": "CUDA runtime",
    "cudnn": "cuDNN",
}

# Versions that people mistake for that of nvcc, and what each really is.
LOOKALIKES = {
    "driver-cuda": "the newest CUDA that the driver can run",
    "torch-cuda": "what PyTorch was built with",
    "runtime-cuda": "runtime libraries with no nvcc",
    "cudnn": "a library with versions of its own",
}


class Trust(IntEnum):
    ELSEWHERE = 0  # about another person's machine, or a setup in which the build works
    HINTED = 1  # inferred, such as from a folder's name
    PROSE = 2  # written in running text
    STATED = 3  # written in a field of an issue template
    RETOLD = 4  # a tool's output, in the reporter's words
    ASKED = 5  # printed by a tool that was run apart from the build, such as `nvcc --version`
    FOUND = 6  # detected by the build system
    RAN = 7  # printed by, or about, a tool that ran in the build


@dataclass(frozen=True)
class Fact:
    topic: str
    value: str
    line: int
    origin: str  # the kind of text that states it, such as "CMake's output"
    trust: Trust

    def agrees_with(self, other: "Fact") -> bool:
        """Tell whether both can be true: 12 agrees with 12.2.0, and Linux with Ubuntu 22.04."""
        shorter, longer = sorted((self.value.lower(), other.value.lower()), key=len)
        is_just_linux = self.topic == "os" and "linux" in (shorter, longer)
        if is_just_linux and not {shorter.split()[0], longer.split()[0]} & {"windows", "macos"}:
            return True
        return longer == shorter or longer.startswith((f"{shorter}.", f"{shorter} "))


@dataclass(frozen=True)
class Belief:
    """The most credible statement on a topic, and those that contradict it."""

    fact: Fact
    rivals: tuple[Fact, ...]  # the best statement of each other value


def beliefs(facts: Sequence[Fact]) -> dict[str, Belief]:
    found = {topic: _weigh([each for each in facts if each.topic == topic]) for topic in TOPICS}
    return {topic: belief for topic, belief in found.items() if belief}


def _weigh(facts: Sequence[Fact]) -> Belief | None:
    """Choose among one topic's facts: the most trusted, then the most repeated, then the first."""

    def weight(fact: Fact) -> tuple[Trust, int, int]:
        # A tool's answer gains nothing by repetition: later ones mostly come from tried remedies.
        if fact.trust >= Trust.RETOLD:
            return fact.trust, 0, -fact.line
        agreeing_lines = {each.line for each in facts if each.agrees_with(fact)}
        return fact.trust, len(agreeing_lines), -fact.line

    distinct: list[Fact] = []
    for fact in sorted(facts, key=weight, reverse=True):
        at = next((n for n, each in enumerate(distinct) if each.agrees_with(fact)), None)
        if at is None:
            distinct.append(fact)
        elif _is_more_precise(fact, distinct[at]):
            distinct[at] = replace(fact, trust=distinct[at].trust)
    if not distinct or distinct[0].trust == Trust.ELSEWHERE:
        return None
    return Belief(distinct[0], tuple(distinct[1:]))


def _is_more_precise(fact: Fact, known: Fact) -> bool:
    """Tell whether `fact` says the same in more detail, as 12.2 does for 12 or Ubuntu for Linux."""
    if fact.value == "Linux" or fact.trust == Trust.ELSEWHERE:
        return False
    return known.value == "Linux" or len(fact.value) > len(known.value)
