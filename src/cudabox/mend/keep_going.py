"""Make a step's build go on past its first error, so that one try shows many faults."""

import re
import shlex
from dataclasses import replace

from cudabox.engine.interface import Job
from cudabox.model.recipe import Step

_WRAPPERS = "/tmp/.cudabox-try"
# Ninja and Cargo take no `-k` from the environment, so this wrapper precedes them on PATH.
# It removes itself from PATH before it calls the real program, or CMake would store its path.
_WRAPPER = rf"""#!/bin/bash
PATH=${{PATH//"{_WRAPPERS}:"/}}
case ${{0##*/}} in
ninja | ninja-build) set -- -k 0 "$@" ;;
cmake)
    if [[ $1 == --build && -e $2/build.ninja ]]; then
        [[ " $* " == *" -- "* ]] || set -- "$@" --
        set -- "$@" -k 0
    fi ;;
cargo)
    if [[ $1 =~ ^(build|b|check|c)$ && " $* " != *" --keep-going "* ]] &&
        cargo "$1" --help | grep -e --keep-going | grep -qv unstable; then
        set -- "$1" --keep-going "${{@:2}}"
    fi ;;
mkdir) set -- -p "$@" ;;
esac
exec "${{0##*/}}" "$@"
"""
# Only programs that exist get a wrapper, since builds choose their tools by what they find.
_INSTALL_WRAPPERS = f"""
for program in $CUDABOX_WRAPPED; do
    if type -P "$program" >/dev/null; then
        /bin/mkdir -p {_WRAPPERS}
        echo "$CUDABOX_WRAPPER" >{_WRAPPERS}/"$program"
        /bin/chmod +x {_WRAPPERS}/"$program"
    fi
done
[ ! -d {_WRAPPERS} ] || PATH={_WRAPPERS}:$PATH
unset program CUDABOX_WRAPPED CUDABOX_WRAPPER CUDABOX_PRELUDE
"""
# CMake's makefiles hide their commands, from which a search learns whether a flag has arrived.
_SHOW_COMMANDS = "if type -P cmake >/dev/null; then export VERBOSE=${VERBOSE-1}; fi"
_STOPPING_TOOLS = "ninja ninja-build cmake cargo"
# What make, Ninja and Cargo print when a target has failed.
FAILED_TARGET = re.compile(r"(?m)^(g?make\S*: \*\*\*|FAILED: |error: could not compile)")

# Shell lines that make a step of a saved recipe keep going in the same way.
GOING_ON = f"""\
export GNUMAKEFLAGS="${{GNUMAKEFLAGS-}} -k"
CUDABOX_WRAPPED='{_STOPPING_TOOLS}' CUDABOX_WRAPPER={shlex.quote(_WRAPPER)}{_INSTALL_WRAPPERS}"""


def as_a_try(step: Step, job: Job, *, is_continued: bool, keeps_going: bool) -> Job:
    """Return the job with wrappers: for `make -k` and its kin, if it `keeps_going`.

    The script keeps its line numbers. If the try `is_continued` from an earlier try's files,
    `mkdir build` accepts a folder that exists already.
    """
    reads_output = step.check.contains or step.check.lacks or step.check.matches or step.metrics
    wrapped = [_STOPPING_TOOLS if keeps_going else "", "mkdir" if is_continued else ""]
    variables = {
        **job.variables,
        "CUDABOX_PRELUDE": _INSTALL_WRAPPERS + ("" if reads_output else _SHOW_COMMANDS),
        "CUDABOX_WRAPPER": _WRAPPER,
        "CUDABOX_WRAPPED": " ".join(wrapped),
    }
    if keeps_going:
        variables["GNUMAKEFLAGS"] = f"{job.variables.get('GNUMAKEFLAGS', '')} -k".strip()
    return replace(job, script=f'eval "$CUDABOX_PRELUDE"; {job.script}', variables=variables)


def has_stopped_early(log: str) -> bool:
    """Tell whether a build tool failed with work remaining. Only Ninja's `[9/9]` shows none is."""
    failures = FAILED_TARGET.findall(log)
    progress = re.findall(r"(?m)^\s*\[(\d+)/(\d+)\] ", log)
    ran_all = bool(progress) and progress[-1][0] == progress[-1][1]
    return bool(failures) and not (ran_all and set(failures) == {"FAILED: "})
