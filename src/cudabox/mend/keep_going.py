"""Make a step's build go on past its first error, so that one try shows many faults."""

import re
import shlex
from dataclasses import replace

from cudabox.engine.interface import Job
from cudabox.model.recipe import Step

_WRAPPERS = "/tmp/.cudabox-try"
# Ninja and Cargo read no such option from the environment, so this stands before them on PATH.
# It leaves PATH before it calls the real program, or CMake would store the wrapper's path.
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
# What one of those tools says when a target has failed.
FAILED_TARGET = re.compile(r"(?m)^(g?make\S*: \*\*\*|FAILED: |error: could not compile)")

# The same for a step of a saved recipe, as shell lines.
GOING_ON = f"""\
export GNUMAKEFLAGS="${{GNUMAKEFLAGS-}} -k"
CUDABOX_WRAPPED='{_STOPPING_TOOLS}' CUDABOX_WRAPPER={shlex.quote(_WRAPPER)}{_INSTALL_WRAPPERS}"""


def as_a_try(step: Step, job: Job, *, is_continued: bool, keeps_going: bool) -> Job:
    """Return the job with `make -k` and its kin, if it `keeps_going`.

    The script keeps its line numbers. In a continued try, `mkdir build` also accepts the folder
    that the earlier try made.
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
    """Tell whether a build tool gave up, unless it is ninja and had run all its commands."""
    stopped = FAILED_TARGET.findall(log)
    marks = re.findall(r"(?m)^\s*\[(\d+)/(\d+)\] ", log)
    is_through = bool(marks) and marks[-1][0] == marks[-1][1] and set(stopped) == {"FAILED: "}
    return bool(stopped) and not is_through
