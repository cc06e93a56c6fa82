"""From a bug report to a verdict: the nearest toolchain first, then what the report leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.mend.patching.sites import ByHand
from cudabox.model.engines import ENGINES
from cudabox.model.errors import CudaboxError, NetworkError, UnavailableError, UsageError
from cudabox.model.recipe import HOST
from cudabox.model.record import Diagnosis
from cudabox.model.toolkit_sources import uses_images
from cudabox.model.versions import is_within
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.builds import Build
from cudabox.reproduce.differences import differences, nearer_image, source_differences
from cudabox.reproduce.drafts import Draft, Drafter, distinct
from cudabox.reproduce.nearest import picks
from cudabox.reproduce.obstacles import Doubt
from cudabox.reproduce.project import Project
from cudabox.reproduce.replays import Replay, Replayer, task_of
from cudabox.reproduce.supplies import components_for
from cudabox.reproduce.suspects import Commit, removal_of_quoted_line, source_at
from cudabox.reproduce.verdict import (
    PassedOver,
    fails_with_any_toolkit,
    is_reporters_toolkit,
    is_worded_otherwise,
    verdict,
)
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session
from cudabox.search.fix.result import FixResult
from cudabox.toolchain.interface import Spec

_MAY_BE_OF_THE_BUILD = ("stopped-short", "command-unknown", "target-unknown")
_MOST_ATTEMPTS = 12
_MOST_DIFFERENCES_IN_A_REASON = 3


@dataclass(frozen=True)
class ProvedPatch:
    """A patch with which the build comes as far as before, and the reported error is gone."""

    file: Path
    content: bytes
    run: Replay  # with the patch; its `error` is the one that follows, if any
    folder: str = ""  # of the source within its checkout
    caveats: tuple[str, ...] = ()
    not_built: tuple[ByHand, ...] = ()  # places like those that it edits


@dataclass(frozen=True)
class Reproduction:
    report: BugReport
    reproduced: bool | None
    reason: str
    differences: tuple[str, ...] = ()
    nearer_image: str | None = None
    drafts: tuple[Draft, ...] = ()  # the likeliest build on each toolchain, in order
    attempts: tuple[Replay, ...] = ()
    deciding: Replay | None = None
    recipe_path: Path | None = None
    folder: Path | None = None
    fix: FixResult | None = None
    patch: ProvedPatch | None = None
    fault: str | None = None  # cudabox's own, which leaves the answer incomplete
    passed_over: tuple[PassedOver, ...] = ()
    untried: tuple[Draft, ...] = ()
    doubt: Doubt | None = None
    only_before: Commit | None = None  # the failure appears before it, and not in the checkout
    is_mended: bool = False  # the checkout comes as far, and does not have the failure
    mended_by: Commit | None = None  # if the failure is gone right after that commit

    @property
    def draft(self) -> Draft | None:
        return self.deciding.draft if self.deciding else next(iter(self.drafts), None)

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The cell's is of its first error, and the reported one may be a later one."""
        attempt = self.deciding
        said = attempt.cell.diagnosis if attempt else None
        if attempt and attempt.error and not (said and attempt.error.text in said.evidence):
            return attempt.error.diagnosis
        return said


@dataclass
class _Search:
    """How far a search has come. It outlasts a fault, so that the tries before one are listed."""

    left: list[list[Draft]] = field(default_factory=list)  # for each toolchain, its builds
    made: list[Replay] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)

    @property
    def is_reproduced(self) -> bool:
        return any(each.is_reproduced for each in self.made)

    def passes_where(self, failing: Replay) -> bool:
        """Tell whether the same kind of build came to that failure's place, and went on."""
        kinds = [e.draft.build and e.draft.build.way.kind for e in (failing, *self.made[-1:])]
        return any(
            last.outcome != "same"
            and last.obstacle is None
            and (kinds[0] in STAND_INS or kinds[1] not in STAND_INS)
            and set(last.changes) <= set(failing.changes)
            for last in self.made[-1:]
        )


