"""For `cudabox bisect`: compare what two toolkits' headers declare for the names in an error."""

import re
from collections.abc import Iterator

from cudabox.analysis.declarations import Declarations, compare
from cudabox.analysis.diagnosis.reasoners.clue import CUDA_LIKE
from cudabox.logs.first_error import quoted
from cudabox.logs.log import Log
from cudabox.mend.trials import Trial
from cudabox.model.environment import CUDA_HOME
from cudabox.runner.results.witnesses import Questions
from cudabox.toolchain.toolchains import Toolchain

_CD_TO_HEADERS = f"cd {CUDA_HOME}/include\n"
# This script prints "HEADER<tab>LINE" for the lines that mention $1, and for those that follow.
# It preprocesses the headers, which also hold declarations that only NVIDIA's own builds see.
_FIND_DECLARATIONS = (
    _CD_TO_HEADERS
    + r"""
grep -Rlw -e "$1" -- * | grep -vE '^generated_|/detail/|_(meta|cbid)[.]h' | head -4 |
    sed 's/.*/#include <&>/' >/tmp/names.cu
nvcc -E -allow-unsupported-compiler -Xcompiler -dD /tmp/names.cu 2>/dev/null |
    awk '/^# [0-9]/ { at = $3; gsub(/.*include\/+|"/, "", at); next } NF { print at "\t" $0 }' |
    grep -wE -A12 -m60 -e "$1(_v[0-9]+)?"
"""
)
_FIND_HEADER = _CD_TO_HEADERS + """find -L . -path "*/$1" | cut -c3- | sort"""
_MAX_NAMES = 4
_SOURCE_LINES_AFTER_ERROR = 2


def changed_declarations(
    questions: Questions, trial: Trial, before: Toolchain, after: Toolchain
) -> list[Declarations]:
    changed = []
    for name in list(dict.fromkeys(_names_in_errors(trial)))[:_MAX_NAMES]:
        is_header = not name.isidentifier()
        old, new = (
            questions.ask(each, _FIND_HEADER if is_header else _FIND_DECLARATIONS, name)
            for each in (before, after)
        )
        if old is None or new is None or old == new:
            continue
        if is_header:
            removed = tuple(path for path in old if path not in new)
            added = tuple(path for path in new if path not in old)
            changed.append(Declarations(name, name, removed, added))
        elif difference := compare(name, old, new):
            changed.append(difference)
    return changed


def _names_in_errors(trial: Trial) -> Iterator[str]:
    """Yield missing headers, quoted identifiers, and CUDA's names in the source lines shown."""
    diagnosis = trial.record.diagnosis
    if trial.failure is None or diagnosis is None:
        return
    log = Log.read(trial.failure.outcome.log)
    for index, line in enumerate(log.lines):
        if quoted(line) not in diagnosis.evidence:
            continue
        after_error = line.plain.partition("error")[2] or line.plain
        message = re.split(r"; did you mean|\[-W", after_error)[0]
        yield from re.findall(r"([\w/]+\.(?:h|cuh|hpp))'?:? (?:No such file|file not)", message)
        names = re.findall(r"""['"](?:\w+::)*(\w{5,})['"]""", message)
        code = " ".join(each.plain for each in log.following(index, _SOURCE_LINES_AFTER_ERROR))
        names += filter(CUDA_LIKE.match, re.findall(r"(?<![\w/])\w{7,}(?![\w./])", code))
        yield from (re.sub(r"_v\d+$", "", name) for name in names if name.isidentifier())
