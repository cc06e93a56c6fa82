"""From a failure to the changes worth trying, the least invasive first."""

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

Source = Callable[[TriedChange], Iterable[Proposal[Edit]]]

_IN_THE_SOURCE = "what ports and includes mend"
_HAS_DEPENDENTS = (
    "the build names or tests something by this architecture: choose another, and change that too"
)
_BEFORE_PORTS = -2  # a cost
_MOST_SCOPES = 3
_MOST_LIBRARIES = 4
_OLDEST_COMPILER = 9

# For when a diagnosis has no remedy of its own, or none that helps.
_BY_KIND = {
    "toolkit": "cuda older | cuda newer",
    "architecture": "cuda newer | cuda older",
    "host-compiler": "compiler older | compiler newer | cuda newer",
    "unknown": "cuda ends | gcc system",
}
# Code that does not compile may be right for another toolchain, but a crash is not set-up.
_IF_IT_ONLY_SEEMS_WRONG = "cuda ends | gcc system"
_CPP20 = Remedy("compile", "-std=c++20")
# Whatever the error, it may come of taking something from the wrong one.
_WITH_TWO_TOOLKITS = "home | unmix"
# Edits for failures that each project words in its own way, so that no rule names them.
_IN_THE_PROJECTS_WORDS = {
    "cuda-limit": r"(?i)support(?!ed gpu)|tested",
    "nvtx-target": r"(?i)nvtx|nvToolsExt|NOTFOUND",
    "without-gpu": r"(Error|Exception): .*(?i:cuda|gpu)|^AssertionError",
    "nvcc-from-path": r"/bin/nvcc\W.*(No such file|not found)",
}
_PLACE_OR_TOOL = re.compile(r"^\S+ (fatal |catastrophic )?error:")
_MAY_BE_A_TOOLKITS = re.compile(r"(?i)cuda|thrust|\b(lib|l)?(cu|nv|npp)\w")
_HIDES = re.compile(
    r"unresolved-symbols|allow-shlib-undefined|noinhibit-exec|multiple-definition|muldefs"
    r"|\bundefs\b|NDEBUG|allow-unsupported-compiler|rpath[ ,=]\S*/stubs\b"
)


def diagnosed(trials: Trials, *, as_patch: bool = False) -> Source:
    """Return the source of the remedies that the diagnosis names, and of guesses.

    `as_patch` writes each into the project's files, and drops those that cannot be.
    """

    def propose(tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if not (tried.log and (failure := tried.trial.failure)):
            return
        causes = diagnose(tried.log, tried.work.task.rules, trials.witness(failure))
        candidates, chosen = Candidates(tried.work, tried.trial), _versions(tried.edits)
        for each in candidates.of(causes, tried.files, as_patch=as_patch):
            if not _versions(each.edits) & chosen:  # a second choice would only undo the first
                yield each

    return propose


def ported(trials: Trials) -> Source:
    """Return the source of the ports and includes that a compiler asks for, all in one proposal."""

    def propose(tried: TriedChange) -> Iterator[Proposal[Edit]]:
        if not (tried.sites and tried.log and (failure := tried.trial.failure)):
            return
        # Each error's own match, where a diagnosis would merge or drop some.
        found = list(matches(tried.log, tried.work.task.rules, trials.witness(failure)))
        if edit := source_edit(answers_to(tried.sites, found), tried.files):
            why = "the compiler asks for it"
            yield Proposal((edit,), why, _IN_THE_SOURCE, cost=-1, is_sure=True, has_rounds=True)

    return propose


def hidden_in(passed: TriedChange) -> list[Rewrite | ByHand]:
    """Return the ports that a passing change still lacks, since no compiler asks for them."""
    files, record = passed.files, passed.trial.record
    if record.toolchain is None:
        return []
    is_unchecked = stops_at_ptx(_build_texts(passed.trial, files).values(), record.toolchain.cuda)
    return list(hidden_faults(files, record, stops_at_ptx=is_unchecked))


def by_hand_in(failed: TriedChange) -> list[ByHand]:
    """Return the places that take judgement: in sources, and in lists of architectures."""
    places = [each for each in answers_to(failed.sites) if isinstance(each, ByHand)]
    said = failed.trial.record.diagnosis
    lists = _lists_that_must_stay(failed.trial, failed.files, "known", said) if said else []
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
    trial: Trial, files: EditedFiles, asked: str, said: Diagnosis
) -> list[ByHand]:
    """Return where the remedy `arch ASKED` would change a value that the build depends on."""
    cuda = trial.record.toolchain.cuda if trial.record.toolchain else ""
    if (wanted := Wanted.by(asked, cuda, " ".join(said.evidence))) is None:
        return []
    texts = _build_texts(trial, files)
    wanted = replace(wanted, depended_on=variables_depended_on(texts.values()))
    return [
        ByHand(path, text.count("\n", 0, each.start) + 1, each.text, _HAS_DEPENDENTS)
        for path, (text, dialect) in texts.items()
        for each in kept_for_dependents(text, dialect, wanted)
    ]


