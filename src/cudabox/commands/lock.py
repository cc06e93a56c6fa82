"""`cudabox lock`: prepare each toolchain and source of a recipe, and pin what went into them."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from cudabox.context.cancellation import Stop
from cudabox.context.context import Context
from cudabox.context.pins import LockInUse, Section
from cudabox.context.progress import Observer
from cudabox.model.errors import UsageError
from cudabox.model.lock import Lock, lock_path
from cudabox.recipe.lock_file import read_lock, write_lock
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.workload import cannot_lock_host, read_pins
from cudabox.runner.session import Session
from cudabox.runner.walker import PARALLEL_PREPARATIONS


@dataclass(frozen=True)
class Locked:
    path: Path
    lock: Lock
    changes: dict[str, list[str]]  # the pins that were `added`, `changed` and `removed`


def lock(request: Request, update: bool, observer: Observer, stop: Stop) -> Locked:
    task = accept(request)
    path = lock_path(task.recipe.path)
    if task.uses_host:
        raise cannot_lock_host(str(task.recipe.path))
    try:
        before = read_lock(path) or Lock()
    except UsageError as error:
        if not update or "--update" not in (error.hint or ""):  # --update replaces a damaged lock
            raise
        before = Lock()
    in_use = LockInUse() if update else read_pins(task)
    context = Context(task.settings, stop, observer, in_use, asks_servers_anew=update)
    with Session(context) as session:
        work = session.workload(task)
        for spec in work.specs:
            work.toolchains.check_resolved(spec)
        observer.will_download(work.downloads())
        with ThreadPoolExecutor(PARALLEL_PREPARATIONS) as pool:
            try:
                list(pool.map(work.prepare, work.plan.roots))
            finally:
                stop.request()  # after an error, end the other preparations
        names = tuple(dict.fromkeys(map(work.toolchains.name, work.specs)))
    after = replace(context.pins.collected(), toolchains=names, date=before.date)
    # With such flags only a variant of the recipe was resolved, so keep the earlier pins too.
    if request.overrides or request.flags.get("toolkits") or request.flags.get("image"):
        after = _merged(before, after)
    elif (foreign := context.pins.of_other_machines(before)).toolchains:  # other CPUs' pins stay
        all_names = tuple(sorted({*foreign.toolchains, *names}))
        after = replace(_merged(foreign, after), toolchains=all_names)
    if after != before:
        after = replace(after, date=datetime.date.today().isoformat())
        write_lock(path, after)
    old, new = _pins(before), _pins(after)
    changes = {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and old[name] != new[name]],
        "removed": [name for name in old if name not in new],
    }
    return Locked(path, after, changes)


def _merged(before: Lock, after: Lock) -> Lock:
    sections: dict[str, Any] = {
        section: dict(sorted((getattr(before, section) | getattr(after, section)).items()))
        for section in get_args(Section)
    }
    toolchains = tuple(dict.fromkeys([*before.toolchains, *after.toolchains]))
    return replace(after, toolchains=toolchains, **sections)


def _pins(lock: Lock) -> dict[str, object]:
    return {
        f"{section}: {name}": pin
        for section in get_args(Section)
        for name, pin in getattr(lock, section).items()
    }
