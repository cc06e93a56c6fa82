"""`cudabox.bisect`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cudabox.api.calls import VERSIONED, BuildOptions, Document, FileName, api_function
from cudabox.api.frontend import SILENT, Frontend
from cudabox.model.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack


@api_function
def bisect(
    recipe: FileName,
    *,
    good: str,
    bad: str,
    axis: str = "cuda",
    patches: bool = False,
    match: str | None = None,
    metric: str | None = None,
    kernel: str | None = None,
    threshold: str | None = None,
    repeat: int = 1,
    report: FileName | None = None,
    on: str | None = None,
    _frontend: Frontend = SILENT,
    **options: "Unpack[BuildOptions]",
) -> Document:
    """Find the version or commit at which a cell breaks, as `cudabox bisect` does."""
    from cudabox.analysis.matrix.numbers import parse_threshold
    from cudabox.report import bisections, formats
    from cudabox.report.destinations import check_destination
    from cudabox.runner.plan.request import Request
    from cudabox.search.bisect import search
    from cudabox.search.bisect.result import WantedMetric

    if metric is None and (kernel, threshold) != (None, None):
        raise UsageError("it goes with --metric", where="--kernel" if kernel else "--threshold")
    fraction = None if threshold is None else parse_threshold(threshold)
    number = None if metric is None else WantedMetric(metric, kernel, fraction)
    wanted = search.BisectOptions(good, bad, axis, patches, match, number)
    if report:
        formats.format_of(Path(report), {".md": "markdown"})
        check_destination(Path(report))
    request = Request.from_options(recipe, repeat=repeat, on=on, **options)
    with _frontend.open_recipe(request, brief=True) as (session, work):
        found = search.bisect(session, work, wanted)
    markdown = bisections.bisection_markdown(found)
    file = Path(report or found.folder / "bisect.md")
    _frontend.show(bisections.print_bisection, found, str(file), beside_json=True)
    for each in {file, found.folder / "bisect.md"}:
        formats.write(each, markdown)
    _frontend.add_to_step_summary(lambda summary: formats.write(summary, f"\n{markdown}\n", "a"))
    _frontend.set_exit_code(found.exit_code)
    return VERSIONED | bisections.bisection_document(found, str(file))
