"""The input and output of a reasoner, a function that explains a log line that a rule matched."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.log import Line, Log
from cudabox.logs.scene import Scene

CUDA_LIKE = re.compile(
    r"(__)?(cu(da|blas|fft|pti|rand|solver|sparse|[A-Z_])|CU|nv[a-z]*[A-Z_]|NV|npp)"
)


@dataclass(frozen=True)
class Clue:
    groups: Mapping[str, str]  # the named groups that the rule's patterns matched
    log: Log
    at: int  # the index of the matched line
    witness: Witness  # looks into the toolchain, if cudabox ran the step itself
    scene: Scene  # facts from the log, such as versions and the failing command

    @property
    def line(self) -> Line:
        return self.log.lines[self.at]

    @property
    def cuda(self) -> str | None:
        return self.scene.facts.cuda or None

    @property
    def file(self) -> str:
        return self.scene.file

    @property
    def is_from_nvcc(self) -> bool:
        return self.scene.tool == "nvcc"

    @property
    def is_bare_log(self) -> bool:
        """Tell whether there is only a log, because cudabox did not run the step itself."""
        return not self.witness.cuda

    @property
    def is_prebuilt(self) -> bool:
        return self.scene.facts.audience == "installer"

    def advise(self, builders: str, installers: str) -> str:
        """Choose the advice for builders or for users of a package; give both if unsure."""
        if not installers or self.scene.facts.shows_a_build:
            return builders
        if self.is_prebuilt:
            return installers
        return f"If you built it: {builders} If it is a prebuilt package: {installers}"

    def was_given(self, flag: str) -> bool:
        """Tell whether the log shows this flag on the failing command."""
        return flag in self.scene.command.split()

    @property
    def source(self) -> str:
        """The code that the compiler quotes under its message."""
        quoted = []
        for line in self.log.following(self.at, 3):
            if re.search(r"(:\d+|\(\d+\)): |^In file|errors? (detected|generated)", line.plain):
                break
            quoted.append(line.plain)
        return "\n".join(quoted)


@dataclass(frozen=True)
class Verdict:
    kind: str
    cause: str
    advice: str = ""
    subject: str = ""  # what is wrong, such as a library; one diagnosis is kept for each subject
    is_weak: bool = False  # better evidence, such as a passing cell, may override it
    fix: str = ""  # remedies for `cudabox fix`, such as `link -lcuda | cuda older`
    is_guess: bool = False  # the log cannot decide, so the advice says how to find out

    def reworded(self, words: Mapping[str, str], omit: str | None) -> "Verdict":
        """Apply the regex replacements in `words`, and drop advice sentences that match `omit`."""
        cause, advice = self.cause, self.advice
        for usual, other in words.items():
            cause, advice = re.sub(usual, other, cause), re.sub(usual, other, advice)
        kept = [e for e in re.split(r"(?<=\.) +", advice) if not (omit and re.search(omit, e))]
        return replace(self, cause=cause, advice=" ".join(kept))
