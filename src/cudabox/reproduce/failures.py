"""The errors in a report or a log, and whether one of them is the reported one."""

import posixpath
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudabox.analysis.diagnosis.diagnose import matches, not_understood, ranked
from cudabox.analysis.diagnosis.rules import Rule
from cudabox.analysis.diagnosis.signature import identity
from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.faults import essence
from cudabox.logs.first_error import definite_error, first_error, is_echo, quoted
from cudabox.logs.log import Line, Log
from cudabox.model.record import Diagnosis

_SIGNALS = 128  # a shell adds this to a signal's number
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvidia-ml)\.so")
_HAS_PLACE = re.compile(r"\S+[:(]\d")
_PROJECTS_OWN_WORDS = re.compile(r"(?:#error|static assertion failed)(.*)")
_REFERRING_FILE = re.compile(r"(?:tmpxft_\w+-\d+_)?([\w+-]+)(?:\.\w+)+\)?:\S* undefined ref")


@dataclass(frozen=True)
class Error:
    text: str
    line: int
    identity: str
    diagnosis: Diagnosis
    file: str = ""  # as it is written, and only where the words alone could be about any file
    exit_code: int | None = None  # only where nothing else tells of the failure
    referrer: str = ""  # the stem of the file whose reference the linker could not resolve
    reason: str = ""  # that an uncaught exception gives on its next line

    @property
    def is_understood(self) -> bool:
        return bool(self.diagnosis.rule)

    @property
    def is_from_driver(self) -> bool:
        said = self.diagnosis
        lacks_driver = has_trait(said, Trait.LACKS_LIBRARY_TO_LOAD) and _DRIVER_LIBRARY.search(
            self.text
        )
        return said.kind == "driver" or has_trait(said, Trait.NEEDS_GPU) or bool(lacks_driver)

    @property
    def is_from_build(self) -> bool:
        return self.diagnosis.phase in ("configure", "compile", "link")

    @property
    def may_depend_on_gpu(self) -> bool:
        return self.diagnosis.phase == "run" and not has_trait(
            self.diagnosis, Trait.SAME_WITHOUT_GPU
        )

    @property
    def has_place(self) -> bool:
        return _HAS_PLACE.match(self.text) is not None

    def is_same(self, other: "Error") -> bool:
        if self.reason and other.reason and self.reason != other.reason:
            return False
        if self.file and other.file:
            numbers = [
                re.findall(r"\d+", "".join(_PROJECTS_OWN_WORDS.findall(each.text)))
                for each in (self, other)
            ]
            if len({posixpath.basename(e.file) for e in (self, other)}) > 1:
                return False
            if all(numbers) and numbers[0] != numbers[1]:  # such a message is fixed text
                return False
        # Which rule takes a line can depend on the lines around it, which a report may lack.
        ours, theirs = essence(self.text), essence(other.text)
        if not (self.has_place and other.has_place):  # people retype a message in small letters
            ours, theirs = ours.lower(), theirs.lower()
        return self.identity == other.identity or ours == theirs


def known_errors(log: Log, rules: Sequence[Rule]) -> list[Error]:
    """Return the errors that a rule explains, the root cause first."""
    positions = {quoted(line)[:200]: at for at, line in reversed(list(enumerate(log.lines)))}
    errors = []
    for found in ranked(list(matches(log, rules, Witness())), keep_all=True):
        said = found.diagnosis
        is_general = has_trait(said, Trait.ANY_COMPILE_ERROR) and said.kind == "project"
        file = found.file if is_general else ""
        text = said.evidence[0]
        error = Error(text, 0, identity(found), said, file)
        if (at := positions.get(text[:200])) is not None:
            around = "\n".join(line.plain for line in log.lines[at : at + 2])
            referrer = _REFERRING_FILE.search(log.lines[at].plain)
            error = replace(
                error,
                line=log.lines[at].number,
                referrer=referrer[1] if referrer else "",
                reason=essence(around.partition("what():")[2]),
            )
        errors.append(error)
    return errors


def unexplained(line: Line, log: Log) -> Error:
    return Error(quoted(line), line.number, essence(quoted(line)), not_understood(log))


def errors_of_failed_command(log: Log, exit_code: int, rules: Sequence[Rule]) -> list[Error]:
    """The command is known to have failed, so its last words count if nothing else does."""
    if errors := known_errors(log, rules):
        return errors
    first = first_error(log)
    is_killed = exit_code > _SIGNALS and exit_code - _SIGNALS in signal.valid_signals()
    if first is None or (is_killed and first.phase is None):
        text = f"exit code {exit_code}, with no error message"
        return [Error(text, 0, text, not_understood(log), exit_code=exit_code)]
    return [unexplained(next(x for x in log.lines[log.start :] if quoted(x) == first.line), log)]


def _is_quoted_in(message: str, sentence: str) -> bool:
    """Only a message that names something is particular enough."""
    return re.search(r"'\w", message) is not None and message.lower() in sentence.lower()


def find_again(wanted: Error, errors: Sequence[Error], log: Log, exit_code: int) -> Error | None:
    """`wanted` among the errors of a step that failed."""
    if wanted.exit_code is not None:
        # A shell puts a signal into words.
        is_mute = errors[0].exit_code is not None or has_trait(
            errors[0].diagnosis, Trait.BARE_CRASH
        )
        is_mute = is_mute or (exit_code > _SIGNALS and not errors[0].is_understood)
        return errors[0] if is_mute and exit_code == wanted.exit_code else None
    alike = [each for each in errors if each.is_same(wanted)]
    words = essence(wanted.text)
    if not (alike or wanted.has_place):  # a sentence or a title has words around the message
        alike = [e for e in errors if e.has_place and _is_quoted_in(essence(e.text), words)]
    # Which of a library's symbols is missed first is chance, but the file must be in this build.
    if wanted.referrer and not re.search(rf"(?<![^\W_]){re.escape(wanted.referrer)}\.", log.plain):
        symbol = words.rpartition("undefined ref")[2]
        alike = [each for each in alike if symbol in essence(each.text)]
    if alike:
        return alike[0]
    if wanted.is_understood:
        return None
    lines = [line for line in log.lines[log.start :] if not is_echo(line)]
    if any(each.is_understood for each in errors):
        # Such words may also stand in a log that goes on to fail for another reason.
        lines = list(filter(definite_error, lines))
    return next((unexplained(x, log) for x in lines if essence(quoted(x)) == words), None)
