"""Get a remedy, such as `link -lcuda`, into a step's build through its variables or its command.

A *way* is a tuple of edits, and each verb's method yields its ways, the likeliest first. A *knob*
is a variable that the build reads, and its *roles* say which commands it ends up in.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.mend.architectures import Wanted, flag_for, retargeted
from cudabox.mend.edits import How, TextEdit
from cudabox.mend.knobs import Build, Knob, Role
from cudabox.model.environment import CUDA_HOME

Way = tuple[TextEdit, ...]

_LINKS: tuple[Role, ...] = ("late", "link", "early", "nvcc-link")
_KNOWN_TO_NVCC = ("-std=c++", "-D", "-U", "-I", "-L", "-l", "-include")
_NAMES_A_TOOLKIT = re.compile(r"(?i)cuda\w*(home|path|root|dir|prefix|toolkit)$|^cuda$")
_EXTRA_TOOLKIT = re.compile(r"/opt/cuda-[\d.]*\d")
_MOST_VARIABLES = 2


@dataclass(frozen=True)
class BuildStep:
    """A step's knobs, with what is known of the failure."""

    build: Build
    steps: tuple[str, ...]  # this step's name, and the later ones that a change should reach
    cuda: str
    file: str  # the source file of the error, if it has one
    refused: str  # the architecture that nvcc has rejected, if that is the error
    gpu: str | None  # the architecture of the GPU on which the step failed
    toolkit_variables: Collection[str]  # the variables that `extra-toolkits` sets
    libraries: Sequence[str]  # the libraries that the project itself seems to build

    def ways(self, remedy: Remedy, *, as_patch: bool) -> list[Way]:
        argument = remedy.argument.replace("$CUDA_HOME", CUDA_HOME)
        ways = PLACEMENTS[remedy.verb](self, argument)
        if as_patch:  # a patch can edit a variable that the makefile sets itself
            return list(ways)
        # Prefer plain variables, which a user can copy more easily than an edited command.
        return sorted(ways, key=lambda way: any(e.variable is None or e.through_make for e in way))

    def _edit(self, knob: Knob, how: How, text: str, old: str = "") -> TextEdit:
        if knob.command:
            text = text.replace(CUDA_HOME, "$CUDA_HOME") if how == "append" else text
            return TextEdit(None, self.steps[:1], how, text, old or knob.command)
        return TextEdit(knob.name, self.steps, how, text, old, knob.default, knob.through_make)

    def _prepended(self, path_variable: str, folder: str) -> Way:
        return (self._edit(Knob(path_variable), "prepend", folder),)

    def _rewritten(self, knob: Knob, value: str) -> Iterator[Way]:
        """Replace only the words that differ, so that the edit combines with earlier edits."""
        old, new = (re.findall(r"[ :]*[^ :]+", each) for each in (knob.value, value))
        if old == new:
            return
        for end in (0, -1):
            while old[1:] and new and old[end] == new[end]:
                del old[end], new[end]
        is_unique = knob.value.count("".join(old)) == 1 and not knob.command
        before, after = ("".join(old), "".join(new)) if is_unique else (knob.value, value)
        yield (self._edit(knob, "replace", after, before),)

    def _added(self, knob: Knob, flags: str) -> Way:
        if flags.startswith("-std=") and (old := re.search(r"--?std[= ]\S+", knob.value)):
            return (self._edit(knob, "replace", flags, old[0]),)
        return (self._edit(knob, "append", flags),)

    def _knobs(self, *roles: Role, named: str = "") -> list[Knob]:
        """Return the best variables with one of the roles, then the step's commands with one.

        Variables whose names match the regex `named` are preferred.
        """

        def rank(knob: Knob) -> tuple[object, ...]:
            role = min(roles.index(each) for each in knob.roles if each in roles)
            return knob.is_guess, knob.through_make, not re.search(named, knob.name), role

        knobs = [each for each in self.build.knobs if each.roles & set(roles)]
        variables = sorted((each for each in knobs if not each.command), key=rank)
        return variables[:_MOST_VARIABLES] + [each for each in knobs if each.command]

    def _may_run(self, *roles: Role) -> bool:
        build = self.build
        return build.is_opaque or not build.roles or bool(build.roles & set(roles))

    def _nvcc(self, flags: str) -> Iterator[Way]:
        knobs = self._knobs("nvcc", named="(?i)nv|cu")
        yield from (self._added(each, flags) for each in knobs[:1] if not each.is_guess)
        if self._may_run("nvcc"):
            yield self._added(Knob("NVCC_APPEND_FLAGS"), flags)
        yield from (self._added(each, flags) for each in knobs[1:])

    def _compile_fortran(self, flags: str) -> Iterator[Way]:
        own = [e for e in self.build.knobs if e.name == "FLAGS" and "fortran" in e.roles]
        return (self._added(e, flags) for e in own + self._knobs("fortran", named="(?i)^f.*flags"))

    def _compile(self, flags: str, via_path: Way = (), *, is_c: bool = False) -> Iterator[Way]:
        is_c = is_c or self.file.endswith(".c") or bool(re.match(r"-std=(gnu|c)\d", flags))
        is_cuda = self.file.endswith((".cu", ".cuh", ".ptx"))
        roles: list[Role] = ["cc"] if is_c else ["cxx", "cc"]
        knobs = self._knobs(*roles, named="CFLAGS" if is_c else "CXX|CPP|INC")
        host = [self._added(each, flags) for each in knobs]
        if via_path and self._may_run("cxx", "cc"):
            host.insert(1, via_path)
        nvcc = list(self._nvcc(_through_nvcc(flags)))
        is_host_first = not is_cuda and (bool(self.file) or "nvcc" not in self.build.roles)
        first, second = (host, nvcc) if is_host_first else (nvcc, host)
        early = 0 if is_cuda else 1  # for a .cu file, try all of nvcc's ways first
        yield from (*first[:1], *second[:early], *first[1:], *second[early:])
        if host and nvcc and not self.file:  # the objects of a link may come from both
            yield host[0] + nvcc[0]

    def _include(self, folder: str) -> Iterator[Way]:
        return self._compile(f"-I{folder}", self._prepended("CPATH", folder))

    def _link(self, libraries: str) -> Iterator[Way]:
        def appended_to(knob: Knob) -> Way:
            return tuple(self._edit(knob, "append", word) for word in libraries.split())

        knobs = self._knobs("late", "link", "nvcc-link", named="(?i)lib")
        yield from map(appended_to, (each for each in knobs if not each.is_guess))
        if "nvcc-link" in self.build.roles:
            yield appended_to(Knob("NVCC_APPEND_FLAGS"))
        for knob in self._knobs("early", "link", named="(?i)ld|link")[:1]:
            yield (self._edit(knob, "append", "-Wl,--no-as-needed"), *appended_to(knob))
        yield from map(appended_to, (each for each in knobs if each.is_guess))
        if "nvcc-link" not in self.build.roles and self._may_run("nvcc-link"):
            yield appended_to(Knob("NVCC_APPEND_FLAGS"))

    def _own_libraries(self, _: str) -> Iterator[Way]:
        if self.libraries:
            yield from itertools.islice(self._link(" ".join(f"-l{e}" for e in self.libraries)), 2)

    def _linker(self, flags: str, via_path: Way = ()) -> Iterator[Way]:
        ways = [
            self._added(each, _through_nvcc(flags) if "nvcc-link" in each.roles else flags)
            for each in self._knobs(*_LINKS, named="(?i)ld_?flags|link")
        ]
        if self._may_run("nvcc-link"):
            ways.append(self._added(Knob("NVCC_APPEND_FLAGS"), _through_nvcc(flags)))
        if via_path and self._may_run(*_LINKS):
            ways.insert(1, via_path)
        return iter(ways)

    def _search(self, folder: str) -> Iterator[Way]:
        yield from self._linker(f"-L{folder}", self._prepended("LIBRARY_PATH", folder))
        if self._may_run("nvcc-link"):  # before the build's own -L
            yield self._added(Knob("NVCC_PREPEND_FLAGS"), f"-L{folder}")

    def _rpath(self, folder: str) -> Iterator[Way]:
        return self._linker(f"-Wl,-rpath,{folder}", self._prepended("LD_RUN_PATH", folder))

    def _loader(self, folder: str) -> Iterator[Way]:
        yield self._prepended("LD_LIBRARY_PATH", folder)

    def _set(self, assignment: str) -> Iterator[Way]:
        name, _, value = assignment.partition("=")
        if name.isidentifier():
            yield (self._edit(Knob(name), "set", value),)

    def _replace(self, words: str) -> Iterator[Way]:
        """Replace the first word by the second in any variable. With one word, drop it."""
        old, _, new = words.partition(" ")
        for knob in self.build.knobs:
            if old in knob.value.split():
                kept = (new if word == old else word for word in knob.value.split())
                yield from self._rewritten(knob, " ".join(filter(None, kept)))

    def _without(self, pattern: str) -> Iterator[Way]:
        for knob in self.build.knobs:
            separator = ":" if knob.name.endswith("PATH") else " "
            parts = knob.value.split(separator)
            kept = [each for each in parts if not re.search(pattern, each)]
            yield from self._rewritten(knob, separator.join(kept))

    def _home(self, _: str) -> Iterator[Way]:
        for knob in self.build.knobs:
            is_wrong = _NAMES_A_TOOLKIT.search(knob.name) and knob.value != CUDA_HOME
            if is_wrong and knob.name not in self.toolkit_variables:
                yield (self._edit(knob, "set", CUDA_HOME),)

    def _own_nvcc(self, _: str) -> Iterator[Way]:
        yield from self._home("")
        for knob in self._knobs("nvcc-path"):
            yield (self._edit(knob, "set", f"{CUDA_HOME}/bin/nvcc"),)
        yield self._prepended("PATH", f"{CUDA_HOME}/bin")

    def _unmix(self, _: str) -> Iterator[Way]:
        knobs = sorted(self.build.knobs, key=lambda knob: knob.name in self.toolkit_variables)
        for knob in knobs:
            yield from self._rewritten(knob, _EXTRA_TOOLKIT.sub(CUDA_HOME, knob.value))

    def _arch(self, text: str) -> Iterator[Way]:
        if text == "gpu" and self.gpu:
            number = self.gpu.removeprefix("sm_")
            # Extend PyTorch's list first: it ignores that list if any flag names an architecture.
            for knob in (e for e in self.build.knobs if e.name == "TORCH_CUDA_ARCH_LIST"):
                listed = f"{knob.value};{number[:-1]}.{number[-1]}".lstrip(";")
                yield (self._edit(knob, "set", listed),)
            yield from self._nvcc(f"-gencode arch=compute_{number},code=sm_{number}")
        text = text.removeprefix("sm_")
        if not re.fullmatch(r"known|<\d+|\d+[af]?", text):
            return
        wanted = Wanted(text, self.cuda, self.refused)
        for knob in self.build.knobs:
            yield from self._rewritten(knob, retargeted(knob.name, knob.value, wanted))
        if choice := wanted.choice():
            for knob in (e for e in self.build.knobs if e.name == "CUDAARCHS" and not e.value):
                yield (self._edit(knob, "set", choice),)
            yield from self._nvcc(flag_for(choice))


