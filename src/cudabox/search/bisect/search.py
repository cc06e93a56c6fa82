"""`cudabox bisect`: find where along one axis a cell's result changes.

A *point* is a version or commit, and a *row* is the list of points from --good to --bad. The
search checks both ends, then probes inside each gap between differing results. A gap that cannot
shrink is a *boundary*. It may be searched again on a finer row: patch releases, or a merged branch.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.analysis.declarations import Declarations
from cudabox.analysis.diagnosis.siblings import Siblings
from cudabox.analysis.matrix.findings import find, no_cuda_note
from cudabox.analysis.matrix.numbers import Shift, shifts
from cudabox.mend.trials import Trials
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, UsageError
from cudabox.model.recipe import COMPILER_AXES, VERSION_AXES, Cell, Value
from cudabox.model.record import CellRecord
from cudabox.model.versions import version_order
from cudabox.runner.plan.workload import Workload, too_many_cells
from cudabox.runner.results.verdicts import conclude
from cudabox.runner.session import Session
from cudabox.search.bisect.boundaries import gaps, likely_next_round, next_probes
from cudabox.search.bisect.criterion import BAD, GOOD, Criterion, FailureCriterion, NoAnswerError
from cudabox.search.bisect.headers import changed_declarations
from cudabox.search.bisect.numbers import ExactCriterion, NoisyCriterion, is_printed
from cudabox.search.bisect.probes import Prober
from cudabox.search.bisect.result import Bisection, Boundary, Point, WantedMetric
from cudabox.search.bisect.sass import sass_diff
from cudabox.search.bisect.scales import check_axis, scale_of, short

_MAX_PREFETCHED = 2
_MAX_KERNELS_DISASSEMBLED = 3


@dataclass(frozen=True)
class BisectOptions:
    good: str
    bad: str
    axis: str = "cuda"
    patches: bool = False
    match: str | None = None
    metric: WantedMetric | None = None

    def __post_init__(self) -> None:
        if self.patches and self.axis == "source":
            raise UsageError("commits have no patch releases", where="--patches")
        if self.metric and self.match:
            raise UsageError("it follows a failure, and --metric a number", where="--match")
        kernel = self.metric.kernel if self.metric else None
        for pattern, where in ((self.match, "--match"), (kernel, "--kernel")):
            try:
                re.compile(pattern or "")
            except (re.error, RecursionError, OverflowError) as error:
                raise UsageError("not a regular expression", hint=str(error), where=where) from None


def bisect(session: Session, work: Workload, options: BisectOptions) -> Bisection:
    check_axis(work.task.recipe, options.axis)
    return _Bisector(session, work, options).run()


def _cell_to_vary(work: Workload, axis: str) -> Cell:
    """Return the one cell to vary. Raise if the cells differ in more than the axis."""
    varied: Sequence[str] = COMPILER_AXES if axis in COMPILER_AXES else (axis,)
    if axis == "source":  # its values are repositories, and the commits are those of one
        varied = ()
    cells = {
        replace(cell, axes={a: v for a, v in cell.axes.items() if a not in varied}).id: cell
        for cell in work.plan.cells
    }
    if len(cells) > 1:
        raise too_many_cells(list(cells))
    return work.plan.cells[0]


class _Bisector:
    def __init__(self, session: Session, work: Workload, options: BisectOptions) -> None:
        is_timed = options.metric and is_printed(work.task.recipe, options.metric)
        self._work = work
        self._options = options
        self._cell = cell = _cell_to_vary(work, options.axis)
        self._scale = scale = scale_of(work, cell, options.axis, options.patches)
        row = scale.between(scale.point(options.good, "--good"), scale.point(options.bad, "--bad"))
        self._all_points = list(row)  # `_refine` inserts the points of finer rows
        self._trials = trials = Trials(session, work, "bisect")
        self._max_parallel = 1 if is_timed else work.store.context.settings.jobs
        self._notes: list[str] = []
        recipe = replace(work.task.recipe, known_failures=(), bisect_match=options.match)
        if options.axis == "cuda":  # so that NVIDIA's images use one OS for all these versions
            axes = {**recipe.matrix.axes, "cuda": tuple(Value(each, each) for each in row)}
            recipe = replace(recipe, matrix=replace(recipe.matrix, axes=axes, rows={}, include=()))
        if options.metric:  # the measured files are kept, to be disassembled at a boundary
            steps = (replace(s, artifacts=(*s.artifacts, *s.kernels)) for s in recipe.steps)
            recipe = replace(recipe, steps=tuple(steps))
        task = replace(work.task, recipe=recipe)
        self._prober = prober = Prober(work, trials, scale, options.axis, cell, task)
        self._criterion: Criterion
        if not options.metric:
            self._criterion = FailureCriterion(prober, options.match)
        elif is_timed:
            self._criterion = NoisyCriterion(prober, options.metric, task.request.repeat)
        else:
            self._criterion = ExactCriterion(prober, options.metric)

    def run(self) -> Bisection:
        row, code, problem = list(self._all_points), ExitCode.AS_EXPECTED, None
        boundaries: list[Boundary] = []
        try:
            self._check_ends(row)
            found = [self._boundary(gap) for gap in list(self._narrow(row))]
            boundaries = [each for each in found if each]
            if not boundaries:
                code, problem = ExitCode.INCOMPLETE, "no two neighbours show the change"
        except NoAnswerError as ending:
            code, problem = ending.code, ending.problem
        except Cancelled:
            code, problem = ExitCode.INTERRUPTED, "interrupted"
        probes = self._prober.probes
        for point in (each for boundary in boundaries for each in boundary.untested):
            if point.value in probes and probes[point.value].is_fault:
                code, problem = ExitCode.INCOMPLETE, f"{point.value} was not tried: {point.reason}"
        points = tuple(self._point(each) for each in self._all_points if each in probes)
        cells = tuple(each.cell for each in points if each.cell)
        self._save(cells)
        held, varying = _common_and_varying(cells, self._options.axis)
        notes = [*self._notes, *varying, *self._caveats(points), no_cuda_note(cells)]
        return Bisection(
            recipe=self._work.task.recipe.name,
            axis=self._options.axis,
            command=self._command(),
            folder=self._trials.folder.path,
            held=held,
            points=points,
            boundaries=tuple(boundaries),
            notes=tuple(dict.fromkeys(filter(None, notes))),
            exit_code=code,
            problem=problem,
            metric=self._options.metric,
        )

    def _check_ends(self, row: Sequence[str]) -> None:
        prober, good, bad = self._prober, row[0], row[-1]
        prober.require_available(good, "--good")
        prober.require_available(bad, "--bad")
        first_round = next_probes({0: GOOD, len(row) - 1: BAD}, self._max_parallel)
        prober.prefetch_toolkits([good, bad, *(row[each] for each in first_round)])
        if common := self._common_gcc(good, bad):
            prober.restart_with({"gcc": Value(common, common)})
            try:
                return self._criterion.check_ends(good, bad)
            except NoAnswerError as ending:
                self._notes.append(
                    f"with gcc {common} for both ends {ending.problem.partition(';')[0]}, "
                    "so the compiler has a part in this: try --axis gcc too"
                )
                prober.restart_with({})
        return self._criterion.check_ends(good, bad)

    def _common_gcc(self, good: str, bad: str) -> str | None:
        """Return a gcc for both ends, if the cell names none and they would get different ones."""
        cell = self._cell
        if self._options.axis != "cuda" or cell.compilers or cell.text("setup") == "as-shipped":
            return None
        with suppress(CudaboxError):  # probing the ends reports this error
            compilers = {self._prober.toolchain(each).record.compiler for each in (good, bad)}
            majors = {each.removeprefix("gcc ").partition(".")[0] for each in compilers}
            if len(majors) > 1 and all(map(str.isdigit, majors)):
                return min(majors, key=version_order)
        return None

    def _narrow(self, row: Sequence[str]) -> Iterator[Sequence[str]]:
        """Yield each boundary, as its two sides with the untested points between them."""
        prober = self._prober
        while True:
            probed = [n for n, point in enumerate(row) if point in prober.probes]
            results = {n: self._criterion.result(row[n]) for n in probed}
            chosen = next_probes(results, self._max_parallel, lambda n: prober.is_cached(row[n]))
            if not chosen:
                break
            # `can_run` records an unavailable point as untested. The round is then chosen anew.
            if all(prober.can_run(row[n]) for n in chosen):
                if not all(prober.is_cached(row[n]) for n in chosen):
                    likely = likely_next_round(results, chosen, self._max_parallel)
                    prober.prefetch_toolkits([row[n] for n in (*chosen, *likely[:_MAX_PREFETCHED])])
                self._criterion.probe([row[n] for n in chosen])
        for gap in gaps(results):
            yield from self._refine(row[gap.left : gap.right + 1])

    def _refine(self, gap: Sequence[str]) -> Iterator[Sequence[str]]:
        """Narrow a boundary further on a finer row, if that row's ends agree with the gap's."""
        left, right = gap[0], gap[-1]
        row = self._scale.finer((left, self._release(left)), (right, self._release(right)))
        if row and row != list(gap):
            index = self._all_points.index(right)
            self._all_points[index:index] = [each for each in row if each not in self._all_points]
            self._criterion.probe([row[0], row[-1]])
            result = self._criterion.result
            if result(row[0]) == result(left) and result(row[-1]) == result(right):
                yield from self._narrow(row)
                return
        yield gap

    def _release(self, point: str) -> str:
        trial = self._prober.probes[point].trial
        toolchain = trial.record.toolchain if trial else None
        if toolchain is None or self._options.axis not in VERSION_AXES:
            return point
        return toolchain.cuda if self._options.axis == "cuda" else toolchain.compiler.split()[-1]

    def _point(self, point: str) -> Point:
        probe = self._prober.probes[point]
        return Point(
            self._release(point) if self._options.patches else point,
            self._criterion.verdict(point),
            probe.trial.record if probe.trial else None,
            self._criterion.why_inconclusive(point),
            self._scale.title(point),
        )

    def _boundary(self, gap: Sequence[str]) -> Boundary | None:
        if (worsened := self._criterion.confirm(gap[0], gap[-1])) is None:
            return None
        before, *untested, after = map(self._point, gap)
        assert before.cell is not None
        assert after.cell is not None
        declarations: Sequence[Declarations] = ()
        if after.cell.diagnosis:
            refined = Siblings([before.cell]).refine(after.cell, after.cell.diagnosis)
            after = replace(after, cell=replace(after.cell, diagnosis=refined))
        if self._options.axis == "cuda" and not worsened:
            trial = self._prober.trial(gap[-1])
            sides = [self._prober.toolchain(each) for each in (gap[0], gap[-1])]
            declarations = changed_declarations(self._trials.questions(), trial, *sides)
        cells = [each.cell for each in (before, after) if each.cell]
        _, differences = _common_and_varying(cells, self._options.axis)
        return Boundary(
            before,
            after,
            tuple(untested),
            tuple(declarations),
            tuple(differences),
            runs_backwards=not worsened and self._scale.is_later(gap[0], gap[-1]),
            shifts=tuple(worsened),
            sass_diff=self._sass_diff(gap[0], gap[-1], worsened) if worsened else None,
        )

    def _sass_diff(self, before: str, after: str, worsened: Sequence[Shift]) -> Path | None:
        """Write a diff of the SASS of the kernels that got worse, and return its file.

        A timing names no kernel, so take those of --kernel, or else those whose numbers changed.
        """
        old, new = self._prober.trial(before), self._prober.trial(after)
        assert self._options.metric is not None
        metrics = [each.after for each in worsened if each.after.kernel]
        if not metrics and (pattern := self._options.metric.kernel):
            kernel_metrics = (each for each in new.record.metrics if each.kernel)
            metrics = [each for each in kernel_metrics if re.search(pattern, each.kernel or "")]
        metrics = metrics or [each.after for each in shifts(old.record, new.record)]
        keys = ((each.kernel, each.arch) for each in metrics if each.kernel and each.arch)
        kernels = list(dict.fromkeys(keys))[:_MAX_KERNELS_DISASSEMBLED]
        sides = [(short(before), old), (short(after), new)]
        try:
            diff = sass_diff(self._work, sides, kernels) if kernels else ""
        except CudaboxError as error:  # the answer stands without it
            self._notes.append(f"there is no SASS diff: {error.message}")
            return None
        if not diff:
            return None
        file = self._trials.folder.path / f"sass-{short(before)}-{short(after)}.diff"
        file.write_text(diff)
        return file

    def _caveats(self, points: Sequence[Point]) -> Iterator[str]:
        if self._options.metric:
            return
        good = [(each.value, each.cell) for each in points if each.verdict == "good" and each.cell]
        for cell in (cell for _, cell in good if cell.status == "built"):
            steps = ", ".join(f"`{step.name}`" for step in cell.steps if step.status == "not-run")
            yield f"good means that it builds: {steps} did not run, because {cell.reason}"
        if failing := [short(value) for value, cell in good if cell.failed_step]:
            yield f"{', '.join(failing)}: another failure, which may hide the one that is followed"
        if any(each.cell and each.cell.flaky for each in points):
            repeat = self._work.task.request.repeat
            yield f"the failure comes and goes, so good means only {repeat} passes in a row"

    def _save(self, cells: Sequence[CellRecord]) -> None:
        """Save all the probes as one run, for `cudabox report`."""
        if cells and (records := self._trials.records):
            interrupted = self._work.store.context.stop.interrupted
            code, error = conclude(cells, interrupted, require_gpu=False)
            whole = replace(
                records[0],
                seconds=round(sum(each.seconds for each in records), 3),
                exit_code=int(code),
                error=error,
                cells=tuple(cells),
                toolchains={k: v for each in records for k, v in each.toolchains.items()},
                findings=find(cells),
            )
            self._trials.folder.save(whole)

    def _command(self) -> str:
        options, request = self._options, self._work.task.request
        words = ["cudabox", "bisect", str(request.recipe), *request.options()]
        words += [word for cell in request.cells for word in ("--cell", cell)]
        if options.axis != "cuda":
            words += ["--axis", options.axis]
        words += ["--good", self._all_points[0], "--bad", self._all_points[-1]]
        if options.patches:
            words.append("--patches")
        if metric := options.metric:
            words += ["--metric", metric.name]
            if metric.kernel:
                words += ["--kernel", metric.kernel]
            if metric.threshold is not None:
                words += ["--threshold", f"{metric.threshold * 100:g}%"]
        if options.match:
            words += ["--match", options.match]
        return shlex.join(words)


def _common_and_varying(cells: Sequence[CellRecord], axis: str) -> tuple[dict[str, str], list[str]]:
    """Return what these cells share besides the axis, and a note on each thing that differs."""
    seen: dict[str, dict[str, list[str]]] = {}  # for each property and value, the points with it
    for cell in cells:
        if cell.toolchain is None:
            continue
        facts = {name: text for name, text in cell.axes.items() if name not in COMPILER_AXES}
        facts |= {name: getattr(cell.toolchain, name) for name in ("cuda", "compiler", "os")}
        facts["steps"] = ", ".join(step.name for step in cell.steps if step.status != "skipped")
        for name, text in facts.items():
            if name != ("compiler" if axis in COMPILER_AXES else axis):
                seen.setdefault(name, {}).setdefault(text, []).append(cell.axes[axis][:13])
    held = {name: next(iter(texts)) for name, texts in seen.items() if len(texts) == 1}
    varying = [
        f"not the same {name} throughout: "
        + "; ".join(f"{text} with {axis} {', '.join(points)}" for text, points in texts.items())
        for name, texts in seen.items()
        if name not in held
    ]
    held.pop("steps", None)
    return held, varying
