"""The errors in a report or a log, and whether one of them is the reported one."""

import posixpath
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cudabox.analysis.diagnosis.diagnose import matches, not_understood, ranked
from cudabox.analysis.diagnosis.rules import Rule
from cudabox.analysis.diagnosis.signature import identity
from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.faults import essence
from cudabox.logs.first_error import definite_error, first_error, is_echo, quoted
from cudabox.logs.line import line_of
from cudabox.logs.log import Line, Log
from cudabox.logs.programs import is_summary
from cudabox.model.record import Diagnosis

_SIGNALS = 128  # a shell adds this to a signal's number
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvidia-ml)\.so")
_PLACE = re.compile(r"(?:\S*/)?([^\s/]+?)[:(](\d+)")
_PROJECTS_OWN_WORDS = re.compile(r"(?:#error|static assertion failed)(.*)")
_REFERRING_FILE = re.compile(r"(?:tmpxft_\w+-\d+_)?([\w+-]+)(?:\.\w+)+\)?:\S* undefined ref")
_UNLOADED_SYMBOL = re.compile(r"\.so[.\d]*: undefined symbol: (?!_*cu)(\w+)")
# What only some releases of a tool add: a guess, an alias, a flag, a symbol's version, a type.
_EXTRAS = re.compile(
    r"; did you mean.*| \{aka [^}]*\}| \[-[Wf][\w=+-]+\]$|@@?[\w.]+|^(Import|ModuleNotFound)Error: "
)
_ARGUMENT_TYPES = re.compile(r"argument types are: \(.*\)$")
_QUOTED = re.compile(r"(?<!\w)'([^']+)'|[\u00ab\u00bb]\s?(.+?)\s?[\u00ab\u00bb]")
# A piece of a message is particular if it has a name, or is long.
_PARTICULAR = re.compile(r"(?<!\w)'\w|\w(?:[._]|::)\w|(?:\S+ ){9}")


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
    argument_types: str = ""  # nvcc's next line, for a call that fits no overload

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
        return _PLACE.match(self.text) is not None

    @cached_property
    def words(self) -> str:
        """The message, less all that differs between machines and between a tool's releases."""
        return essence(_in_any_release(self.text))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset("".join(groups) for groups in _QUOTED.findall(self.words))

    @property
    def names_nothing(self) -> bool:
        """Whether any code could have these words, as with `expected a ";"`."""
        has_name = any(re.search(r"\w", each) for each in self.names)
        return bool(self.file) and not has_name and not _PROJECTS_OWN_WORDS.search(self.text)

    def is_crash_like(self, other: "Error") -> bool:
        """Tell whether this is a death by the signal that the other puts into words."""
        words = _signal_in_words(self.exit_code or 0)
        return words is not None and words in other.text

    def is_same(self, other: "Error") -> bool:
        if self.reason and other.reason and self.reason != other.reason:
            return False
        # Only the symbol tells why a library does not load. Among CUDA's, the first is chance.
        if len(set(_UNLOADED_SYMBOL.findall(f"{self.text} {other.text}"))) > 1:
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
        return self.words == other.words or _is_one_fault(self, other) or _is_retold(self, other)


def _signal_in_words(exit_code: int) -> str | None:
    number = exit_code - _SIGNALS
    return signal.strsignal(number) if number in signal.valid_signals() else None


def argument_types_in(text: str) -> str:
    found = _ARGUMENT_TYPES.search(text.rstrip())
    return found[0] if found else ""


def _in_any_release(text: str) -> str:
    """Releases of nvcc refuse sm_20 under either name, and those of ld ask for either flag."""
    return re.sub(r"\bsm_(?=\d)", "compute_", _EXTRAS.sub("", text)).replace("-fPIE", "-fPIC")