# The verbs that also concern steps which build nothing.
FOR_ANY_STEP = ("set", "replace", "without", "own-nvcc", "home", "unmix")
PLACEMENTS: dict[str, Callable[[BuildStep, str], Iterator[Way]]] = {
    "nvcc": BuildStep._nvcc,
    "compile": BuildStep._compile,
    "compile-c": partial(BuildStep._compile, is_c=True),
    "compile-fortran": BuildStep._compile_fortran,
    "include": BuildStep._include,
    "arch": BuildStep._arch,
    "link": BuildStep._link,
    "linker": BuildStep._linker,
    "search": BuildStep._search,
    "rpath": BuildStep._rpath,
    "own-libraries": BuildStep._own_libraries,
    "loader": BuildStep._loader,
    "set": BuildStep._set,
    "replace": BuildStep._replace,
    "without": BuildStep._without,
    "own-nvcc": BuildStep._own_nvcc,
    "home": BuildStep._home,
    "unmix": BuildStep._unmix,
}


def _through_nvcc(flags: str) -> str:
    if flags.startswith(_KNOWN_TO_NVCC):
        return flags
    if flags.startswith("-Wl,"):
        return f"-Xlinker {flags.removeprefix('-Wl,')}"
    return f"-Xcompiler {','.join(flags.split())}"
