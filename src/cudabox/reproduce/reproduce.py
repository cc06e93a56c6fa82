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
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.cures import is_cured, run_without_fault, without_fault
from cudabox.reproduce.differences import differences, nearer_image, other_differences
from cudabox.reproduce.drafts import Draft, Drafter
from cudabox.reproduce.project import Project
from cudabox.reproduce.reading.reader import following_also
from cudabox.reproduce.replay import Doubt, Replay
from cudabox.reproduce.replayer import Replayer, task_of
from cudabox.reproduce.suppositions import Supposition
from cudabox.reproduce.suspects import Commit, source_at
from cudabox.reproduce.verdict import PassedOver, verdict, why_no_other_toolkit_helps
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session
from cudabox.search.fix.result import FixResult

_MAY_BE_OF_THE_BUILD = ("stopped-short", "command-unknown", "target-unknown", "only-printed")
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
    cured: Replay | None = None  # without the supposed fault, if the error was seen to be gone

    @property
    def supposed(self) -> Supposition | None:
        """The fault of the machine under which the failure appears."""
        return self.deciding.draft.supposed if self.reproduced and self.deciding else None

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
    """The tries of one commit. They outlast a fault, so that those before one are listed."""

    left: list[list[Draft]] = field(default_factory=list)  # for each toolchain, its builds
    made: list[Replay] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    sound: Replay | None = None  # the reproducing try without its supposed fault
    cured: Replay | None = None  # the same, if it got further

    @property
    def reproduced(self) -> Replay | None:
        return next((each for each in self.made if each.is_reproduced), None)

    def run(self, planned: list[list[Draft]], replayer: Replayer, like: Replay | None) -> None:
        """The first toolchain finds out which build comes to the failure, and the rest keep it.

        If another commit has shown the failure in `like`, only that toolchain is tried.
        """
        self.left = [e for e in planned if e[0].spec == like.draft.spec][:1] if like else [*planned]
        # With no error to look for, one run is all that there is to learn from.
        most = _MOST_ATTEMPTS if planned[0][0].report.error else 1
        if not self.left:
            return
        chosen = self._choose_a_build(self.left.pop(0), replayer)
        latest = self.made[chosen]
        while self.left and len(self.made) < most and not self.reproduced:
            draft = self.left.pop(0)[chosen]
            why = why_no_other_toolkit_helps(latest)
            if why and draft.spec.cuda != latest.draft.spec.cuda:
                self.passed_over.append(PassedOver(draft.label, why))
            else:
                self.made.append(latest := replayer.run(draft))

    def _choose_a_build(self, builds: list[Draft], replayer: Replayer) -> int:
        """Return the first that comes to the failure, or else that may with another toolkit."""
        for at, draft in enumerate(builds):
            self.made.append(replay := replayer.run(draft))
            # A requirement that pip cannot meet may be that of one build only.
            is_of_pip = replay.doubt == "our-fault" and replay.work.specs[0].supplies.pip
            if replay.doubt not in _MAY_BE_OF_THE_BUILD and not is_of_pip:
                return at
        return next((at for at, e in enumerate(self.made) if not why_no_other_toolkit_helps(e)), 0)

    def passes_where(self, failing: Replay | None) -> bool:
        """Tell whether the same kind of build came to that failure's place, and went on."""
        if failing is None or not self.made:
            return False
        last = self.made[-1]
        theirs, ours = (each.draft.build and each.draft.build.way.kind for each in (failing, last))
        is_as_real = theirs in STAND_INS or ours not in STAND_INS
        is_built_alike = is_as_real and set(last.changes) <= set(failing.changes)
        return is_built_alike and last.outcome != "same" and last.obstacle is None