def _is_one_fault(one: Error, other: Error) -> bool:
    """Tell whether the rules find the same fault in two messages that differ in their words."""
    said, also_said = one.diagnosis, other.diagnosis
    if one.identity == other.identity == said.rule:  # the rule takes many messages
        subjects = {said.subject, also_said.subject} - {""}
        places = [_PLACE.match(each.text) for each in (one, other)]
        files = {place[1] for place in places if place}
        # Each release of a compiler has other headers that an older nvcc cannot parse.
        return len(subjects) < 2 and not (said.kind == "host-compiler" and len(files) > 1)
    if one.identity == other.identity:
        return True
    is_known_name = has_trait(said, Trait.TOLD_BY_ITS_WORDS) and said.subject and not one.file
    if not is_known_name or (said.rule, said.cause) != (also_said.rule, also_said.cause):
        return False
    if one.has_place and other.has_place:
        return bool(one.names) and one.names == other.names
    return one.names <= other.names or other.names <= one.names


def _is_retold(one: Error, other: Error) -> bool:
    """Tell whether one is the other cut short, run into further text, retyped or translated."""
    short, long = sorted((one, other), key=lambda each: len(each.words))
    places = [_PLACE.match(each.text) for each in (short, long)]
    if places[0] and places[1]:
        is_translated = not (short.words + long.words).isascii()
        has_same_names = bool(short.names) and short.names == long.names
        is_alike = has_same_names if is_translated else long.words.startswith(f"{short.words} ")
        return is_alike and places[0].groups() == places[1].groups()
    piece, whole = (each.words.lower().strip(" .'\"") for each in (short, long))
    if piece == whole:
        return True
    is_particular = _PARTICULAR.search(short.words) and not is_summary(line_of(0, short.text))
    return bool(is_particular and re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", whole))


def known_errors(log: Log, rules: Sequence[Rule]) -> list[Error]:
    """Return the errors that a rule explains, the root cause first."""
    positions = {quoted(line)[:200]: at for at, line in reversed(list(enumerate(log.lines)))}
    errors = []
    for found in ranked(list(matches(log, rules, Witness())), keep_all=True):
        said = found.diagnosis
        is_general = has_trait(said, Trait.ANY_COMPILE_ERROR) and said.kind == "project"
        file = found.file if is_general else ""
        text, fault = said.evidence[0], _in_any_release(identity(found))
        if found.is_hearsay and fault == said.rule:  # a class of words has many messages
            fault = essence(text)
        error = Error(text, 0, fault, said, file)
        if (at := positions.get(text[:200])) is not None:
            around = "\n".join(line.plain for line in log.lines[at : at + 2])
            referrer = _REFERRING_FILE.search(log.lines[at].plain)
            error = replace(
                error,
                line=log.lines[at].number,
                referrer=referrer[1] if referrer else "",
                reason=essence(around.partition("what():")[2]),
                argument_types=argument_types_in(around),
            )
        errors.append(error)
    # A traceback quotes the statement that raises an exception, and then gives the exception.
    raised = {each.diagnosis.rule for each in errors if not each.text.startswith("raise ")}
    return [e for e in errors if not (e.text.startswith("raise ") and e.diagnosis.rule in raised)]


def unexplained(line: Line, log: Log) -> Error:
    return Error(quoted(line), line.number, essence(quoted(line)), not_understood(log))


def errors_of_failed_command(log: Log, exit_code: int, rules: Sequence[Rule]) -> list[Error]:
    """The command is known to have failed, so its last words count if nothing else does."""
    if errors := known_errors(log, rules):
        return errors
    first = first_error(log)
    killed_by = _signal_in_words(exit_code)
    if first is None or (killed_by and first.phase is None):
        text = f"exit code {exit_code}, with no error message"
        text += f" ({killed_by})" if killed_by else ""
        return [Error(text, 0, text, not_understood(log), exit_code=exit_code)]
    return [unexplained(next(x for x in log.lines[log.start :] if quoted(x) == first.line), log)]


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
    for line in lines:
        other = replace(wanted, text=quoted(line))
        if other.words == wanted.words or (definite_error(line) and _is_retold(other, wanted)):
            return unexplained(line, log)
    return None
