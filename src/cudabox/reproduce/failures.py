"""Find the errors in a bug report or a log, and tell whether two of them are the same error.

`cudabox repro` compares errors from different machines and compiler releases, often retyped or cut
short. Two errors match if their normalised words are equal, if the diagnosis rules find the same
fault in both, or if one is a fragment of the other.
"""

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

_SIGNAL_OFFSET = 128  # a shell adds this to a signal's number
COMPARED_LENGTH = 200  # an error is found again in its log by this many leading characters
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvidia-ml)\.so")
_PLACE = re.compile(r"(?:\S*/)?([^\s/]+?)[:(](\d+)")  # "src/a.cu(12" or "a.h:3"
_ASSERTION_TEXT = re.compile(r"(?:#error|static assertion failed)(.*)")
_REFERRING_FILE = re.compile(r"(?:tmpxft_\w+-\d+_)?([\w+-]+)(?:\.\w+)+\)?:\S* undefined ref")
_UNLOADED_SYMBOL = re.compile(r"\.so[.\d]*: undefined symbol: (?!_*cu)(\w+)")
# Text that only some releases add: a suggestion, an alias, a flag, a symbol's version, a type.
# And the label "error", where it was retyped without its colon.
_EXTRAS = re.compile(
    r"; did you mean.*| \{aka [^}]*\}| \[-[Wf][\w=+-]+\]$|@@?[\w.]+|^(Import|ModuleNotFound)Error: "
    r"|^error (?!.*:)"
)
_ARGUMENT_TYPES = re.compile(r"argument types are: \(.*\)$")
_QUOTED = re.compile(r"(?<!\w)'([^']+)'|[\u00ab\u00bb]\s?(.+?)\s?[\u00ab\u00bb]")
# A fragment is specific enough to match if it has a quoted or compound name, or over nine words.
_SPECIFIC = re.compile(r"(?<!\w)'\w|\w(?:[._]|::)\w|(?:\S+ ){9}")


@dataclass(frozen=True)
class Error:
    text: str
    line: int
    identity: str  # equal for two messages about the same fault
    diagnosis: Diagnosis
    file: str = ""  # set only for a generic compile error, which any file could have
    exit_code: int | None = None  # set only if the command printed no error
    referrer: str = ""  # the stem of the file whose reference the linker could not resolve
    reason: str = ""  # the what() of an uncaught exception
    argument_types: str = ""  # nvcc's next line, for a call that fits no overload

    @property
    def is_understood(self) -> bool:
        return bool(self.diagnosis.rule)

    @property
    def is_from_driver(self) -> bool:
        if self.diagnosis.kind == "driver" or has_trait(self.diagnosis, Trait.NEEDS_GPU):
            return True
        lacks_library = has_trait(self.diagnosis, Trait.LACKS_LIBRARY_TO_LOAD)
        return lacks_library and _DRIVER_LIBRARY.search(self.text) is not None

    @property
    def is_from_build(self) -> bool:
        return self.diagnosis.phase in ("configure", "compile", "link")

    @property
    def may_depend_on_gpu(self) -> bool:
        is_at_run_time = self.diagnosis.phase == "run"
        return is_at_run_time and not has_trait(self.diagnosis, Trait.SAME_WITHOUT_GPU)

    @property
    def has_place(self) -> bool:
        return _PLACE.match(self.text) is not None

    @cached_property
    def words(self) -> str:
        """The message without what differs between machines and between a tool's releases."""
        return essence(_normalised(self.text))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset("".join(groups) for groups in _QUOTED.findall(self.words))

    @property
    def names_nothing(self) -> bool:
        """Whether any code could have these words, as with `expected a ";"`."""
        has_name = any(re.search(r"\w", each) for each in self.names)
        return bool(self.file) and not has_name and not _ASSERTION_TEXT.search(self.text)

    def is_crash_like(self, other: "Error") -> bool:
        """Tell whether this process was killed by the signal that the other error names."""
        words = _signal_in_words(self.exit_code or 0)
        return words is not None and words in other.text

    def is_same(self, other: "Error") -> bool:
        if self.reason and other.reason and self.reason != other.reason:
            return False
        # Different undefined symbols are different faults. CUDA's are exempt: any may come first.
        if len(set(_UNLOADED_SYMBOL.findall(f"{self.text} {other.text}"))) > 1:
            return False
        if self.file and other.file:
            if posixpath.basename(self.file) != posixpath.basename(other.file):
                return False
            # An #error or a static_assert has fixed text, so its numbers must agree too.
            texts = ("".join(_ASSERTION_TEXT.findall(each.text)) for each in (self, other))
            ours, theirs = (re.findall(r"\d+", text) for text in texts)
            if ours and theirs and ours != theirs:
                return False
        # Compare the words too: which rule matches may depend on lines that a report lacks.
        return self.words == other.words or _is_one_fault(self, other) or _is_variant(self, other)