class Reproducer:
    def __init__(self, report: BugReport, project: Project, session: Session) -> None:
        self._report = report.overruled(project.request.overrides)
        self._project = project
        self._session = session
        self._available = AvailableToolchains(session, project)

    def preview(self, recipe_path: Path | None) -> Reproduction:
        """Ask the indexes what can be had, and download and run nothing."""
        read = Reproduction(self._report, None, "nothing was run", recipe_path=recipe_path)
        path = recipe_path or Path("recipe.yaml")
        has_project = self._project.folder or self._project.has_recipe
        drafter = Drafter(self._report, self._project, self._available)
        if has_project:
            self._require_a_run(drafter)
        try:
            drafts = tuple(builds[0] for builds in drafter.planned(path))
            work = Workload(task_of(drafts[0], path), self._session.store, self._session.engine)
            work.toolchains.check_resolved(work.specs[0])
            work.toolchains.missing(work.specs[0])  # raises if a compiler or tool cannot be had
            own = self._own_toolkit_passed_over([each.spec.cuda for each in drafts], drafter)
            read = replace(read, drafts=drafts, untried=drafts, passed_over=own)
            return self._with_differences(read, drafter.removal)
        except UnavailableError as error:
            if has_project and not isinstance(error, NetworkError):
                return self._cut_short((), error)
            # What the report says stands without the indexes.
            unknown = f"which toolchains can be had is unknown: {error.message}"
            return replace(read, differences=(unknown,), recipe_path=None)

    def run(self, recipe_path: Path | None) -> Reproduction:
        drafter = Drafter(self._report, self._project, self._available)
        self._require_a_run(drafter)
        folder = self._session.start_folder(f"{self._project.task.recipe.name}-repro")
        path, removal = recipe_path or folder.path / "recipe.yaml", drafter.removal
        self._available.may_download = True
        # Of the checkout, and of the commits before and after the quoted line was taken out.
        search, before, after = _Search(), _Search(), _Search()
        try:
            planned = drafter.planned(path)
            if removal:
                self._search_at(removal.parent, before, folder, path)
            failing = before.reproduced
            self._search(search, planned, folder, path, failing)
            if removal and search.passes_where(failing):
                self._search_at(removal.id, after, folder, path, failing)
            own = self._own_toolkit_passed_over([each.cuda for each in search.made], drafter)
        except UsageError:
            raise
        except CudaboxError as error:
            return self._cut_short([*before.made, *search.made], error)
        if later := self._of_later_error(search.sound, recipe_path):
            return later
        only_before = removal if failing and not search.reproduced else None
        reproduced, reason, deciding, doubt = verdict(
            self._report, before.made if only_before else search.made, own
        )
        if only_before:
            reason = f"before the commit {only_before.id[:12]}, {reason}"
        if only_before and not search.passes_where(failing):
            why = next((each.obstacle for each in search.made if each.obstacle), None)
            reason += f". Whether the checkout has it is open: {why or 'it was not built alike'}"
        folder.save(deciding.record)
        found = Reproduction(
            self._report,
            reproduced,
            reason,
            drafts=tuple(builds[0] for builds in planned),
            attempts=(*before.made, *search.made, *after.made),
            deciding=deciding,
            recipe_path=path,
            folder=folder.path,
            fault=deciding.cell.reason if deciding.outcome == "error" else None,
            passed_over=(*own, *search.passed_over),
            untried=tuple(builds[0] for builds in search.left),
            doubt=doubt,
            only_before=only_before,
            is_mended=search.passes_where(failing),
            mended_by=removal if after.passes_where(failing) else None,
            cured=before.cured if only_before else search.cured,
        )
        return self._with_differences(found, removal)

    def _of_later_error(self, sound: Replay | None, path: Path | None) -> Reproduction | None:
        """Reproduce a sound machine's error instead, if the reporter has come as far as that."""
        if sound is None or sound.error is None:
            return None
        report = following_also(self._report, sound.error, self._project.task.rules)
        if report is None:
            return None
        self._session.context.observer.note("the report also has the error of a sound machine")
        found = Reproducer(report, self._project, self._session).run(path)
        passed = f"the report's first error does not appear here: `{self._report.error_text}`"
        found = replace(found, differences=(passed, *found.differences))
        return found if found.reproduced else None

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
        if not self._project.has_recipe and not drafter.first_build:
            problem = "the report has no command to run, and the source has no CUDA build"
            raise UsageError(problem, hint="give it with --command, or your steps with --recipe")

    def _search_at(
        self, commit: str, search: _Search, run: RunFolder, path: Path, like: Replay | None = None
    ) -> None:
        """Search in the source of an earlier commit."""
        source, session = self._project.source, self._session
        assert source is not None
        try:
            folder = source_at(commit, source, session.store, run.path / f"source-{commit[:12]}")
            project = self._project.at_commit(commit, folder)
            drafter = Drafter(self._report, project, self._available)
            self._require_a_run(drafter)
            planned = drafter.planned(path)
        except (UnavailableError, UsageError) as error:  # the checkout may still show the failure
            session.context.observer.note(f"doing without {commit[:12]}: {error.message}")
            return
        self._search(search, planned, run, path, like)

    def _search(
        self,
        search: _Search,
        planned: list[list[Draft]],
        run: RunFolder,
        path: Path,
        like: Replay | None,
    ) -> None:
        """Search, and find out whether a fault that was supposed is what causes the error."""
        replayer = Replayer(self._session, run, path)
        search.run(planned, replayer, like)
        faulty = search.reproduced
        if faulty is None or faulty.draft.supposed is None:
            return
        sound = search.sound = run_without_fault(faulty, self._session, run, path)
        if is_cured(faulty, sound):
            search.cured = sound
        elif sound.is_reproduced:  # the fault was needless, so a fix may be searched for
            first = next(iter(faulty.earlier), faulty).draft
            if (plain := replayer.run(without_fault(first, path))).is_reproduced:
                search.made[search.made.index(faulty)] = plain

    def _own_toolkit_passed_over(
        self, releases: Sequence[str], drafter: Drafter
    ) -> tuple[PassedOver, ...]:
        """Say why the reporter's toolkit is not among these releases, if it is not."""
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
        is_served = not cuda or report.has_toolkit(spec.cuda) or bool(self._available.release(cuda))
        cell, machine = deciding.cell if deciding else None, self._session.context.machine
        unlike = (
            *differences(report, spec, cell, is_served, toolkits, machine),
            *other_differences(self._project, draft, deciding, removal),
        )
        reason = found.reason
        if found.reproduced is False and unlike:  # the cause may lie in any of them
            reason += f". What differed: {listed(unlike, _MOST_DIFFERENCES_IN_A_REASON, '; ')}"
        elif found.reproduced is False:
            reason += ". No difference between the machines is known"
        image = None if uses_images(toolkits) else nearer_image(report, spec)
        return replace(found, reason=reason, differences=unlike, nearer_image=image)
