"""Collect a passed step's metrics: its `kernels`' resource use, and the numbers that it printed."""

import math
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from cudabox.analysis.binaries.device_code import is_binary, read_device_code
from cudabox.analysis.binaries.kernel_names import readable_names
from cudabox.analysis.binaries.kernels import Kernel, metrics_of, read_kernels
from cudabox.model.errors import UsageError
from cudabox.model.recipe import OwnMetric
from cudabox.model.record import Metric
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.files import path_matches
from cudabox.runner.step.output import Listener
from cudabox.runner.step.secrets import Secrets
from cudabox.store.work_folders import WorkFolder


class NotMeasuredError(Exception):
    """A number that the recipe asks for is not there, which fails the step."""


def measure(node: Node, work: WorkFolder, listener: Listener, secrets: Secrets) -> list[Metric]:
    """Return a step's numbers. Printed ones come from the listener: a log may be cut or masked."""
    kernels: dict[str, list[Kernel]] = {}  # by file, since two entries may name the same one
    for written, pattern in zip(node.step.kernels, node.kernel_files, strict=True):
        kernels |= _kernels(written, pattern, work)
    metrics = metrics_of(_linked_kernels([each for file in kernels.values() for each in file]))
    return metrics + [_printed_metric(each, listener, secrets) for each in node.step.metrics]


def _linked_kernels(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Drop the kernels that -rdc has left unlinked. Each must be there in its linked form too."""
    complete = [each for each in kernels if not each.lacks_callees]
    if len(complete) < len(kernels):
        names = readable_names({each.symbol for each in kernels})
        linked = {(names[each.symbol], each.arch) for each in complete}
        for each in kernels:
            if (names[each.symbol], each.arch) not in linked:
                raise NotMeasuredError(
                    f"`{names[each.symbol]}` of {each.place} is not linked yet, so its numbers "
                    "leave out the functions that it calls; let `kernels` name the linked program"
                )
    return complete


def _kernels(written: str, pattern: str, work: WorkFolder) -> dict[str, list[Kernel]]:
    """Return the kernels of each file that a pattern matches. Raise unless one has some."""
    names = sorted(name for name in work.statuses if path_matches(name, [pattern]))
    files = {name: path for name in names if (path := _file_inside(work, name))}
    named = f"`kernels` names `{written}`"
    if not files:
        raise NotMeasuredError(f"{named}, and there is no such file")
    binaries = {name: path for name, path in files.items() if is_binary(path)}
    if not binaries:
        raise NotMeasuredError(f"{named}, which is no object, library or program")
    found = {}
    for name, path in binaries.items():
        try:
            found[name] = read_kernels(path, name, keeps_cubins=False)
        except UsageError:
            raise NotMeasuredError(f"`kernels` names {name}, which is damaged") from None
    if not any(found.values()):
        forms = (form for path in binaries.values() for form in read_device_code(path).forms)
        only_ptx = "only PTX; add machine code with -arch=sm_XX"
        has = only_ptx if any(form.ptx for form in forms) else "no kernels"
        raise NotMeasuredError(f"{named}, which has {has}")
    return found


def _file_inside(work: WorkFolder, name: str) -> Path | None:
    """Follow a link, as from libx.so to libx.so.1, but not out of the step's own files."""
    path = work.path / name
    if stat.S_ISLNK(work.statuses[name].st_mode):
        path = Path(os.path.realpath(path))
        if not path.is_relative_to(work.path.resolve()):
            return None
    return path if path.is_file() else None


def _printed_metric(wanted: OwnMetric, listener: Listener, secrets: Secrets) -> Metric:
    """Return the number in a pattern's last match, since earlier ones may be warm-up rounds."""
    if (found := listener.last_number(wanted.pattern)) is None:
        reason = f"the output does not match `{wanted.pattern}`, so it has no `{wanted.name}`"
        raise NotMeasuredError(reason)
    try:
        value = float(found)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        shown = secrets.mask(found)[:40]
        raise NotMeasuredError(f"`{wanted.name}` is `{shown}`, which is not a number")
    number = int(value) if value.is_integer() else value
    return Metric(wanted.name, None, None, number, None, (number,), wanted.higher_is_better)
