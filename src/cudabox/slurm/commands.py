"""Run Slurm's commands. submitit only submits, since without accounting it misses a job's end."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cudabox.model.errors import CudaboxError

Options = Mapping[str, str | int | bool]  # of sbatch, by their long names

_TIMEOUT_SECONDS = 120

# An SBATCH_* variable overrides the script's option. These two are not named after theirs.
_IRREGULAR_VARIABLES = {"time": "TIMELIMIT", "mem": "MEM_PER_NODE"}
_NEVER_INHERITED = ("ARRAY_INX", "CLUSTERS", "ERROR", "OUTPUT", "REQUEUE", "WAIT")
# These are kept, so that sbatch reaches the same cluster as squeue and scancel.
_CLUSTER_VARIABLES = ("SLURM_CLUSTERS", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")


class SlurmError(CudaboxError):
    """A command of Slurm's failed."""


@dataclass(frozen=True)
class JobStatus:
    state: str
    node: str = ""
    reason: str = ""
    partitions: str = ""  # those that a pending job may run in, separated by commas


def ask(*command: str) -> str:
    # Drop SQUEUE_* and the like, which could filter the output or make the command prompt.
    prefix = f"{command[0].upper()}_"
    variables = {name: text for name, text in os.environ.items() if not name.startswith(prefix)}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=variables,
            timeout=_TIMEOUT_SECONDS,
            start_new_session=True,  # a second Ctrl-C must not end scancel
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]} did not answer ({error})") from None
    if done.returncode:
        raise SlurmError(f"{command[0]} failed ({_error_text(done.stderr)})")
    return done.stdout


def statuses(name: str) -> dict[str, JobStatus]:
    """Return the state of each job of this name by its id, recently ended ones included."""
    listing = ask("squeue", *_named(name), "-h", "--all", "-r", "-t", "all", "-o", "%i|%T|%N|%P|%r")
    rows = (line.split("|", 4) for line in listing.splitlines() if line.count("|") >= 4)
    return {job: JobStatus(state, node, why, parts) for job, state, node, parts, why in rows}


def cancel_all(name: str) -> None:
    ask("scancel", *_named(name))


def _named(name: str) -> list[str]:
    return [f"--name={name}", f"--user={os.getuid()}"]


def submit(
    folder: Path, options: Options, calls: Sequence[Callable[[], object]]
) -> dict[str, Path]:
    """Submit a job for each call, as one array if there are several. Return logs by job id."""
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    # With `exec`, Slurm's SIGTERM does not end the job before cudabox has cleared up.
    executor = SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
    executor.update_parameters(
        job_name=None,
        time=None,
        wckey=None,
        use_srun=False,
        stderr_to_stdout=True,
        array_parallelism=len(calls),
        additional_parameters=dict(options),
    )
    try:
        with _variables_for_sbatch(options):
            jobs = executor.submit_array(calls)
    except (FailedJobError, FailedSubmissionError) as error:
        raise SlurmError(f"sbatch refused the job ({_error_text(str(error))})") from None
    return {job.job_id: job.paths.stdout for job in jobs}


@contextmanager
def _variables_for_sbatch(options: Options) -> Iterator[None]:
    """Hide the variables that would override `options`, and those of an enclosing Slurm job."""
    names = (_IRREGULAR_VARIABLES.get(key, key.upper().replace("-", "_")) for key in options)
    unwanted = {f"SBATCH_{key}" for key in (*names, *_NEVER_INHERITED)} | {"CUDA_VISIBLE_DEVICES"}
    if "mem" in options:
        unwanted |= {"SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}
    unwanted |= {key for key in os.environ if key.startswith("SLURM_")} - {*_CLUSTER_VARIABLES}
    hidden = {name: os.environ.pop(name) for name in unwanted if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _error_text(text: str) -> str:
    lines = (line.rpartition("error: ")[2].strip() for line in text.splitlines())
    return "; ".join(dict.fromkeys(filter(None, lines)))[-400:] or "it said nothing"
