"""Run one cell up to a step, and hand over that step's sandbox, for `shell` and `inspect`."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from cudabox.context.settings import cores
from cudabox.engine.interface import Job
from cudabox.logs.first_error import first_error
from cudabox.logs.log import Log
from cudabox.model.errors import CudaboxError, UnfitGpuError, UsageError, suggest
from cudabox.runner.gpus import GpuPool
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Node
from cudabox.runner.plan.workload import Workload
from cudabox.runner.scheduler import execute_node
from cudabox.runner.session import Session
from cudabox.runner.step.access import outside_access
from cudabox.runner.step.state import State
from cudabox.runner.step.steps import Steps


@dataclass(frozen=True)
class Stopped:
    job: Job  # the step's own, with its files laid out
    why: str  # where the run stopped, in words, such as "before `build`"
    error: str | None  # the first error in the step's log


@contextmanager
def stop_in_cell(session: Session, work: Workload, step: str | None) -> Iterator[Stopped]:
    """Run a cell up to the named step, else to the one that fails, else to its end."""
    work.only_cell()  # raises if there are several
    store, path = work.store, work.plan.paths[0]
    names = [node.step.name for node in path]
    if step is not None and step not in names:
        hint = suggest(step, names)
        raise UsageError(f"this cell has no step `{step}`", hint=hint, where="--step")
    session.check(work, runs_here=True)
    session.context.observer.will_download(work.downloads())
    engine, state = session.engine(), work.prepare(work.plan.roots[0])
    gpus, steps = session.gpus(work), session.steps(work, keeps_last=True)
    if any(node.step.gpu for node in path):
        gpus.discover(state.toolchain.system)
    node, state, why, error_line = _walk(path, steps, gpus, state, step)
    with ExitStack() as stack:
        folder = stack.enter_context(store.temporary_folder())
        jobs = Memory.of(engine).jobs(node.step, cores()) or 1
        job, _ = steps.lay_out(node, state, jobs, folder)
        if node.step.gpu and not gpus.obstacle(node):
            leased = stack.enter_context(gpus.lease(node.gpu_need))
            try:
                job = gpus.grant(leased, node.step, state.toolchain)(job)
            except UnfitGpuError as error:
                store.context.observer.note(f"without a GPU: {error}")
        if node.step.gpu and not job.gpus:  # without a GPU the step's secrets are not required
            node = replace(node, step=replace(node.step, secrets=()))
        job, _ = stack.enter_context(outside_access(store, node, job, steps.policy.shares_logins))
        if not os.path.isdir(posixpath.join(job.work, job.directory)):
            job = replace(job, directory=".")
        yield Stopped(replace(job, timeout=None), why, error_line)


def _walk(
    path: Sequence[Node], steps: Steps, gpus: GpuPool, state: State, wanted: str | None
) -> tuple[Node, State, str, str | None]:
    """Run steps. Return the one to stop at, its input state, the reason and its first error."""

    def announce(node: Node) -> None:
        steps.store.context.observer.note(f"running `{node.step.name}`")

    memory = Memory.of(steps.engine)
    for node in path:
        name = node.step.name
        if name == wanted:
            return node, state, f"before `{name}`", None
        try:
            if obstacle := gpus.obstacle(node) or memory.obstacle(node.step):
                raise UnfitGpuError(obstacle)
            jobs = memory.jobs(node.step, cores())
            outcome = execute_node(steps, gpus, node, state, jobs, announce)
        except UnfitGpuError as error:
            why, line = f"cannot run: {error}", None
        else:
            if outcome.after:
                state = outcome.after
                continue
            error_line = first_error(Log.read(outcome.log)) if outcome.result.exit_code else None
            why, line = f"fails ({outcome.result.reason})", error_line.line if error_line else None
        if wanted:
            message = f"`{wanted}` cannot be reached, since `{name}` {why}"
            raise CudaboxError(message, hint="leave --step out to stop there")
        return node, state, f"before `{name}`, which {why}", line
    return node, state, f"after `{name}`: every step passes", None
