"""Computes the HTML report's plots, each of which shows one metric along one axis of the matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cudabox.analysis.matrix.number_findings import is_significant, rows_along
from cudabox.analysis.matrix.numbers import Shift, by_label, number, short_name
from cudabox.model.record import CellRecord, Metric
from cudabox.report.text import common_values, grouped, varying_axes

WIDTH, HEIGHT = 360, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 30, 330, 24, 116
_MOST_PLOTS = 12
_MOST_LABELS = 8


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float  # the y coordinates of its lowest and highest samples
    high: float
    value: str
    label: str
    is_labelled: bool


@dataclass(frozen=True)
class Plot:
    title: str
    context: str  # the axis, and the values of the others
    dots: Sequence[Dot]


def plots(cells: Sequence[CellRecord]) -> list[Plot]:
    measured = [cell for cell in cells if cell.metrics]
    axes = varying_axes([cell.axes for cell in measured])
    found = []
    for axis in axes:
        for row in rows_along(axis, measured):
            series = grouped(
                (key, (cell.axes[axis], metric))
                for cell in row
                for key, metric in by_label(cell.metrics).items()
            )
            rest = common_values([cell.axes for cell in row], axes)
            context = f"by {axis}, with {rest}" if rest else f"by {axis}"
            for (name, kernel, arch), points in series.items():
                if len(points) < 2:
                    continue
                ordered = sorted((metric for _, metric in points), key=lambda each: each.value)
                span = Shift(ordered[0], ordered[-1])
                # Plot every printed metric, but a kernel's only if it changes notably.
                if span.after.kernel is None or (span.worsening and is_significant(span)):
                    title = f"{name} of {short_name(kernel)}, {arch}" if kernel else name
                    found.append((span.urgency, title, context, points))
    found.sort(key=lambda each: each[0])
    return [_plot(title, context, points) for _, title, context, points in found[:_MOST_PLOTS]]


def _plot(title: str, context: str, points: Sequence[tuple[str, Metric]]) -> Plot:
    """Place the dots. The scale starts at zero, so that a small change looks small."""
    values = [v for _, metric in points for v in (0, metric.value, *metric.samples)]
    least, span = min(values), (max(values) - min(values)) or 1

    def height(value: float) -> float:
        return round(_BOTTOM - (value - least) / span * (_BOTTOM - _TOP), 1)

    label_every = math.ceil(len(points) / _MOST_LABELS)
    dots = [
        Dot(
            round(_LEFT + at * (_RIGHT - _LEFT) / (len(points) - 1), 1),
            height(metric.value),
            height(min(metric.samples or [metric.value])),
            height(max(metric.samples or [metric.value])),
            number(metric.value),
            label[:12],
            at % label_every == 0,
        )
        for at, (label, metric) in enumerate(points)
    ]
    return Plot(title, context, dots)
