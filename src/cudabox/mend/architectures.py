"""Find the lists of GPU architectures in a build file, and work out their replacements.

A *target* is one nvcc flag (`-arch=sm_70`) or one list element (`70-real`). A *run* is a series of
adjacent targets, and a *list* is all the runs that reach one command line. Rejected targets are
dropped, except for the *heirs*, which change to the nearest accepted architecture.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cudabox.knowledge.gpus import architectures
from cudabox.mend.dependents import FOR_ANOTHER_NVCC, IN_A_NAME, Dependents, Span
from cudabox.mend.patching.branches import Statement, live_statements
from cudabox.mend.patching.dialects import Dialect
from cudabox.mend.patching.files import spliced
from cudabox.model.versions import series, version_order

# What separates a flag from its value. Python may use two strings, or two calls of `append`.
_GAP = r"""(?:[= ;]\s*|["']\s*,?\s*["']|["']\)\s*\w+\.append\(["'])"""
_CODE = r"(?:sm|compute|lto)_\d+[af]?"
# One code or several: `sm_70`, `sm_70,compute_70` or `\"sm_70,compute_70\"`.
_CODES = rf"""(?:{_CODE}(?:,{_CODE})*|\\*["'\[]+{_CODE}(?:\\?,{_CODE})*\\*["'\]]+?)"""
_PAIR = rf"arch=compute_\d+[af]?\\?,code={_CODES}"
_FLAG = re.compile(  # `-gencode arch=compute_70,code=sm_70`, or `-arch=sm_70 [-code=...]`
    rf"""--?(?:gencode|generate-code)(?:{_GAP}{_PAIR}|[= ]\s*"{_PAIR}")|{_PAIR}"""
    rf"|--?(?:arch|gpu-architecture){_GAP}(?:{_CODE}|native|all(?:-major)?)\b"
    rf"(?:\s+--?(?:gpu-)?code[= ]\s*{_CODES})?"
)
_ELEMENT = re.compile(  # `70`, `sm_90a`, `70-real`, `7.5+PTX` or `2.1(20)`
    r"(?:sm_|compute_)?\d{1,2}\.?\d[af]?(?:-real|-virtual|\+PTX|\(\d\d\))?|native"
)
_BETWEEN = r"""(?:[\s;,"']|\\\n)+"""
_FLAGS = re.compile(rf"(?:{_FLAG.pattern})(?:{_BETWEEN}(?:{_FLAG.pattern}))*")
_NAMED_LIST = re.compile(  # `SMS ?= 70 80`, `set(ARCHS 70;80)` or `for a in 70 80`
    r"""(?P<name>\b\w+)(?:["']\]|:STRING)?"""
    r"""(?:\s*[:?+]?=\s*[\[({]?\s*|:-|\s+(?:(?i:in(?: items)?)\s+[\[(]?)?|["']?,\s*"""
    r"|(?<=\belse)\s+[\[(]|\s*:\s*\[(?=['\d]))"
    r"""(?:"?\$[({]\w+[)}]"?[\s;]+)*"""  # the variable's old value, or another list
    rf"""["']?(?P<list>(?:{_ELEMENT.pattern})(?:{_BETWEEN}(?:{_ELEMENT.pattern}))*)(?![\w.])"""
)
_LIST_NAME = re.compile(r"(?i)(?<!se)(?<!^m)arch|(^|_)(sms?|cc|gpus?|compute|cap\w*)(_|$)")
_LIST_NAME_SUFFIX = re.compile(
    r"|LISTS?|BIN|PTX|FLAGS?|TARGETS?|DEFAULTS?|ALL|CUDA|NVCC|NUM(BER)?|CODES?|VER|NAME|MIN|MAX"
)
_COMPILER_FLAGS = re.compile(r"""(?i:flags|nvcc|defin)|[\s"']--?(O\d|I|std|gencode|arch)""")
_CMAKE_COMMAND = re.compile(r"(?i)\bcmake(\b|_(args|flags|opt|def))|-DCMAKE_")
# A variable that is named after its one architecture: `GENCODE_SM70 := -gencode ...sm_70`.
_NUMBERED = re.compile(
    rf"""\s*(?i:set ?\()?\w+?(\d\d+)[\s:?="]+(?=[^\n]*_\1\b)(?P<flags>{_FLAGS.pattern})[\s")]*"""
)
_MAKE_ARGUMENT = r"(?:[^(),]|\((?:[^()]|\([^()]*\))*\))*"
_MAKE_IF = re.compile(rf"(\$\(if\s{_MAKE_ARGUMENT}),({_MAKE_ARGUMENT}),")
_NUMBER = re.compile(r"\d[\d.]*[af]?")
_ASSIGNED = re.compile(  # `set(X`, `list(APPEND X`, `X +=` or `X.append(`
    r"\s*(?:(?i:set\s*\(|(?:list|string)\s*\(\s*APPEND)\s*(\w+)"
    r"""|(?:export |override )?([\w.\["'\]]+?)(?:\s*[:?+]?=|\.append\(|\.extend\())"""
)
_DEFAULT = 80  # the architecture to aim for, if the build names none


@dataclass(frozen=True)
class Wanted:
    """The architectures that a remedy accepts. The toolkit `cuda` must support them in any case."""

    text: str  # `80` for that or later, `90a` for exactly that, `<70`, or `known` for any
    cuda: str
    refused: str = ""  # the architecture that nvcc has rejected: a number, or `native`
    oldest_substitute: int = 0  # `choice` aims at least this high
    in_any_branch: bool = False  # also edit branches that seem to be for other toolkits
    depended_on: frozenset[str] = frozenset()  # see `variables_depended_on`

    @classmethod
    def for_remedy(cls, asked: str, cuda: str, error: str) -> "Wanted | None":
        """Return what the remedy `arch ASKED` wants, or None if a patch cannot provide that."""
        refused = refused_in(error)
        text = "known" if refused else asked.removeprefix("sm_")
        is_for_a_patch = refused or re.fullmatch(r"\d+[af]?", text)
        return cls(text, cuda, refused) if is_for_a_patch else None

    def _is_known(self, number: int) -> bool:
        known, cuda = architectures().get(number), version_order(series(self.cuda))
        if known is None:  # it may be newer than our table, so only nvcc can refuse it
            return number > min(architectures())
        return version_order(known.first or "0") <= cuda <= version_order(known.last or "999")

    def accepts(self, architecture: str) -> bool:
        if architecture == self.refused:
            return False
        if architecture == "native":  # assume that the toolkit supports the machine's GPU
            return self.text == "known"
        number = int(architecture.rstrip("af"))
        if not self._is_known(number):
            return False
        if self.text.startswith("<"):
            return number < int(self.text[1:])
        if self.text == "known" or self.text[-1] in "af":
            return self.text in ("known", architecture)
        return number >= int(self.text)

    def choice(self, near: int = _DEFAULT) -> str | None:
        """Return the accepted architecture that best replaces `near`."""
        if self.text[-1] in "af":
            return self.text
        accepted = sorted(number for number in architectures() if self.accepts(str(number)))
        goal = max(near, self.oldest_substitute)
        # Prefer an older architecture to a newer one, since its PTX also runs on later GPUs.
        older = [number for number in accepted if number <= goal and architectures()[number].gpus]
        if older and not self.text.isdigit():
            return str(older[-1])
        return str(accepted[0]) if accepted else None


@dataclass(frozen=True)
class Target:
    """One flag of nvcc, or one element of a list such as `70-real;80`."""

    start: int
    end: int
    text: str
    statement: Statement

    @property
    def architecture(self) -> str:
        number = _NUMBER.search(self.text)
        return number[0].replace(".", "") if number else "native"

    @property
    def number(self) -> int:
        return _DEFAULT if self.architecture == "native" else int(self.architecture.rstrip("af"))

    @property
    def has_ptx(self) -> bool:
        if "code" in self.text:
            return bool(re.search(r"\bcode[= ]\S*compute_", self.text))
        return self.text.endswith("+PTX") or not re.search(r"\.|-real", self.text)

    @property
    def has_machine_code(self) -> bool:
        return "sm_" in self.text or not re.search("compute_|-virtual", self.text)

    def is_in(self, spans: Iterable[Span]) -> bool:
        return any(start <= self.start < end for start, end in spans)

    def is_element_in(self, spans: Iterable[Span]) -> bool:
        """Tell whether this is a list element in one of the spans. A flag names no file."""
        return self.is_in(spans) and _ELEMENT.fullmatch(self.text) is not None

    def must_stay(self, dependents: Dependents) -> bool:
        values = dependents.values
        return (
            self.is_element_in(values[IN_A_NAME])
            or self.is_in([*values[FOR_ANOTHER_NVCC], *values[str(self.number)]])
            or (self.text.isdigit() and _is_for_one_gpu(variable_of(self.statement)[0]))
            or dependents.names_output_after(self.number, self.statement)
        )

    def further_codes(self, wanted: Wanted) -> list[str]:
        """Return the accepted codes after the first: the `80` of `compute_50 -code=sm_50,sm_80`."""
        return [each for each in _NUMBER.findall(self.text)[1:] if wanted.accepts(each)]

    def moved_to(self, choice: str, staying: Sequence[str]) -> str:
        """Return this target's text for the architecture `choice`. The `staying` codes remain."""
        if self.text.startswith("-") and "code" not in self.text:
            if choice[-1] in "af":  # -arch would add PTX for the plain architecture
                return re.sub(r"-[\w-]+(\W+).*", rf"-gencode\1{_gencode_value(choice)}", self.text)
            return _NUMBER.sub(choice, re.sub(r"(native|all(-major)?)$", "sm_0", self.text))
        if re.search(r"\d\.\d", self.text):
            choice = re.sub(r"(?=\d[af]?$)", ".", choice)
        elif choice[-1] in "af" and self.text.isdigit():
            choice += "-real"
        numbered = self.text.replace("native", "0")
        moved = _NUMBER.sub(lambda old: old[0] if old[0] in staying else choice, numbered)
        return re.sub(rf"({_CODE})(,\1)+", r"\1", moved)


Run = Sequence[Target]  # adjacent targets in one statement


def _gencode_value(architecture: str) -> str:
    return f"arch=compute_{architecture},code=sm_{architecture}"


def flag_for(architecture: str) -> str:
    is_specific = architecture[-1] in "af"
    return f"-gencode {_gencode_value(architecture)}" if is_specific else f"-arch=sm_{architecture}"


def refused_in(error: str) -> str:
    """Return the architecture that nvcc's error calls unsupported, or an empty string."""
    found = re.search(r"(?i)(?:unsupported|value|unknown).{0,30}(?:compute|sm)_(\d+[af]?)", error)
    return found[1] if found else ""


def variable_of(statement: Statement) -> tuple[str, bool]:
    """Return the variable that a statement sets, if any, and whether it adds to the old value."""
    found = _ASSIGNED.match(statement.code)
    if not found:
        return "", False
    name, value = found[1] or found[2], statement.code[found.end() :]
    adds = re.search(r"(?i)\+=|append|extend", found[0]) or name in re.findall(r"\w+", value)
    return name, bool(adds)


def _is_for_one_gpu(variable: str) -> bool:
    """Tell whether a variable is named after a GPU model, as in `ARCH_V100 = 70`."""
    return any(variable.upper().rpartition("_")[2] in e.gpus for e in architectures().values())


def _is_a_list(variable: str, listed: str) -> bool:
    """Tell from a variable's name whether the numbers that it is given are architectures."""
    name = variable.upper()
    if "VERSION" in name or (name.endswith("ARCH") and listed == "64"):
        return False
    if listed.isdigit():  # a lone number may be a count, as in NUM_SMS or ARCH_ITERATIONS
        first, last = name.split("_")[0], name.split("_")[-1].rstrip("0123456789")
        ends_as_a_list = _LIST_NAME.search(last) or _LIST_NAME_SUFFIX.fullmatch(last)
        if first in ("N", "NUM") or not (ends_as_a_list or _is_for_one_gpu(name)):
            return False
    return bool(_LIST_NAME.search(name)) or listed.startswith(("sm_", "compute_"))


def _with_branches_apart(code: str) -> str:
    """Write make's `$(if A,B,C)` as `$(if A|B|C)`, so that B and C do not read as one list."""
    return _MAKE_IF.sub(r"\1|\2|", code)


def _runs(statement: Statement, suppliers: Sequence[str]) -> Iterator[Run]:
    """Yield a statement's runs. `suppliers` are variables that are known to hold architectures."""
    code, at = _with_branches_apart(statement.settings), statement.start
    spans = [(_FLAG, *each.span()) for each in _FLAGS.finditer(code)]
    for found in _NAMED_LIST.finditer(_FLAGS.sub(lambda flags: "@" * len(flags[0]), code)):
        # A macro such as -DMIN_SM=70 chooses no architecture, but a -D for CMake may.
        is_defined = code[: found.start() + 1].endswith("-D")
        is_a_macro = is_defined and _COMPILER_FLAGS.search(code) and not _CMAKE_COMMAND.search(code)
        # As in Python's `archs = [50] if old else [60]`.
        name = variable_of(statement)[0] if found["name"] == "else" else found["name"]
        if name in suppliers or (_is_a_list(name, found["list"]) and not is_a_macro):
            spans.append((_ELEMENT, *found.span("list")))
    for form, start, end in spans:
        matches = form.finditer(code, start, end)
        yield [Target(at + e.start(), at + e.end(), e[0], statement) for e in matches]


def _lists(statements: Sequence[Statement]) -> list[list[Run]]:
    """Group the runs that end up on one command line."""
    lists: list[list[Run]] = []
    by_variable: dict[str, list[Run]] = {}
    code = "".join(each.code for each in statements)
    # These variables hold architectures whatever their names: `sm_$(X)`, or `CUDA_ARCHS=$X`.
    suppliers = re.findall(r"(?:(?:sm|compute)_|CUDA_ARCH\w*[\s=\"]+(?=\$))[$({]+(\w+)", code)
    for each in suppliers[:]:  # a loop's variable takes its values from another
        suppliers += re.findall(rf"for(?:each)?\W+{each}\W+(?:in |IN LISTS )?\W*(\w+)", code)
    numbered: dict[str, tuple[list[Run], str]] = {}  # the list and flags of each GENCODE_SM70
    for statement in statements:
        name, adds = variable_of(statement)
        current = by_variable.get(name, []) if adds else []
        if not current:
            lists.append(current)
        separated, previous_end = _with_branches_apart(statement.code), statement.end
        for run in sorted(_runs(statement, suppliers), key=lambda run: run[0].start):
            between = separated[previous_end - statement.start : run[0].start - statement.start]
            # A second command or extension has a list of its own, and so has an `else`.
            is_repeated = any(each.text == run[0].text for earlier in current for each in earlier)
            if is_repeated or re.search(r"(?i)nvcc|Extension\(|\bel(se|if)\b|\|", between):
                lists.append(current := [])
            current.append(run)
            previous_end = run[-1].end
        # GENCODE_SM70 must keep its value, so treat each use of it as the target.
        for use in re.finditer(r"\$[({](\w+)[)}]", statement.settings):
            if use[1] in numbered and use[1] != name:
                definition, value = numbered[use[1]]
                definition.clear()
                at = statement.start
                current.append([Target(at + use.start(), at + use.end(), value, statement)])
        if definition_alone := _NUMBERED.fullmatch(statement.code):
            numbered[name] = current, definition_alone["flags"]
        # Merge the lists of the variables that this one joins: `GENCODE = $(SM50) $(SM60)`.
        parts = [by_variable.get(e) for e in re.findall(r"\$[({]?(\w+)", statement.code)]
        flags = [e for e in parts if e and e is not current and "code=" in e[0][0].text]
        if len(flags) > 1:
            for part in flags:
                current += part
                part.clear()
        by_variable[name] = current
    return lists


def _successors(targets: Sequence[Target], wanted: Wanted) -> dict[Target, str]:
    """Map each rejected target to its new text: empty if it is dropped, or else its heir.

    Heirs are chosen only for the machine code and the PTX that the accepted targets do not provide.
    """
    kept = [each for each in targets if wanted.accepts(each.architecture)]
    rejected = [each for each in targets if each not in kept]
    has_refused = wanted.refused in (each.architecture for each in rejected)
    if not rejected or (wanted.refused and not has_refused):
        return {}
    successors = dict.fromkeys(rejected, "")
    if choice := wanted.choice(max(each.number for each in rejected)):
        # Sort the least conditional targets last, where the heirs are taken from.
        rejected.sort(key=lambda each: -len(each.statement.branches))
        needs_code = all(int(choice.rstrip("af")) < each.number for each in kept)
        # The PTX of a later architecture does not run on the GPUs in between.
        lacks_ptx = not any(e.has_ptx and e.number <= int(choice.rstrip("af")) for e in kept)
        heirs = [each for each in rejected if each.has_ptx and lacks_ptx][-1:]
        # Keep some machine code: without ptxas, instructions that newer GPUs lack go unnoticed.
        if any(each.has_machine_code for each in rejected):
            needs_code = needs_code or not any(each.has_machine_code for each in kept)
        if needs_code and not any(each.has_machine_code for each in heirs):
            heirs += [each for each in rejected if each.has_machine_code][-1:] or rejected[-1:]
        heirs += [each for each in rejected if each.further_codes(wanted)]
        successors |= {each: each.moved_to(choice, each.further_codes(wanted)) for each in heirs}
        # Drop an accepted target that an heir repeats, as `7.5+PTX` does `7.5`.
        covered = {(e.statement, successors[e].removesuffix("+PTX")) for e in heirs}
        successors |= {each: "" for each in kept if (each.statement, each.text) in covered}
    return successors


@dataclass(frozen=True)
class Change:
    """New text for a span of a statement, such as a run of targets or another flag."""

    statement: Statement
    start: int
    end: int
    new: str
    dropped: tuple[int, ...] = ()  # the architectures that the run's whole list loses

    def splice(self, text: str, dialect: Dialect) -> tuple[int, int, str]:
        """Return the change as a splice. A deletion includes its quotes, or the space before it."""
        start, end = self.start, self.end
        if self.new:
            return start, end, self.new
        string = re.compile(rf"""(["'])(?s:.{{{end - start}}})\1,? *""").match(text, start - 1)
        if string and dialect in ("python", "meson"):
            return *string.span(), ""
        is_a_word = text[start - 1] == " " and text[end : end + 1] in " \n)"
        return start - 1 if is_a_word else start, end, ""


def _lists_to_change(
    text: str, dialect: Dialect, wanted: Wanted
) -> Iterator[tuple[list[Run], dict[Target, str], bool]]:
    """Yield each list that must change, its successors, and whether the build depends on it."""
    statements = live_statements(text, dialect, wanted.cuda)
    if wanted.in_any_branch:
        live, every = set(statements), live_statements(text, dialect)
        statements = [e for e in every if e in live or wanted.refused in e.code.replace(".", "")]
    lists = [runs for runs in _lists(statements) if runs]
    if not lists:
        return
    dependents = Dependents(text, dialect, wanted.depended_on)
    for found in lists:
        runs = [run for run in found if not run[0].is_element_in(dependents.file_names)]
        if successors := _successors([each for run in runs for each in run], wanted):
            yield runs, successors, any(each.must_stay(dependents) for each in successors)


def kept_for_dependents(text: str, dialect: Dialect, wanted: Wanted) -> Iterator[Target]:
    """Yield the rejected targets that cannot change, because the build depends on their list."""
    for _, successors, must_stay in _lists_to_change(text, dialect, wanted):
        if must_stay:
            yield from successors


def changes_in(text: str, dialect: Dialect, wanted: Wanted) -> Iterator[Change]:
    for runs, successors, must_stay in _lists_to_change(text, dialect, wanted):
        if must_stay:
            continue
        dropped = tuple(each.number for each in successors)
        for run in (each for each in runs if not successors.keys().isdisjoint(each)):
            pieces: list[str] = []
            for target, following in zip(run, [*run[1:], run[-1]], strict=True):
                if new := successors.get(target, text[target.start : target.end]):
                    gap = text[target.end : following.start]
                    # A comment such as `# V100` is not true of a substitute.
                    pieces += [new, re.sub(r" *#.*", "", gap) if target in successors else gap]
            yield Change(run[0].statement, run[0].start, run[-1].end, "".join(pieces[:-1]), dropped)


def architectures_in(text: str, dialect: Dialect, cuda: str) -> set[int]:
    """Return the architectures that a build file may hand to this toolkit."""
    lists = _lists(live_statements(text, dialect, cuda))
    return {each.number for runs in lists for run in runs for each in run}


def stops_at_ptx(texts: Iterable[tuple[str, Dialect]], cuda: str) -> bool:
    """Tell whether these build files make PTX for sm_70 or later, and never run ptxas on it."""
    statements = [each for text, dialect in texts for each in live_statements(text, dialect, cuda)]
    targets = [e for runs in _lists(statements) for run in runs for e in run if e.number >= 70]
    code = "".join(each.settings for each in statements)
    if re.search(r"(?i)\s--?ptx\b|cuda_compile_ptx|CUDA_PTX_COMPILATION", code):
        return bool(targets) or not Wanted("known", cuda).accepts("60")
    is_virtual = "code=compute_$" in code and "sm_" not in code  # as in `code=compute_$(SM)`
    return bool(targets) and (is_virtual or not any(each.has_machine_code for each in targets))


def retargeted_file(wanted: Wanted, text: str, dialect: Dialect) -> str:
    """Return a build file with only the wanted architectures, and no guard for other toolkits."""
    return spliced(text, (each.splice(text, dialect) for each in changes_in(text, dialect, wanted)))


def retargeted(name: str, value: str, wanted: Wanted) -> str:
    """Return a variable's value with only the wanted architectures. A command has no `name`."""
    return retargeted_file(wanted, f"{name}={value}", "shell").partition("=")[2].strip()
