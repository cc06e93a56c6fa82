"""Open the `Session` that runs a command's steps, on this machine or on Slurm."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from cudabox.context.cancellation import Stop
from cudabox.context.context import Context
from cudabox.context.progress import Observer
from cudabox.context.settings import SLURM
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.workload import Workload, read_pins
from cudabox.runner.session import Session


def new_session(context: Context) -> Session:
    if context.settings.on == SLURM:
        from cudabox.slurm.dispatcher import SlurmExecutor

        return Session(context, SlurmExecutor())
    return Session(context)


@contextmanager
def open_recipe(
    request: Request, observer: Observer, stop: Stop, *, without_gpus: bool = False
) -> Iterator[tuple[Session, Workload]]:
    """Check the request, obey the recipe's lock, and plan its cells."""
    task = accept(request)
    settings = replace(task.settings, gpus="none") if without_gpus else task.settings
    with new_session(Context(settings, stop, observer, read_pins(task))) as session:
        yield session, session.workload(task)
