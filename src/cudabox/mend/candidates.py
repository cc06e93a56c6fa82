"""Turn the diagnosis of a failed try into proposals for `loop.py`, the least invasive first.

A *remedy* is abstract, such as `link -lcuda` or `cuda older`. A *way* is a tuple of edits that
carries it out in this build. A *port* is an edit of a source file for a newer toolkit.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from cudabox.analysis.diagnosis.diagnose import Found, diagnose, matches
from cudabox.analysis.diagnosis.remedies import VERBS, Remedy, parse_remedies
from cudabox.analysis.diagnosis.signature import identity
from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.logs.faults import (
    failing_commands,
    is_from_cuda_code,
    missing_in_text,
    tells_of_absence,
)
from cudabox.logs.log import Log
from cudabox.mend.architectures import Wanted, kept_for_dependents, refused_in, stops_at_ptx
from cudabox.mend.changes import Edits, TriedChange
from cudabox.mend.dependents import variables_depended_on
from cudabox.mend.edits import Edit, TextEdit, ToolchainEdit, keeps_toolchain
from cudabox.mend.knobs import read_build
from cudabox.mend.loop import Proposal
from cudabox.mend.patching.build_guards import Since
from cudabox.mend.patching.dialects import Dialect, build_paths, dialect_of
from cudabox.mend.patching.files import EditedFiles
from cudabox.mend.patching.hidden import hidden_faults
from cudabox.mend.patching.proposals import answers_to, source_edit
from cudabox.mend.patching.rewrites import applies_since, rewrites
from cudabox.mend.patching.settings import written_into
from cudabox.mend.patching.sites import ByHand, Rewrite
from cudabox.mend.patching.torch_ports import installed_torch
from cudabox.mend.placements import FOR_ANY_STEP, PLACEMENTS, BuildStep
from cudabox.mend.standards import shows_cpp20
from cudabox.mend.supplies import edits_for_remedy
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import VERSION_AXES, Value
from cudabox.model.record import Diagnosis
from cudabox.model.versions import Range, series, version_order
from cudabox.project.files import StoredFiles
from cudabox.project.readers.shell import files_run_by
from cudabox.runner.plan.workload import Workload
from cudabox.store.trees import read_listing
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.tools.cuda_builds import newest_of_each_series, releases_for_cuda

Proposer = Callable[[TriedChange], Iterable[Proposal[Edit]]]

_SOURCE_FAULT = "what ports and includes mend"  # the `fault` that their proposals share
_HAS_DEPENDENTS = (
    "the build names or tests something by this architecture: choose another, and change that too"
)
_URGENT_COST, _PORT_COST = -2, -1  # remedies cost 0 or more, and the cheapest is tried first
_MOST_STARTING_STEPS = 3
_MOST_LIBRARIES = 4
_OLDEST_COMPILER = 9  # the oldest major version to guess at
_COMPILER_MAJORS = range(7, 30)  # those that a remedy's range may select

# Guesses by the kind of diagnosis, in case it has no remedy or none that helps.
_GUESSES = {
    "toolkit": "cuda older | cuda newer",
    "architecture": "cuda newer | cuda older",
    "host-compiler": "compiler older | compiler newer | cuda newer",
    "unknown": "cuda ends | gcc system",
}
# Code that fails to compile may be valid for another toolchain. A crash gets no such guess.
_COMPILE_GUESSES = "cuda ends | gcc system"
_CPP20 = Remedy("compile", "-std=c++20")
# In a cell with two toolkits, any error may come from using a file of the wrong one.
_WITH_TWO_TOOLKITS = "home | unmix"
# `edit` remedies with their symptoms. Projects word these failures freely, so no rule has them.
_EDITS_BY_SYMPTOM = {
    "cuda-limit": r"(?i)support(?!ed gpu)|tested",
    "nvtx-target": r"(?i)nvtx|nvToolsExt|NOTFOUND",
    "without-gpu": r"(Error|Exception): .*(?i:cuda|gpu)|^AssertionError",
    "nvcc-from-path": r"/bin/nvcc\W.*(No such file|not found)",
}
_ERROR_PREFIX = re.compile(r"^\S+ (fatal |catastrophic )?error:")
_TOOLKIT_NAME = re.compile(r"(?i)cuda|thrust|\b(lib|l)?(cu|nv|npp)\w")
_HIDES = re.compile(  # options that silence an error without mending it
    r"unresolved-symbols|allow-shlib-undefined|noinhibit-exec|multiple-definition|muldefs"
    r"|\bundefs\b|NDEBUG|allow-unsupported-compiler|rpath[ ,=]\S*/stubs\b"
)


def diagnosed(trials: Trials, *, as_patch: bool = False) -> Proposer:
    """Return a proposer of the remedies that the diagnosis names, and of guesses.

    With `as_patch`, each is written into the project's files, or dropped if it cannot be.
    """

    def propose(tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if not (tried.log and (failure := tried.trial.failure)):
            return
        causes = diagnose(tried.log, tried.work.task.rules, trials.witness(failure))
        candidates = Candidates(tried.work, tried.trial)
        chosen = {e.key for e in tried.edits if isinstance(e, ToolchainEdit)} & set(VERSION_AXES)
        for each in candidates.proposals(causes, tried.files, as_patch=as_patch):
            # A second choice of a version would only undo the first.
            if not any(isinstance(e, ToolchainEdit) and e.key in chosen for e in each.edits):
                yield each

    return propose


def ported(trials: Trials) -> Proposer:
    """Return a proposer of the ports and includes that the compiler's errors call for."""

    def propose(tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if not (tried.sites and tried.log and (failure := tried.trial.failure)):
            return
        # Take every rule's match, since a diagnosis would merge or drop some errors.
        found = list(matches(tried.log, tried.work.task.rules, trials.witness(failure)))
        if edit := source_edit(answers_to(tried.sites, found), tried.files):
            why = "the compiler asks for it"
            yield Proposal((edit,), why, _SOURCE_FAULT, _PORT_COST, is_sure=True, has_rounds=True)

    return propose


def hidden_in(passed: TriedChange) -> list[Rewrite | ByHand]:
    """Return the ports that a passing change still needs, though no compiler reports an error."""
    files, record = passed.files, passed.trial.record
    if record.toolchain is None:
        return []
    is_unchecked = stops_at_ptx(_build_texts(passed.trial, files).values(), record.toolchain.cuda)
    return list(hidden_faults(files, record, stops_at_ptx=is_unchecked))


def by_hand_in(failed: TriedChange) -> list[ByHand]:
    """Return the places that the user must port: in sources, and in lists of architectures."""
    places = [each for each in answers_to(failed.sites) if isinstance(each, ByHand)]
    diagnosis = failed.trial.record.diagnosis
    if diagnosis is None:
        return places
    lists = _lists_that_must_stay(failed.trial, failed.files, "known", diagnosis)
    return places + [each for each in lists if each.file in failed.files.paths]


def _build_texts(trial: Trial, files: EditedFiles) -> dict[str, tuple[str, Dialect]]:
    """Return the build files by their paths, and each step's variables and command as a script."""
    reached = [each for n in trial.path for each in files_run_by(files, n.step.run, n.directory)]
    texts = {path: (files.text(path), dialect_of(path)) for path in build_paths(files, reached)}
    for node in trial.path:
        lines = [*map("=".join, node.variables.items()), node.step.run]
        texts[f"step {node.step.name}"] = "\n".join(lines), "shell"
    return texts


def _lists_that_must_stay(
    trial: Trial, files: EditedFiles, asked: str, diagnosis: Diagnosis
) -> list[ByHand]:
    """Return where the remedy `arch ASKED` would change a value that the build depends on."""
    cuda = trial.record.toolchain.cuda if trial.record.toolchain else ""
    if (wanted := Wanted.for_remedy(asked, cuda, " ".join(diagnosis.evidence))) is None:
        return []
    texts = _build_texts(trial, files)
    wanted = replace(wanted, depended_on=variables_depended_on(texts.values()))
    return [
        ByHand(path, text.count("\n", 0, each.start) + 1, each.text, _HAS_DEPENDENTS)
        for path, (text, dialect) in texts.items()
        for each in kept_for_dependents(text, dialect, wanted)
    ]


def has_reached(proposal: Proposal[Edit], tried: TriedChange) -> bool:
    """Tell whether the log shows a proposal's flags on the compile command that fails."""
    remedy, diagnosis = proposal.remedy, tried.trial.record.diagnosis
    if not (isinstance(remedy, Remedy) and remedy.verb in ("nvcc", "compile", "compile-c")):
        return False
    if not (tried.log and diagnosis and diagnosis.phase == "compile" and diagnosis.evidence):
        return False
    variables = [each.variable for each in proposal.edits if isinstance(each, TextEdit)]
    if "NVCC_APPEND_FLAGS" in variables and is_from_cuda_code(diagnosis.evidence[0]):
        return True  # nvcc reads that variable itself, after all other flags
    commands = failing_commands(tried.log)
    return bool(commands) and all(_takes_effect(remedy.argument, each) for each in commands)


def _takes_effect(flags: str, command: Sequence[str]) -> bool:
    if flags.startswith("-std="):  # the last one counts
        return [word for word in command if word.startswith("-std=")][-1:] == [flags]
    return set(flags.split()) <= set(command)


def _fault_of(cause: Found) -> str:
    """Name a fault as the other proposers do, so that their proposals count as alternatives."""
    if missing := missing_in_text("\n".join(cause.diagnosis.evidence)):
        return missing[0].name
    if any(each.verb in ("header", "port") for each in cause.remedies):
        return _SOURCE_FAULT
    return identity(cause)


def _is_a_standard(remedy: Remedy) -> bool:
    return re.fullmatch(r"-std=c\+\+[12]\d", remedy.argument) is not None


def _hides_the_failure(edit: Edit) -> bool:
    if not isinstance(edit, TextEdit):
        return False
    is_for_loader = edit.variable in ("LD_LIBRARY_PATH", "LD_RUN_PATH", "LD_PRELOAD")
    added = set(re.split("[ :]", edit.text)) - set(re.split("[ :]", edit.old))
    return any(_HIDES.search(word) or (is_for_loader and "/stubs" in word) for word in added)


class Candidates:
    """The proposals for one failed trial of a workload with one cell."""

    def __init__(self, work: Workload, trial: Trial) -> None:
        assert trial.failure is not None
        self._work = work
        self._trial, self._log_path = trial, trial.failure.outcome.log
        self._toolchain = trial.failure.state.toolchain.record
        tree = read_listing(work.store, trial.failure.state.tree) or {}
        files = StoredFiles(work.store, tree)
        self._reached = [files_run_by(files, each.step.run, each.directory) for each in trial.path]
        self._builds = list(map(read_build, self._reached, (each.variables for each in trial.path)))
        self._names = [node.step.name for node in trial.path]
        self._failing = self._names.index(trial.record.failed_step or "")

    @cached_property
    def _shows_cpp20(self) -> bool:
        return shows_cpp20(Log.read(self._log_path))

    def proposals(
        self, causes: Sequence[Found], files: EditedFiles, *, as_patch: bool
    ) -> list[Proposal[Edit]]:
        """Return a proposal for each way of each remedy and guess, the likeliest first."""
        diagnosis = self._trial.record.diagnosis
        if diagnosis is None:
            return []
        first = causes[0] if causes else Found(diagnosis)
        remedies = self._remedies(diagnosis, first, causes[1:])
        guesses = [_CPP20] if self._shows_cpp20 and diagnosis.kind == "project" else []
        guesses += _guesses(diagnosis, causes)
        guesses = [each for each in guesses if each not in remedies]
        ranked, cuda, torch = [], self._toolchain.cuda, installed_torch(self._toolchain)
        for place, remedy in enumerate([*remedies, *guesses]):
            cause = remedies.get(remedy, first)
            error = " ".join(cause.diagnosis.evidence)
            paths = [] if _HIDES.search(remedy.argument) else self.build_paths(files)
            rewritten: list[Edits] = list(rewrites(remedy, files, paths, cuda, error, torch))
            ways = self._recipe_ways(remedy, cause, files, as_patch)
            if as_patch:
                if remedy.verb == "arch" and (rewritten or re.match("<|known", remedy.argument)):
                    ways = []  # an added list of architectures would conflict with the file's
                raised = rewritten[-1] if rewritten and "-std=" in remedy.argument else ()
                added = self._in_files(ways, applies_since(remedy, cuda, error), files)
                ways = [*rewritten, *(raised + each for each in added)]
            else:
                ways += rewritten
            for rank, edits in enumerate(ways):
                # A library that refuses the standard buries the project's errors under its own.
                is_urgent = _is_a_standard(remedy) and rank == 0 and "#error" in error
                proposal = Proposal(
                    edits,
                    cause.diagnosis.cause,
                    fault=_fault_of(cause),
                    cost=_URGENT_COST if is_urgent else VERBS[remedy.verb],
                    is_guess=remedy in guesses,
                    is_workaround=not keeps_toolchain(edits),
                    remedy=remedy,
                )
                # The likeliest two ways of each remedy go before the long shots of the first.
                is_in_place = as_patch and edits in rewritten
                ranked.append(((not is_in_place, rank // 2, place, rank), proposal))
        return [proposal for _, proposal in sorted(ranked, key=lambda pair: pair[0])]

    def _recipe_ways(
        self, remedy: Remedy, cause: Found, files: EditedFiles, as_patch: bool
    ) -> list[Edits]:
        """Return the harmless ways that change variables, commands or the toolchain."""
        verb, argument = remedy.verb, remedy.argument
        if verb == "arch" and _lists_that_must_stay(self._trial, files, argument, cause.diagnosis):
            return []
        if verb not in PLACEMENTS:
            return [(each,) for each in dict.fromkeys(self._toolchain_edits(verb, argument))]
        steps, ways = list(self._build_steps(verb, cause)), list[Edits]()
        if as_patch:  # a patch reruns all steps, so prefer `cmake` to `cmake --build`
            steps.sort(key=lambda step: not any(each.roles for each in step.build.knobs))
        for step in steps:
            with suppress(re.error):  # a user's rule may have an invalid regex
                ways += step.ways(remedy, as_patch=as_patch)
        return [way for way in dict.fromkeys(ways) if not any(map(_hides_the_failure, way))]

    def _remedies(
        self, diagnosis: Diagnosis, first: Found, others: Sequence[Found]
    ) -> dict[Remedy, Found]:
        """Return the remedies other than guesses, each with the first cause that calls for it."""
        remedies: dict[Remedy, Found] = {}
        for cause in (first, *(each for each in others if not each.is_weak)):
            # If a rule offers two standards, take C++20 only where the errors show C++20 code.
            skips_cpp20 = sum(map(_is_a_standard, cause.remedies)) > 1 and not self._shows_cpp20
            offered = (each for each in cause.remedies if not (skips_cpp20 and each == _CPP20))
            remedies |= {each: cause for each in offered if each not in remedies}
        if self._work.task.recipe.extra_toolkits:
            remedies |= {e: first for e in parse_remedies(_WITH_TWO_TOOLKITS) if e not in remedies}
        for name, symptom in _EDITS_BY_SYMPTOM.items():
            if re.search(symptom, " ".join(diagnosis.evidence)):
                remedies.setdefault(Remedy("edit", name), first)
        newest = max((each.argument for each in remedies if _is_a_standard(each)), default="")
        return {e: remedies[e] for e in remedies if not _is_a_standard(e) or e.argument == newest}

    def build_paths(self, files: EditedFiles, step: str | None = None) -> list[str]:
        """Return the build files that a step reads, or else the failing step and those before."""
        steps = [self._names.index(step)] if step else range(self._failing + 1)
        reached = [each for n in steps for each in self._reached[n]]
        return build_paths(files, reached, self._trial.path[steps[-1]].directory)

    def _in_files(self, ways: Sequence[Edits], since: Since, files: EditedFiles) -> Iterator[Edits]:
        """Yield changes of variables as edits of files, for the toolkits from `since` on."""
        for way in ways:
            texts = [each for each in way if isinstance(each, TextEdit) and each.variable]
            edits = [written_into(self.build_paths(files, e.steps[0]), e, since) for e in texts]
            if len(edits) == len(way) and all(each.texts(files) for each in edits):
                yield tuple(edits)

    def _toolchain_edits(self, verb: str, argument: str) -> Iterable[ToolchainEdit]:
        if verb in ("component", "package"):
            return edits_for_remedy(verb, argument, self._work, self._trial.cell)
        if verb in ("gcc", "compiler"):
            return self._compilers(verb, argument)
        if verb == "tool" and argument not in Spec.of(self._trial.cell).supplies.tools:
            return [ToolchainEdit("tools", argument)]
        if verb == "pip":
            return self._pip(argument)
        return self._toolkits(argument) if verb == "cuda" else ()

    def _build_steps(self, verb: str, cause: Found) -> Iterator[BuildStep]:
        """Yield the steps at which a change may start: the latest first, to rerun the least."""
        building = [n for n, build in enumerate(self._builds) if build.builds] or [self._failing]
        starts = [n for n in reversed(building) if n <= self._failing]
        starts = [*starts[: _MOST_STARTING_STEPS - 1], *starts[-1:]]
        if verb == "loader" or verb in FOR_ANY_STEP:
            starts = [self._failing] if verb == "loader" else [self._failing, *starts]
            building = list(range(len(self._builds)))
        step = self._trial.failed_step
        libraries = list(dict.fromkeys(name for e in self._builds for name in e.libraries))
        for start in dict.fromkeys(starts or [self._failing]):
            later = [start, *(n for n in building if n > start)]
            yield BuildStep(
                self._builds[start],
                tuple(self._names[n] for n in later),
                self._toolchain.cuda,
                cause.file,
                refused_in(" ".join(cause.diagnosis.evidence)),
                step.gpu.arch if step and step.gpu else None,
                tuple(self._work.task.recipe.extra_toolkits),
                libraries[:_MOST_LIBRARIES],
            )

    def toolkits_on_offer(self, *, large: bool = False) -> list[ToolchainEdit]:
        """Return an edit for each toolkit but the cell's own, oldest first.

        With `large`, return only the toolkits that are a long download, and otherwise none of them.
        """
        toolchains, system = self._work.toolchains, self._trial.cell.text("os")
        current, edits = self._toolchain.cuda, []
        with suppress(UnavailableError):
            catalogue = toolchains.supplier.catalogue(system)
            for each in (e for e in catalogue.series() if catalogue.is_large(e) == large):
                [value] = toolchains.versions.resolve("cuda", Value(each, each), system)
                is_resolved = ("cuda", each, system) not in toolchains.versions.unresolved
                if is_resolved and value.text != current:
                    name = value.text if each == series(current) and value.text else each
                    edits.append(ToolchainEdit("cuda", name, value.text))
        return edits

    def _toolkits(self, which: str) -> list[ToolchainEdit]:
        """`which` is `older`, `newer`, `ends` for the oldest and newest, or a range of versions."""
        current = version_order(self._toolchain.cuda)
        span = Range.parse(which)
        fitting = [e for e in self.toolkits_on_offer() if span is None or (e.release or "") in span]
        if span and not fitting:  # only a range from the diagnosis justifies a long download
            large = self.toolkits_on_offer(large=True)
            return [each for each in large if (each.release or "") in span][-1:]
        older = [each for each in reversed(fitting) if each.version < current]
        newer = [each for each in fitting if each.version > current]

        def landmarks(side: Sequence[ToolchainEdit]) -> list[ToolchainEdit]:
            """The nearest, the nearest of another major version, and the farthest."""
            others = [each for each in side if each.version[0] != current[0]]
            return [*side[:1], *others[:1], *side[-1:]]

        if which == "ends":
            return [*older[-1:], *newer[-1:]]
        sides = {"older": [older], "newer": [newer]}.get(which, [older, newer])
        return [each for side in sides for each in landmarks(side)]

    def _compilers(self, verb: str, which: str) -> Iterator[ToolchainEdit]:
        """`which` is `older`, `newer`, `system` for the base system's gcc, or a range."""
        name, _, version = self._toolchain.compiler.partition(" ")
        current = version_order(version)[0]
        if which == "system":
            toolchains = self._work.toolchains
            default = toolchains.supplier.gcc_of(toolchains.with_system(self._work.specs[0]).os)
            if default and (name, str(current)) != ("gcc", default):
                yield ToolchainEdit("gcc", default)
            return
        if span := Range.parse(which):
            majors = [n for n in _COMPILER_MAJORS if str(n) in span]
            majors = sorted(majors, key=lambda major: abs(major - current))
        else:
            majors = [current + 1, current + 2] if which == "newer" else [current - 1, current - 2]
            majors = [major for major in majors if major >= _OLDEST_COMPILER]
        is_clang = verb == "compiler" and name == "clang"
        for major in [each for each in majors if each != current][:2]:
            yield ToolchainEdit("clang" if is_clang else "gcc", str(major))

    def _pip(self, text: str) -> Iterator[ToolchainEdit]:
        """`text` is a requirement, or a name with `older`, `newer` or `for-cuda` (this toolkit)."""
        name, _, which = text.partition(" ")
        supplies, tools = Spec.of(self._trial.cell).supplies, self._work.toolchains.tools
        if not which:
            if text not in supplies.pip:
                yield ToolchainEdit("pip", text)
            return
        installed = re.search(rf"(?:^| \+ ){re.escape(name)} ([\d.]+)", self._toolchain.tools)
        version = installed[1] if installed else None
        if not supplies.has_python or (version is None and which != "for-cuda"):
            return
        with suppress(UnavailableError):
            releases = newest_of_each_series(tools.versions("pip", name, supplies))
            current = version_order(series(version or "0"))
            if which == "for-cuda":
                cuda = self._toolchain.cuda
                chosen = releases_for_cuda(tools.index(supplies), name, releases, cuda)[:2]
            else:
                older = [e for e in reversed(releases) if version_order(series(e)) < current]
                newer = [e for e in releases if version_order(series(e)) > current]
                side = older if which == "older" else newer
                chosen = [*side[:1], *side[3:4]]  # the nearest series, and the fourth nearest
            yield from (ToolchainEdit("pip", f"{name}=={e}") for e in chosen if e != version)


def no_toolkit_can_cause(diagnosis: Diagnosis) -> bool:
    """Tell whether a build fails because something is missing that no toolkit contains."""
    if diagnosis.kind in ("toolkit", "architecture", "host-compiler") or not diagnosis.evidence:
        return False
    error = _ERROR_PREFIX.sub("", diagnosis.evidence[0])
    return tells_of_absence(error) and not _TOOLKIT_NAME.search(error)


def _guesses(diagnosis: Diagnosis, causes: Sequence[Found]) -> tuple[Remedy, ...]:
    if has_trait(diagnosis, Trait.HIDDEN_BY_OTHER_COMPILERS) or no_toolkit_can_cause(diagnosis):
        return ()
    if diagnosis.kind == "project":
        return parse_remedies(_COMPILE_GUESSES) if diagnosis.phase == "compile" else ()
    diagnosed_verbs = {remedy.verb for each in causes[:1] for remedy in each.remedies}
    guesses = parse_remedies(_GUESSES.get(diagnosis.kind, ""))
    return tuple(each for each in guesses if each.verb not in diagnosed_verbs)
