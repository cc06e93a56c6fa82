"""Build the command that every engine starts in a sandbox: a bash wrapper around the script."""

from collections.abc import Mapping, Sequence

from cudabox.engine.interface import Job
from cudabox.engine.ulimits import Ulimits
from cudabox.model.environment import PRIVATE, SYSTEM_PATH, WORK

# The wrapper's arguments are the working folder and the step's command. It stays as the step's
# parent, so the step is never process 1, and a broken PATH or LD_PRELOAD affects only the step.
_WRAPPER = (
    'umask 022; {ulimits}; exec 3>&{errors_to}; cd -- "$1" 2>&3 || exit; shift; "$@" 2>&3 3>&-; '
    "code=$?; {then}exit $code"
)
# A filter such as `exec > >(tee log)` may still hold output when the step's shell exits.
# `drain_filters` lets the remaining processes go idle, kills those that read no pipe, and gives the
# rest 10 s. `left_over RD` finds the processes in state R or D whose IDs are not in $spared.
DRAIN_FILTERS = r"""
left_over() {
    left=()
    for process in /proc/[0-9]*; do
        [[ $spared != *" ${process#/proc/} "* ]] && read -r status <$process/stat &&
            [[ ${status##*) } == [$1]* ]] && left+=($process)
    done
    ((${#left[@]}))
}
drain_filters() {
    local left process status turn
    left_over RDS || return 0
    for ((turn = 0; turn < 25; turn++)); do /bin/sleep 0.02; left_over RD || break; done
    for ((turn = 0; turn < 500; turn++)); do
        left_over RDS || break
        for process in "${left[@]}"; do
            [[ -p $process/fd/0 ]] || kill -KILL "${process#/proc/}"
        done
        /bin/sleep 0.02
    done
} 2>/dev/null
"""
# Drain only in a PID namespace, since only there do all other processes belong to the step.
_DRAIN = DRAIN_FILTERS + 'spared=" 1 $$ "; (($$ == 1 || PPID == 1)) && drain_filters; '
# Secrets are read from a file, which is then emptied. With -p, this bash ignores BASH_ENV.
_WITH_PRIVATE_VARIABLES = (
    *("/bin/bash", "-p", "-c"),
    *(f'. {PRIVATE}/variables && : >{PRIVATE}/variables && exec "$@"', "cudabox"),
)


def job_command(
    job: Job, gpu_variables: Mapping[str, str], ulimits: Ulimits, errors_to: int = 1, then: str = ""
) -> list[str]:
    """Return the command that sets a job's limits and variables, and runs its script.

    `errors_to` is the descriptor for standard error. The wrapper runs `then` after the step.
    """
    set_limits = ulimits.script(has_gpu=bool(job.gpus))
    wrapper = _WRAPPER.format(ulimits=set_limits, errors_to=errors_to, then=_DRAIN + then)
    prefix = _WITH_PRIVATE_VARIABLES if job.has_private_variables else ()
    step = _script_command(job.script, {**gpu_variables, **job.variables}, prefix)
    return ["/bin/bash", "-c", wrapper, "cudabox", f"{WORK}/{job.directory}", *step]


def install_command(script: str) -> list[str]:
    wrapper = _WRAPPER.format(ulimits="ulimit -c 0", errors_to=1, then="")
    variables = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "HOME": "/root"}
    return ["/bin/bash", "-c", wrapper, "cudabox", "/", *_script_command(script, variables, ())]


def _script_command(script: str, variables: Mapping[str, str], prefix: Sequence[str]) -> list[str]:
    assignments = [f"{name}={value}" for name, value in variables.items()]
    shell = ["/bin/bash", "-eo", "pipefail", "-c", "--", script, "bash"]
    return ["/usr/bin/env", "-i", *assignments, *prefix, *shell]
