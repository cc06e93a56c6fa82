"""The top level of `cudabox repro`: try toolchains and builds until the reported error appears.

A `Draft` is a recipe for one toolchain and one build, and a `Replay` is an attempt with it. The
toolchain nearest to the report goes first. If a commit has removed the source line that the error
quotes, the commits before and after the removal are tried too, to tell whether it fixed the error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.mend.patching.sites import ByHand
from cudabox.model.engines import ENGINES
from cudabox.model.errors import Cancelled, CudaboxError, NetworkError, UnavailableError, UsageError
from cudabox.model.recipe import HOST
from cudabox.model.record import Diagnosis
from cudabox.model.toolkit_sources import uses_images
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.differences import differences, nearer_image, other_differences
from cudabox.reproduce.drafts import Draft, Drafter, Plan
from cudabox.reproduce.project import Project
from cudabox.reproduce.reading.reader import with_later_error
from cudabox.reproduce.replay import Doubt, Replay
from cudabox.reproduce.replayer import Replayer, is_cured, run_without_fault, task_of, without_fault
from cudabox.reproduce.suppositions import Supposition
from cudabox.reproduce.suspects import Commit, source_at
from cudabox.reproduce.verdict import (
    PassedOver,
    verdict,
    when_interrupted,
    why_no_other_toolkit_helps,
)
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session
from cudabox.search.fix.result import FixResult

# After an attempt that ends with one of these doubts, another build command may do better.
_BUILD_DOUBTS = ("stopped-short", "command-unknown", "target-unknown", "only-printed")
_MOST_ATTEMPTS = 12
_MOST_DIFFERENCES_IN_A_REASON = 3


@dataclass(frozen=True)
class ProvedPatch:
    """A patch with which the build gets as far as before, and the reported error is gone."""

    file: Path
    content: bytes
    run: Replay  # the attempt with the patch; its `error` is the next error, if any
    folder: str = ""  # the source's path within its git checkout
    caveats: tuple[str, ...] = ()
    not_built: tuple[ByHand, ...] = ()  # similar places in the source, to be edited by hand
    is_from_clean: bool = True  # if not, its build went on from the files of an earlier one


@dataclass(frozen=True)
class Reproduction:
    report: BugReport
    reproduced: bool | None
    reason: str
    differences: tuple[str, ...] = ()
    nearer_image: str | None = None
    drafts: tuple[Draft, ...] = ()  # the likeliest build on each toolchain, in order
    attempts: tuple[Replay, ...] = ()
    deciding: Replay | None = None  # the attempt on which the verdict rests
    recipe_path: Path | None = None
    folder: Path | None = None
    fix: FixResult | None = None
    patch: ProvedPatch | None = None
    fault: str | None = None  # a failure of cudabox itself, so the answer is incomplete
    passed_over: tuple[PassedOver, ...] = ()
    untried: tuple[Draft, ...] = ()
    doubt: Doubt | None = None
    only_before: Commit | None = None  # the failure appears before it, and not in the checkout
    is_mended: bool = False  # an earlier commit fails, and the checkout builds past that place
    mended_by: Commit | None = None  # if the failure is gone right after that commit
    cured: Replay | None = None  # the rerun without the simulated fault, if it got further

    @property
    def supposed(self) -> Supposition | None:
        """The simulated fault of the machine under which the failure appears."""
        return self.deciding.draft.supposed if self.reproduced and self.deciding else None

    @property
    def draft(self) -> Draft | None:
        return self.deciding.draft if self.deciding else next(iter(self.drafts), None)

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The diagnosis of the deciding attempt's error, which need not be its cell's first."""
        attempt = self.deciding
        diagnosis = attempt.cell.diagnosis if attempt else None
        error = attempt.error if attempt else None
        if error and not (diagnosis and error.text in diagnosis.evidence):
            return error.diagnosis
        return diagnosis


@dataclass
class _Search:
    """The attempts on one commit. The caller holds this, so that they survive an exception."""

    remaining: Plan = field(default_factory=list)  # each toolchain's builds
    attempts: list[Replay] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    control: Replay | None = None  # the reproducing attempt, rerun without its simulated fault
    cured: Replay | None = None  # that rerun, if it got further

    @property
    def reproduced(self) -> Replay | None:
        return next((each for each in self.attempts if each.is_reproduced), None)

    def run(self, planned: Plan, replayer: Replayer, failing: Replay | None) -> None:
        """Try each build on the first toolchain, then the best build on the other toolchains.

        `failing` is an attempt on another commit. If given, only its toolchain is tried.
        """
        self.remaining = list(planned)
        if failing:
            self.remaining = [each for each in planned if each[0].spec == failing.draft.spec][:1]
        # With no error to look for, one run is all that there is to learn from.
        most = _MOST_ATTEMPTS if planned[0][0].report.error else 1
        if not self.remaining:
            return
        chosen = self._choose_a_build(self.remaining.pop(0), replayer)
        latest = self.attempts[chosen]
        while self.remaining and len(self.attempts) < most and not self.reproduced:
            draft = self.remaining.pop(0)[chosen]
            why = why_no_other_toolkit_helps(latest)
            if why and draft.spec.cuda != latest.draft.spec.cuda:
                self.passed_over.append(PassedOver(draft.label, why))
            else:
                self.attempts.append(latest := replayer.run(draft))

    def _choose_a_build(self, builds: list[Draft], replayer: Replayer) -> int:
        """Return the index of the first adequate build, or of one that a new toolkit may help."""
        for at, draft in enumerate(builds):
            self.attempts.append(replay := replayer.run(draft))
            # A requirement that pip cannot meet may be that of one build only.
            may_be_pip_failure = replay.doubt == "our-fault" and replay.work.specs[0].supplies.pip
            if replay.doubt not in _BUILD_DOUBTS and not may_be_pip_failure:
                return at
        ends = enumerate(map(why_no_other_toolkit_helps, self.attempts))
        return next((at for at, why in ends if not why), 0)

    def gets_past(self, failing: Replay | None) -> bool:
        """Tell whether the last attempt built as `failing` did, and got past its error."""
        if failing is None or not self.attempts:
            return False
        last = self.attempts[-1]
        if _is_stand_in(last) and not _is_stand_in(failing):
            return False
        is_built_alike = set(last.changes) <= set(failing.changes)
        return is_built_alike and last.outcome != "same" and last.obstacle is None


