"""Fail a GPU step whose kernel did not load, was not launched or crashed.

None of these stops a program that checks no status, and it then exits with 0. There are two
witnesses: the driver's log, which explains best, and a library in each process, which sees more.
"""

from pathlib import Path

from cudabox.engine.interface import Job
from cudabox.runner.step import driver_log
from cudabox.runner.step.kernel_watch import Watched, names_a_profiler, read_events, with_watcher


class KernelCheck:
    """Checks one run of a step, with its files in a folder of that run's own."""

    def __init__(self, folder: Path, machine: str, may_fall_back: bool) -> None:
        self._folder = folder
        self._machine = machine
        self._may_fall_back = may_fall_back

    def added_to(self, job: Job, may_watch: bool) -> Job:
        if not job.gpus:
            return job
        job = driver_log.with_driver_log(job, self._folder / "driver")
        if self._may_fall_back or not may_watch or names_a_profiler(job):
            return job
        return with_watcher(job, self._folder / "watcher", self._machine)

    def verdict(self, job: Job) -> Watched:
        """Tell what happened to the kernels, once the job from `added_to` has ended."""
        if not job.gpus or self._may_fall_back:
            return Watched(None, ())
        watched = read_events(self._folder / "watcher")
        fault = driver_log.find_logged_fault(job) or watched.fault
        if not fault and watched.not_checked and not driver_log.has_log(job):
            fault = driver_log.predict_loading_fault(job)
        return Watched(fault, ()) if fault else watched
