"""What does this status of the runtime, the driver or a library usually mean?"""

import re

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge.statuses import status_named, status_numbered, status_worded, usual_cause

_CODE = r"(?:error|failure)(?: with error)?(?: code)?\W{1,4}(\d+)\b"
_NUMBERED = {
    "runtime": rf"(?i:\bcuda\W{{0,2}}(?:runtime |driver |initialization )?(?:api )?{_CODE})"
    r"|\bcu(?:da)?[A-Z]\w+\b.{0,200}?(?:returned|failed with)(?: error)?(?: code)?:? (\d+)\b"
    r"|cudaSuccess.{0,4}\((\d+) vs\. 0\)|CUDA_SUCCESS == .{0,80}\(0 vs\. (\d+)\)"
    r"|Cuda Error in \w+: (\d+)\b",
    "cuBLAS": rf"(?i)\bcublas {_CODE}",
    "CUPTI": rf"(?i)\bcupti {_CODE}",
}


def status(clue: Clue) -> Verdict | None:
    text = clue.line.plain
    found = next(filter(None, map(status_named, re.findall(r"\w{9,}", text))), None)
    # The numbers of the runtime changed with CUDA 10.1, so its words go first.
    found = found or status_worded(text)
    is_by_number = found is None
    for library, pattern in _NUMBERED.items():
        if not found and (number := re.search(pattern, text)):
            found = status_numbered(library, int(number[number.lastindex or 1]))
    if found is None:
        return None
    usual = usual_cause(found)
    return Verdict(
        usual.kind,
        f"{found.name}: {usual.cause}",
        usual.advice,
        found.name,
        is_guess=bool(usual.guess) or (is_by_number and not clue.cuda),
    )
