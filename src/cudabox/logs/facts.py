"""What a report says of the reporter's machine, and which of its statements to believe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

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

# Versions that people take for the compiler's, and what each really is.
LOOKALIKES = {
    "driver-cuda": "the newest CUDA that the driver can run",
    "torch-cuda": "what PyTorch was built with",
    "runtime-cuda": "runtime libraries with no nvcc",
    "cudnn": "a library with versions of its own",
}


class Trust(IntEnum):
    ELSEWHERE = 0  # another person's machine, or the reporter's where or when it works
    HINTED = 1  # such as by a folder's name
    PROSE = 2
    STATED = 3  # in a field of a template
    RETOLD = 4  # a tool's answer in the reporter's words
    ASKED = 5  # a tool's own answer, apart from the build
    FOUND = 6  # by the build
    RAN = 7  # in the build


@dataclass(frozen=True)
class Fact:
    topic: str
    value: str
    line: int
    origin: str  # the kind of text
    trust: Trust

    def agrees_with(self, other: "Fact") -> bool:
        """12 agrees with 12.2.0, and Ubuntu with Ubuntu 22.04."""
        shorter, longer = sorted((self.value.lower(), other.value.lower()), key=len)
        is_vague = self.topic == "os" and "linux" in (shorter, longer)
        if is_vague and not {shorter.split()[0], longer.split()[0]} & {"windows", "macos"}:
            return True
        return longer == shorter or longer.startswith((f"{shorter}.", f"{shorter} "))


@dataclass(frozen=True)
class Belief:
    """A topic's most credible value."""

    fact: Fact
    rivals: tuple[Fact, ...]  # the best statement of each other value


def beliefs(facts: Sequence[Fact]) -> dict[str, Belief]:
    found = {topic: _weigh([each for each in facts if each.topic == topic]) for topic in TOPICS}
    return {topic: belief for topic, belief in found.items() if belief}


def _weigh(facts: Sequence[Fact]) -> Belief | None:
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
        elif _is_sharper(fact, distinct[at]):
            distinct[at] = replace(fact, trust=distinct[at].trust)
    if not distinct or distinct[0].trust == Trust.ELSEWHERE:
        return None
    return Belief(distinct[0], tuple(distinct[1:]))


def _is_sharper(fact: Fact, known: Fact) -> bool:
    """Tell whether `fact` says the same in more detail, as 12.2 does for 12 or Ubuntu for Linux."""
    if fact.value == "Linux" or fact.trust == Trust.ELSEWHERE:
        return False
    return known.value == "Linux" or len(fact.value) > len(known.value)