def has_reached(proposal: Proposal[Edit], tried: TriedChange) -> bool:
    """Tell whether the flags that a proposal adds were seen to get to the compile that fails."""
    remedy, said = proposal.remedy, tried.trial.record.diagnosis
    if not (isinstance(remedy, Remedy) and remedy.verb in ("nvcc", "compile", "compile-c")):
        return False
    if not (tried.log and said and said.phase == "compile" and said.evidence):
        return False
    variables = [each.variable for each in proposal.edits if isinstance(each, TextEdit)]
    if "NVCC_APPEND_FLAGS" in variables and is_from_cuda_code(said.evidence[0]):
        return True  # nvcc reads that itself, after all other flags
    commands = failing_commands(tried.log)
    return bool(commands) and all(_takes_effect(remedy.argument, each) for each in commands)


def _takes_effect(flags: str, command: Sequence[str]) -> bool:
    if flags.startswith("-std="):  # the last one counts
        return [word for word in command if word.startswith("-std=")][-1:] == [flags]
    return set(flags.split()) <= set(command)


def _fault_of(cause: Found) -> str:
    """Name it as the other sources do, so that their proposals count as its alternatives."""
    if missing := missing_in_text("\n".join(cause.diagnosis.evidence)):
        return missing[0].name
    if any(each.verb in ("header", "port") for each in cause.remedies):
        return _IN_THE_SOURCE
    return identity(cause)


def _is_a_standard(remedy: Remedy) -> bool:
    return re.fullmatch(r"-std=c\+\+[12]\d", remedy.argument) is not None


def _versions(edits: Sequence[Edit]) -> set[str]:
    return {e.key for e in edits if isinstance(e, ToolchainEdit) and e.key in VERSION_AXES}


def hides_the_failure(edit: Edit) -> bool:
    if not isinstance(edit, TextEdit):
        return False
    is_for_loader = edit.variable in ("LD_LIBRARY_PATH", "LD_RUN_PATH", "LD_PRELOAD")
    added = set(re.split("[ :]", edit.text)) - set(re.split("[ :]", edit.old))
    return any(_HIDES.search(word) or (is_for_loader and "/stubs" in word) for word in added)