def _is_stand_in(attempt: Replay) -> bool:
    """Tell whether cudabox made up the build command, for want of the project's own."""
    return attempt.draft.build is not None and attempt.draft.build.method.kind in STAND_INS


class Reproducer:
    def __init__(self, report: BugReport, project: Project, session: Session) -> None:
        self._report = report.with_overrides(project.request.overrides)
        self._project = project
        self._session = session
        self._available = AvailableToolchains(session, project)

    def preview(self, recipe_path: Path | None) -> Reproduction:
        """Plan the attempts for --dry-run. This asks the package indexes, but runs nothing."""
        result = Reproduction(self._report, None, "nothing was run", recipe_path=recipe_path)
        path = recipe_path or Path("recipe.yaml")
        has_project = self._project.folder or self._project.has_recipe
        drafter = Drafter(self._report, self._project, self._available)
        if has_project:
            self._require_runnable_build(drafter)
        try:
            drafts = tuple(builds[0] for builds in drafter.planned(path))
            work = Workload(task_of(drafts[0], path), self._session.store, self._session.engine)
            work.toolchains.check_resolved(work.specs[0])
            work.toolchains.missing(work.specs[0])  # raises if a compiler or tool cannot be had
            skipped = self._skipped_toolkit([each.spec.cuda for each in drafts], drafter)
            result = replace(result, drafts=drafts, untried=drafts, passed_over=skipped)
            return self._with_differences(result, drafter.removal)
        except UnavailableError as error:
            if has_project and not isinstance(error, NetworkError):
                return self._cut_short((), error)
            # What was read from the report can be shown even without the indexes.
            unknown = f"which toolchains can be had is unknown: {error.message}"
            return replace(result, differences=(unknown,), recipe_path=None)

    def run(self, recipe_path: Path | None) -> Reproduction:
        drafter = Drafter(self._report, self._project, self._available)
        self._require_runnable_build(drafter)
        folder = self._session.start_folder(f"{self._project.task.recipe.name}-repro")
        path, removal = recipe_path or folder.path / "recipe.yaml", drafter.removal
        self._available.may_download = True
        # Search the checkout, and the commits before and after the quoted line was removed.
        search, before, after = _Search(), _Search(), _Search()
        try:
            planned = drafter.planned(path)
            if removal:
                self._search_at(removal.parent, before, folder, path)
            failing = before.reproduced
            self._search(search, planned, folder, path, failing)
            if removal and search.gets_past(failing):
                self._search_at(removal.id, after, folder, path, failing)
            skipped = self._skipped_toolkit([each.cuda for each in search.attempts], drafter)
        except UsageError:
            raise
        except CudaboxError as error:
            return self._cut_short([*before.attempts, *search.attempts], error)
        except Cancelled:
            seen = when_interrupted(self._report, self._project, folder.path)
            result = Reproduction(self._report, None, seen, fault="interrupted", doubt="our-fault")
            return replace(result, attempts=(*before.attempts, *search.attempts))
        if later := self._try_later_error(search.control, recipe_path):
            return later
        only_before = removal if failing and not search.reproduced else None
        reproduced, reason, deciding, doubt = verdict(
            self._report, before.attempts if only_before else search.attempts, skipped
        )
        if only_before:
            reason = f"before the commit {only_before.id[:12]}, {reason}"
        if only_before and not search.gets_past(failing):
            why = next((each.obstacle for each in search.attempts if each.obstacle), None)
            reason += f". Whether the checkout has it is open: {why or 'it was not built alike'}"
        folder.save(deciding.record)
        found = Reproduction(
            self._report,
            reproduced,
            reason,
            drafts=tuple(builds[0] for builds in planned),
            attempts=(*before.attempts, *search.attempts, *after.attempts),
            deciding=deciding,
            recipe_path=path,
            folder=folder.path,
            fault=deciding.cell.reason if deciding.outcome == "error" else None,
            passed_over=(*skipped, *search.passed_over),
            untried=tuple(builds[0] for builds in search.remaining),
            doubt=doubt,
            only_before=only_before,
            is_mended=search.gets_past(failing),
            mended_by=removal if after.gets_past(failing) else None,
            cured=before.cured if only_before else search.cured,
        )
        return self._with_differences(found, removal)

    def _try_later_error(self, control: Replay | None, path: Path | None) -> Reproduction | None:
        """Reproduce the error of the rerun without a simulated fault, if the report has it too."""
        if control is None or control.error is None:
            return None
        report = with_later_error(self._report, control.error, self._project.task.rules)
        if report is None:
            return None
        self._session.context.observer.note("the report also has the error of a sound machine")
        found = Reproducer(report, self._project, self._session).run(path)
        note = f"the report's first error does not appear here: `{self._report.error_text}`"
        found = replace(found, differences=(note, *found.differences))
        return found if found.reproduced else None

    def _cut_short(self, tried: Sequence[Replay], error: CudaboxError) -> Reproduction:
        why = "cudabox could not go on after the tries listed" if tried else "it could not be tried"
        result = Reproduction(self._report, None, why, attempts=tuple(tried))
        return replace(result, fault=str(error), doubt="our-fault")

    def _require_runnable_build(self, drafter: Drafter) -> None:
        engine = self._session.context.settings.engine
        if engine and ENGINES[engine].warning and HOST not in self._project.task.allowed:
            problem = f"a report's commands are a stranger's, and {engine} does not hold them in"
            raise UsageError(problem, hint="use another engine, or if you trust it, --allow host")
        if not self._project.has_recipe and not drafter.first_build:
            problem = "the report has no command to run, and the source has no CUDA build"
            raise UsageError(problem, hint="give it with --command, or your steps with --recipe")

    def _search_at(
        self,
        commit: str,
        search: _Search,
        run: RunFolder,
        path: Path,
        failing: Replay | None = None,
    ) -> None:
        """Search in the source of an earlier commit."""
        source, session = self._project.source, self._session
        assert source is not None
        try:
            folder = source_at(commit, source, session.store, run.path / f"source-{commit[:12]}")
            project = self._project.at_commit(commit, folder)
            drafter = Drafter(self._report, project, self._available)
            self._require_runnable_build(drafter)
            planned = drafter.planned(path)
        except (UnavailableError, UsageError) as error:  # the checkout may still show the failure
            session.context.observer.note(f"doing without {commit[:12]}: {error.message}")
            return
        self._search(search, planned, run, path, failing)

    def _search(
        self, search: _Search, planned: Plan, run: RunFolder, path: Path, failing: Replay | None
    ) -> None:
        """Run the search. If a simulated fault shows the error, rerun without it as a control."""
        replayer = Replayer(self._session, run, path)
        search.run(planned, replayer, failing)
        faulty = search.reproduced
        if faulty is None or faulty.draft.supposed is None:
            return
        control = search.control = run_without_fault(faulty, self._session, run, path)
        if is_cured(faulty, control):
            search.cured = control
        elif control.is_reproduced:  # the fault was needless, so a fix may be searched for
            first = next(iter(faulty.earlier), faulty).draft
            if (plain := replayer.run(without_fault(first, path))).is_reproduced:
                search.attempts[search.attempts.index(faulty)] = plain

    def _skipped_toolkit(self, releases: Sequence[str], drafter: Drafter) -> tuple[PassedOver, ...]:
        """Return why the reporter's toolkit is not among these releases, or () if it is."""
        cuda = self._report.value("cuda")
        if cuda is None or any(map(self._report.has_toolkit, releases)):
            return ()
        if "cuda" in self._project.fixed_axes:
            why = "--set chooses another version"
        elif not self._available.release(cuda):
            why = "it cannot be had here"
        else:
            components = sorted(drafter.components)
            lacking = [each for each in components if not self._available.release(cuda, [each])]
            why = f"it cannot be had here with {', '.join(lacking or components)}"
        return (PassedOver(f"CUDA {cuda}", why),)

    def _with_differences(self, found: Reproduction, removal: Commit | None) -> Reproduction:
        report, draft, deciding = self._report, found.draft, found.deciding
        assert draft is not None
        spec = replace(draft.spec, cuda=deciding.cuda) if deciding else draft.spec
        cuda, toolkits = report.value("cuda"), self._project.task.toolkits
        offered = not cuda or report.has_toolkit(spec.cuda) or bool(self._available.release(cuda))
        cell, machine = deciding.cell if deciding else None, self._session.context.machine
        notes = (
            *differences(report, spec, cell, offered, toolkits, machine),
            *other_differences(self._project, draft, deciding, removal),
        )
        reason = found.reason
        if found.reproduced is False and notes:  # the cause may lie in any of them
            reason += f". What differed: {listed(notes, _MOST_DIFFERENCES_IN_A_REASON, '; ')}"
        elif found.reproduced is False:
            reason += ". No difference between the machines is known"
        image = None if uses_images(toolkits) else nearer_image(report, spec)
        return replace(found, reason=reason, differences=notes, nearer_image=image)