class Reproducer:
    def __init__(self, report: BugReport, project: Project, session: Session) -> None:
        self._report = report.overruled(project.request.overrides)
        self._project = project
        self._session = session
        task = project.task
        self._available = AvailableToolchains(
            session.store, session.engine, task.toolkits, task.needs.image, project.fixed_systems
        )

    def preview(self, recipe_path: Path | None) -> Reproduction:
        """Asks the indexes what can be had, and downloads and runs nothing."""
        read = Reproduction(self._report, None, "nothing was run", recipe_path=recipe_path)
        path = recipe_path or Path("recipe.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)  # its source is found from there
        drafter = Drafter(self._report, self._project, self._available, path.parent)
        if has_project := self._project.folder or self._project.has_recipe:
            self._require_a_run(drafter)
        try:
            drafts = tuple(builds[0] for builds in self._drafts(drafter))
            task, session = task_of(drafts[0], self._project, path), self._session
            work = Workload(task, session.store, session.engine)
            work.toolchains.check_resolved(work.specs[0])
            work.toolchains.missing(work.specs[0])  # raises if a compiler or tool cannot be had
            own = self._own_toolkit_passed_over([each.spec.cuda for each in drafts], drafter)
            read = replace(read, drafts=drafts, untried=drafts, passed_over=(own,) if own else ())
            return self._with_differences(read, self._removal(drafter))
        except UnavailableError as error:
            if has_project and not isinstance(error, NetworkError):
                return self._cut_short((), error)
            # What the report says stands without the indexes.
            unknown = f"which toolchains can be had is unknown: {error.message}"
            return replace(read, differences=(unknown,), recipe_path=None)

    def run(self, recipe_path: Path | None) -> Reproduction:
        report, project = self._report, self._project
        drafter = Drafter(report, project, self._available, Path())
        self._require_a_run(drafter)
        folder = self._session.start_folder(f"{project.task.recipe.name}-repro")
        path = recipe_path or folder.path / "recipe.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)  # its source is found from there
        drafter.folder, self._available.may_download = path.parent, True
        replayer = Replayer(report, project, self._session, folder, path)
        search, earlier, after = _Search(), _Search(), _Search()
        removal = self._removal(drafter)
        try:
            planned = self._drafts(drafter)
            search.left = list(planned)
            if removal:
                self._search_at(removal.parent, earlier, folder, path)
            failing = earlier.made[-1] if earlier.is_reproduced else None
            if failing:  # later sources need a try only on the same toolchain
                search.left = [e for e in planned if e[0].spec == failing.draft.spec][:1]
            self._search(search, replayer)
            if removal and failing and search.passes_where(failing):
                self._search_at(removal.id, after, folder, path, failing.draft.spec)
            own = self._own_toolkit_passed_over([each.cuda for each in search.made], drafter)
        except UsageError:
            raise
        except CudaboxError as error:
            return self._cut_short([*earlier.made, *search.made], error)
        only_before = removal if failing and not search.is_reproduced else None
        decided = verdict(report, earlier.made if only_before else search.made, own)
        deciding, reason = decided.deciding, decided.reason
        is_mended = failing is not None and search.passes_where(failing)
        if only_before:
            reason = f"before the commit {only_before.id[:12]}, {reason}"
        if only_before and not is_mended:
            why = next((each.obstacle for each in search.made if each.obstacle), None)
            reason += f". Whether the checkout has it is open: {why or 'it was not built alike'}"
        folder.save(deciding.record)
        found = Reproduction(
            report,
            decided.reproduced,
            reason,
            drafts=tuple(builds[0] for builds in planned),
            attempts=(*earlier.made, *search.made, *after.made),
            deciding=deciding,
            recipe_path=path,
            folder=folder.path,
            fault=deciding.cell.reason if deciding.outcome == "error" else None,
            passed_over=(*([own] if own else ()), *search.passed_over),
            untried=tuple(builds[0] for builds in search.left),
            doubt=decided.doubt,
            only_before=only_before,
            is_mended=is_mended,
            mended_by=removal if failing and after.passes_where(failing) else None,
        )
        return _saying_what_differed(self._with_differences(found, removal))

    def _cut_short(self, made: Sequence[Replay], error: CudaboxError) -> Reproduction:
        why = "cudabox could not go on after the tries listed" if made else "it could not be tried"
        return Reproduction(
            self._report, None, why, attempts=tuple(made), fault=str(error), doubt="our-fault"
        )

    def _require_a_run(self, drafter: Drafter) -> None:
        engine = self._session.context.settings.engine
        if engine and ENGINES[engine].warning and HOST not in self._project.task.allowed:
            problem = f"a report's commands are a stranger's, and {engine} does not hold them in"
            raise UsageError(problem, hint="use another engine, or if you trust it, --allow host")
        if not self._project.has_recipe and not drafter.builds({}):
            problem = (
                "cudabox finds no command to run in the report, nor a CUDA build in the source"
            )
            raise UsageError(problem, hint="give it with --command, or your steps with --recipe")

    def _removal(self, drafter: Drafter) -> Commit | None:
        files = self._project.files if self._project.source else None
        return removal_of_quoted_line(self._report, files, drafter.suspects) if files else None

    def _components(self, build: Build | None) -> set[str]:
        return components_for(self._report, build) | set(self._project.components)

    def _drafts(self, drafter: Drafter) -> list[list[Draft]]:
        build, usual = next(iter(drafter.builds({})), None), self._project.usual_versions
        pytorch = build is not None and build.way.pytorch is not None
        chosen = picks(self._report, self._available, self._components(build), usual, pytorch)
        if not chosen:
            hint = "`cudabox images` and `cudabox doctor` tell more"
            raise UnavailableError("no version of CUDA can be had", hint=hint)
        return distinct(builds for pick in chosen for builds in drafter.drafts(pick))

    def _search_at(
        self, commit: str, search: _Search, run: RunFolder, path: Path, only: Spec | None = None
    ) -> None:
        """Search in the source of an earlier commit, on all toolchains or on `only` one."""
        report, source, session = self._report, self._project.source, self._session
        assert source is not None
        try:
            folder = source_at(commit, source, session.store, run.path / f"source-{commit[:12]}")
            project = self._project.at_commit(commit, folder)
            drafter = Drafter(report, project, self._available, path.parent)
            self._require_a_run(drafter)
            drafts = self._drafts(drafter)
            search.left = [each for each in drafts if each[0].spec == only][:1] if only else drafts
        except (UnavailableError, UsageError) as error:  # the checkout may still show the failure
            session.context.observer.note(f"doing without {commit[:12]}: {error.message}")
            return
        self._search(search, Replayer(report, project, session, run, path))

    def _search(self, search: _Search, replayer: Replayer) -> None:
        """The first toolchain finds out which build comes to the failure, and the rest keep it."""
        # With no error to look for, one run is all that there is to learn from.
        most, chosen = _MOST_ATTEMPTS if self._report.error else 1, None
        while search.left and len(search.made) < most and not search.is_reproduced:
            builds = search.left.pop(0)
            stuck = next((e for e in search.made if fails_with_any_toolkit(self._report, e)), None)
            if stuck and chosen is None and builds[0].spec.cuda != stuck.draft.spec.cuda:
                why = f"with CUDA {stuck.cuda} the build has an error that no toolkit changes"
                search.passed_over.append(PassedOver(builds[0].label, why))
                continue
            for at in [chosen or 0] if search.made else range(len(builds)):
                search.made.append(replay := replayer.run(builds[at]))
                # A requirement that pip cannot meet may be that of one build only.
                is_of_pip = replay.doubt == "our-fault" and replay.work.specs[0].supplies.pip
                if replay.doubt not in _MAY_BE_OF_THE_BUILD and not is_of_pip:
                    chosen = at
                    break

    def _own_toolkit_passed_over(
        self, releases: Sequence[str], drafter: Drafter
    ) -> PassedOver | None:
        """Say why the reporter's toolkit is not among these releases."""
        cuda = self._report.value("cuda")
        if cuda is None or any(is_reporters_toolkit(self._report, each) for each in releases):
            return None
        components = sorted(self._components(next(iter(drafter.builds({})), None)))
        if "cuda" in self._project.fixed_axes:
            why = "--set chooses another version"
        elif not self._available.release(cuda):
            why = "it cannot be had here"
        else:
            lacking = [each for each in components if not self._available.release(cuda, [each])]
            why = f"it cannot be had here with {', '.join(lacking or components)}"
        return PassedOver(f"CUDA {cuda}", why)

    def _with_differences(self, found: Reproduction, removal: Commit | None) -> Reproduction:
        report, draft, deciding = self._report, found.draft, found.deciding
        assert draft is not None
        cell, toolkits = deciding.cell if deciding else None, self._project.task.toolkits
        spec: Spec = (
            replace(draft.spec, cuda=cell.toolchain.cuda) if cell and cell.toolchain else draft.spec
        )
        cuda = report.value("cuda")
        is_served = (
            cuda is None or is_within(spec.cuda, cuda) or bool(self._available.release(cuda))
        )
        unlike = [
            *differences(report, spec, cell, is_served, toolkits, self._session.context.machine),
            *source_differences(report, self._project.folder),
            *draft.differences,
        ]
        if removal:
            unlike.append(
                "the quoted source line is not in this checkout: "
                f"the last commit to change it is {removal.id[:12]}"
            )
        if deciding and deciding.changes:
            unlike.append(f"to get past other errors, it has: {'; '.join(deciding.changes)}")
        if report.not_run:
            unlike.append(f"these were not run: {listed([f'`{each}`' for each in report.not_run])}")
        if deciding and deciding.keeps_going:
            unlike.append("other errors come first here, so the build goes on past them")
        if is_worded_otherwise(report, deciding):
            unlike.append("the error has other words here, which are known to mean the same fault")
        if self._project.has_recipe:
            unlike.append("the steps are the recipe's, and not the reporter's commands")
        image = None if uses_images(toolkits) else nearer_image(report, spec)
        return replace(found, differences=tuple(unlike), nearer_image=image)


def _saying_what_differed(found: Reproduction) -> Reproduction:
    """Only "not reproduced" needs this: the cause may lie in any of the differences."""
    if found.reproduced is not False:
        return found
    if not found.differences:
        return replace(found, reason=f"{found.reason}. No difference between the machines is known")
    named = listed(found.differences, _MOST_DIFFERENCES_IN_A_REASON, "; ")
    return replace(found, reason=f"{found.reason}. What differed: {named}")
