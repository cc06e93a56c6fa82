"""`--repeat`: combine the records of a cell's attempts into one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from cudabox.analysis.matrix.numbers import pooled
from cudabox.model.record import Attempt, CellRecord, Comparison, Metric


def combine(attempts: Sequence[CellRecord]) -> CellRecord:
    """Return the record of the worst attempt, so that a flaky cell is never shown as passed."""
    ended = [each for each in attempts if each.status != "not-run"]
    if len(attempts) == 1 or not ended:
        return attempts[0]
    order = ("error", "failed", "built", "passed")  # worst first
    worst = min(ended, key=lambda each: (order.index(each.status), each.expected is not False))
    tried = (each for each in ended if each.status != "error")
    results = [(each.status, each.failed_step, each.expected) for each in tried]
    flaky = len(set(results)) > 1 if len(results) > 1 else None  # None: too few attempts to tell
    history = (Attempt(each.status, each.failed_step, each.reason, each.steps) for each in ended)
    return replace(
        worst,
        expected=False if flaky else worst.expected,
        flaky=flaky,
        attempts=tuple(history),
        artifacts=_compare_artifacts(ended),
        metrics=_pooled_metrics(ended),
        built_from=next((each.built_from for each in ended if each.built_from), ()),
    )


def _pooled_metrics(attempts: Sequence[CellRecord]) -> tuple[Metric, ...]:
    samples: dict[Hashable, list[Metric]] = {}
    for metric in (each for attempt in attempts for each in attempt.metrics):
        samples.setdefault((metric.key, metric.step), []).append(metric)
    return tuple(map(pooled, samples.values()))


def _compare_artifacts(attempts: Sequence[CellRecord]) -> tuple[Comparison, ...]:
    """Tell, for each artifact of a step that ran more than once, whether it came out the same."""
    comparisons = []
    for same_step in zip(*(each.steps for each in attempts), strict=True):
        digests = [{a.name: a.sha256 for a in step.artifacts} for step in same_step if step.log]
        if len(digests) < 2:
            continue
        for name in sorted(set().union(*digests)):
            identical = len({each.get(name) for each in digests}) == 1
            comparisons.append(Comparison(same_step[0].name, name, identical))
    return tuple(comparisons)


def unsteady_steps(cell: CellRecord) -> set[str]:
    """Return the steps that passed in one attempt and failed in another."""
    steps = [step for attempt in cell.attempts for step in attempt.steps]
    passed = {step.name for step in steps if step.status == "passed"}
    return passed & {step.name for step in steps if step.status == "failed"}