def _signal_in_words(exit_code: int) -> str | None:
    number = exit_code - _SIGNAL_OFFSET
    return signal.strsignal(number) if number in signal.valid_signals() else None


def argument_types_in(text: str) -> str:
    found = _ARGUMENT_TYPES.search(text.rstrip())
    return found[0] if found else ""


def _normalised(text: str) -> str:
    """Normalise what releases word differently: sm_20 or compute_20, -fPIE or -fPIC."""
    return re.sub(r"\bsm_(?=\d)", "compute_", _EXTRAS.sub("", text)).replace("-fPIE", "-fPIC")


def _is_one_fault(one: Error, other: Error) -> bool:
    """Tell whether the rules find the same fault in two messages that differ in their words."""
    ours, theirs = one.diagnosis, other.diagnosis
    if one.identity == other.identity == ours.rule:  # only the rule is known
        subjects = {ours.subject, theirs.subject} - {""}
        places = [_PLACE.match(each.text) for each in (one, other)]
        files = {place[1] for place in places if place}
        # Each release of a compiler has other headers that an older nvcc cannot parse.
        return len(subjects) < 2 and not (ours.kind == "host-compiler" and len(files) > 1)
    if one.identity == other.identity:
        return True
    if one.file or not (has_trait(ours, Trait.TOLD_BY_ITS_WORDS) and ours.subject):
        return False
    if (ours.rule, ours.cause) != (theirs.rule, theirs.cause):
        return False
    if one.has_place and other.has_place:
        return bool(one.names) and one.names == other.names
    return one.names <= other.names or other.names <= one.names


def _is_variant(one: Error, other: Error) -> bool:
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
    is_specific = _SPECIFIC.search(short.words) and not is_summary(line_of(0, short.text))
    return bool(is_specific and re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", whole))


def known_errors(log: Log, rules: Sequence[Rule]) -> list[Error]:
    """Return the errors that a rule explains, the root cause first."""
    starts = [quoted(line)[:COMPARED_LENGTH] for line in log.lines]
    positions = {start: at for at, start in reversed(list(enumerate(starts)))}  # the first wins
    errors = []
    for found in ranked(list(matches(log, rules, Witness())), keep_all=True):
        diagnosis = found.diagnosis
        is_general = has_trait(diagnosis, Trait.ANY_COMPILE_ERROR) and diagnosis.kind == "project"
        file = found.file if is_general else ""
        text, fault = diagnosis.evidence[0], _normalised(identity(found))
        if found.is_hearsay and fault == diagnosis.rule:  # a keyword rule fits many faults
            fault = essence(text)
        error = Error(text, 0, fault, diagnosis, file)
        if (at := positions.get(text[:COMPARED_LENGTH])) is not None:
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
    """Return a failed command's errors, falling back on its likeliest line or its exit code."""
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
    """Return the reported error (`wanted`) as it appears in a step's errors or log, or None."""
    if wanted.exit_code is not None:
        # The reported command printed no error, so this one must not, apart from a signal's name.
        is_bare_crash = has_trait(errors[0].diagnosis, Trait.BARE_CRASH)
        is_killed = exit_code > _SIGNAL_OFFSET and not errors[0].is_understood
        is_silent = errors[0].exit_code is not None or is_bare_crash or is_killed
        return errors[0] if is_silent and exit_code == wanted.exit_code else None
    alike = [each for each in errors if each.is_same(wanted)]
    words = essence(wanted.text)
    # Any of a library's symbols may be missed first. But if this build never mentions the file
    # with the reported reference, require the very same symbol.
    if wanted.referrer and not re.search(rf"(?<![^\W_]){re.escape(wanted.referrer)}\.", log.plain):
        symbol = words.rpartition("undefined ref")[2]
        alike = [each for each in alike if symbol in essence(each.text)]
    if alike:
        return alike[0]
    if wanted.is_understood:
        return None
    lines = [line for line in log.lines[log.start :] if not is_echo(line)]
    if any(each.is_understood for each in errors):
        # The log fails for a known reason, so the words count only on a line that is an error.
        lines = list(filter(definite_error, lines))
    for line in lines:
        other = replace(wanted, text=quoted(line))
        if other.words == wanted.words or (definite_error(line) and _is_variant(other, wanted)):
            return unexplained(line, log)
    return None