class Candidates:
    """For one failed trial of a workload with one cell."""

    def __init__(self, work: Workload, trial: Trial) -> None:
        assert trial.failure is not None
        self._work = work
        self._trial = trial
        self._toolchain = trial.failure.state.toolchain.record
        tree = read_listing(work.store, trial.failure.state.tree) or {}
        files = StoredFiles(work.store, tree)
        self._reached = [files_run_by(files, each.step.run, each.directory) for each in trial.path]
        self._builds = list(map(read_build, self._reached, (each.variables for each in trial.path)))
        self._names = [node.step.name for node in trial.path]
        self._failing = self._names.index(trial.record.failed_step or "")

    @cached_property
    def _shows_cpp20(self) -> bool:
        failure = self._trial.failure
        return failure is not None and shows_cpp20(Log.read(failure.outcome.log))

    def of(
        self, causes: Sequence[Found], files: EditedFiles, *, as_patch: bool
    ) -> list[Proposal[Edit]]:
        said = self._trial.record.diagnosis
        if said is None:
            return []
        first = causes[0] if causes else Found(said)
        remedies = self._remedies(said, first, causes[1:])
        guesses = [_CPP20] if self._shows_cpp20 and said.kind == "project" else []
        guesses = [each for each in (*guesses, *_guesses(said, causes)) if each not in remedies]
        ranked, torch = [], installed_torch(self._toolchain)
        for place, remedy in enumerate([*remedies, *guesses]):
            cause = remedies.get(remedy, first)
            must_stay = remedy.verb == "arch" and _lists_that_must_stay(
                self._trial, files, remedy.argument, cause.diagnosis
            )
            found = dict.fromkeys(() if must_stay else self._ways(remedy, cause, as_patch))
            ways = [way for way in found if not any(map(hides_the_failure, way))]
            error, cuda = " ".join(cause.diagnosis.evidence), self._toolchain.cuda
            paths = [] if _HIDES.search(remedy.argument) else self.build_paths(files)
            rewritten: list[Edits] = list(rewrites(remedy, files, paths, cuda, error, torch))
            if as_patch:
                since = applies_since(remedy, cuda, error)
                if remedy.verb == "arch" and (rewritten or re.match("<|known", remedy.argument)):
                    ways = []  # a second list would fight with the first
                first_edits = rewritten[-1] if rewritten and "-std=" in remedy.argument else ()
                ways = [*rewritten, *(first_edits + e for e in self._written(ways, since, files))]
            else:
                ways += rewritten
            for rank, edits in enumerate(ways):
                # A library that refuses the standard buries the project's errors under its own.
                is_urgent = _is_a_standard(remedy) and rank == 0 and "#error" in error
                proposal = Proposal(
                    edits,
                    cause.diagnosis.cause,
                    fault=_fault_of(cause),
                    cost=_BEFORE_PORTS if is_urgent else VERBS[remedy.verb],
                    is_guess=remedy in guesses,
                    is_workaround=not keeps_toolchain(edits),
                    remedy=remedy,
                )
                # The likeliest two ways of each remedy go before the long shots of the first.
                is_in_place = as_patch and edits in rewritten
                ranked.append(((not is_in_place, rank // 2, place, rank), proposal))
        return [proposal for _, proposal in sorted(ranked, key=lambda pair: pair[0])]

    def _remedies(
        self, said: Diagnosis, first: Found, others: Sequence[Found]
    ) -> dict[Remedy, Found]:
        """Return the remedies that are no guess, each with the first cause that calls for it."""
        remedies: dict[Remedy, Found] = {}
        for cause in (first, *(each for each in others if not each.is_weak)):
            # A rule that offers two standards cannot tell which of them the code needs.
            is_idle = sum(map(_is_a_standard, cause.remedies)) > 1 and not self._shows_cpp20
            own = (each for each in cause.remedies if not (is_idle and each == _CPP20))
            remedies |= {each: cause for each in own if each not in remedies}
        if self._work.task.recipe.extra_toolkits:
            remedies |= {e: first for e in parse_remedies(_WITH_TWO_TOOLKITS) if e not in remedies}
        for name, sign in _IN_THE_PROJECTS_WORDS.items():
            if re.search(sign, " ".join(said.evidence)):
                remedies.setdefault(Remedy("edit", name), first)
        newest = max((each.argument for each in remedies if _is_a_standard(each)), default="")
        return {e: remedies[e] for e in remedies if not _is_a_standard(e) or e.argument == newest}

    def build_paths(self, files: EditedFiles, step: str | None = None) -> list[str]:
        """Return the build files that a step reads, or else the failing step and those before."""
        steps = [self._names.index(step)] if step else range(self._failing + 1)
        reached = [each for n in steps for each in self._reached[n]]
        return build_paths(files, reached, self._trial.path[steps[-1]].directory)

    def _written(self, ways: Sequence[Edits], since: Since, files: EditedFiles) -> Iterator[Edits]:
        """Yield changes of variables as edits of files, for the toolkits from `since` on."""
        for way in ways:
            texts = [each for each in way if isinstance(each, TextEdit) and each.variable]
            edits = [written_into(self.build_paths(files, e.steps[0]), e, since) for e in texts]
            if len(edits) == len(way) and all(each.texts(files) for each in edits):
                yield tuple(edits)

    def _ways(self, remedy: Remedy, cause: Found, as_patch: bool) -> Iterator[Edits]:
        if remedy.verb not in PLACEMENTS:
            yield from ((each,) for each in self._toolchain_edits(remedy.verb, remedy.argument))
            return
        steps = list(self._build_steps(remedy.verb, cause))
        if as_patch:  # it reruns all steps, so `cmake` goes before `cmake --build`
            steps.sort(key=lambda step: not any(each.roles for each in step.build.knobs))
        for step in steps:
            with suppress(re.error):  # in a user's rule
                yield from step.ways(remedy, as_patch=as_patch)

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
        """The failing step first: the steps before a change stay cached."""
        building = [n for n, build in enumerate(self._builds) if build.builds] or [self._failing]
        starts = [n for n in reversed(building) if n <= self._failing]
        starts = [*starts[: _MOST_SCOPES - 1], *starts[-1:]]
        if verb == "loader" or verb in FOR_ANY_STEP:
            starts = [self._failing, *(starts if verb in FOR_ANY_STEP else ())]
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

        `large` chooses those that are a long download, instead of the others.
        """
        toolchains, system = self._work.toolchains, self._trial.cell.text("os")
        here, edits = self._toolchain.cuda, []
        with suppress(UnavailableError):
            catalogue = toolchains.supplier.catalogue(system)
            for each in (e for e in catalogue.series() if catalogue.is_large(e) == large):
                [value] = toolchains.versions.resolve("cuda", Value(each, each), system)
                is_resolved = ("cuda", each, system) not in toolchains.versions.unresolved
                if is_resolved and value.text != here:
                    name = value.text if each == series(here) and value.text else each
                    edits.append(ToolchainEdit("cuda", name, value.text))
        return edits

    def _toolkits(self, which: str) -> list[ToolchainEdit]:
        here = version_order(self._toolchain.cuda)
        span = Range.parse(which)
        fitting = [e for e in self.toolkits_on_offer() if span is None or (e.release or "") in span]
        if span and not fitting:  # the diagnosis points to a large one, so it is no guess
            large = self.toolkits_on_offer(large=True)
            return [each for each in large if (each.release or "") in span][-1:]
        older = [each for each in reversed(fitting) if each.version < here]
        newer = [each for each in fitting if each.version > here]

        def landmarks(side: Sequence[ToolchainEdit]) -> list[ToolchainEdit]:
            """The nearest, the nearest of another major version, and the farthest."""
            others = [each for each in side if each.version[0] != here[0]]
            return [*side[:1], *others[:1], *side[-1:]]

        if which == "ends":
            return [*older[-1:], *newer[-1:]]
        sides = {"older": [older], "newer": [newer]}.get(which, [older, newer])
        return [each for side in sides for each in landmarks(side)]

    def _compilers(self, verb: str, which: str) -> Iterator[ToolchainEdit]:
        name, _, version = self._toolchain.compiler.partition(" ")
        here = version_order(version)[0]
        if which == "system":
            toolchains = self._work.toolchains
            own = toolchains.supplier.gcc_of(toolchains.with_system(self._work.specs[0]).os)
            if own and (name, str(here)) != ("gcc", own):
                yield ToolchainEdit("gcc", own)
            return
        if span := Range.parse(which):
            majors = [n for n in range(_OLDEST_COMPILER - 2, 30) if str(n) in span]
            majors = sorted(majors, key=lambda major: abs(major - here))
        else:
            majors = [here + 1, here + 2] if which == "newer" else [here - 1, here - 2]
            majors = [major for major in majors if major >= _OLDEST_COMPILER]
        is_clang = verb == "compiler" and name == "clang"
        for major in [each for each in majors if each != here][:2]:
            yield ToolchainEdit("clang" if is_clang else "gcc", str(major))

    def _pip(self, text: str) -> Iterator[ToolchainEdit]:
        """`torch for-cuda` stands for the releases that were built for this toolkit."""
        name, _, which = text.partition(" ")
        supplies, tools = Spec.of(self._trial.cell).supplies, self._work.toolchains.tools
        if not which:
            yield from [ToolchainEdit("pip", text)] if text not in supplies.pip else []
            return
        installed = re.search(rf"(?:^| \+ ){re.escape(name)} ([\d.]+)", self._toolchain.tools)
        had = installed[1] if installed else None
        if not supplies.has_python or (had is None and which != "for-cuda"):
            return
        with suppress(UnavailableError):
            releases = newest_of_each_series(tools.versions("pip", name, supplies))
            here = version_order(series(had or "0"))
            if which == "for-cuda":
                cuda = self._toolchain.cuda
                chosen = releases_for_cuda(tools.index(supplies), name, releases, cuda)[:2]
            else:
                older = [each for each in reversed(releases) if version_order(series(each)) < here]
                newer = [each for each in releases if version_order(series(each)) > here]
                side = older if which == "older" else newer
                chosen = [*side[:1], *side[3:4]]
            yield from (ToolchainEdit("pip", f"{name}=={e}") for e in chosen if e != had)


def no_toolkit_can_cause(said: Diagnosis) -> bool:
    """Tell whether a failure is for want of something that is no part of any toolkit."""
    if said.kind in ("toolkit", "architecture", "host-compiler") or not said.evidence:
        return False
    error = _PLACE_OR_TOOL.sub("", said.evidence[0])
    return tells_of_absence(error) and not _MAY_BE_A_TOOLKITS.search(error)


def _guesses(said: Diagnosis, causes: Sequence[Found]) -> tuple[Remedy, ...]:
    if has_trait(said, Trait.HIDDEN_BY_OTHER_COMPILERS) or no_toolkit_can_cause(said):
        return ()
    if said.kind == "project":
        return parse_remedies(_IF_IT_ONLY_SEEMS_WRONG) if said.phase == "compile" else ()
    led = {remedy.verb for each in causes[:1] for remedy in each.remedies}
    guesses = parse_remedies(_BY_KIND.get(said.kind, ""))
    return tuple(each for each in guesses if each.verb not in led)
