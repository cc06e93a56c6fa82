"""Read versions from people's own words in a bug report: sentences and issue templates' fields.

A statement is a subject, filler words and a number, as in "my CUDA version is 12.4". The words
around it tell whose CUDA is meant (nvcc's, the driver's, PyTorch's), and on which machine.
"""

import re
from collections.abc import Iterator

from cudabox.logs.facts import Fact, Trust
from cudabox.model.versions import series
from cudabox.reproduce.systems import named_systems

# The pattern for each topic's subject. The first match wins, so longer names go first.
_SUBJECTS = {
    "runtime-cuda": r"cudatoolkit|cuda-(?:runtime|cudart)",
    "torch-cuda": r"torch\.version\.cuda|pytorch-cuda|cuda (?:build|used to build \w+)",
    "driver-cuda": r"nvidia-smi",
    "driver": r"(?:cuda |nvidia[ -])?drivers?",
    "cuda": r"cuda ?(?:/|and|&) ?cudnn|nvcc|(?:nvidia-)?cuda(?:[ -]?toolkit)?|ctk"
    r"|(?:(?<=, )|^)toolkit",
    "cudnn": r"cudnn",
    "gcc": r"gcc ?/ ?(?:g\+\+|compiler)|gcc|g\+\+|gnu(?: c\+*)? compilers?",
    "clang": r"clang\+*",
    "msvc": r"msvc|visual studio",
    "cmake": r"cmake",
    "glibc": r"glibc",
    "torch": r"(?:py)?torch(?:\.__version__)?",
    "python": r"python",
}
_SUBJECT = re.compile(
    r"(?ia)(?<![\w/\\.=-])(?:"
    + "|".join(f"(?P<{topic.replace('-', '_')}>{words})" for topic, words in _SUBJECTS.items())
    + r")(?![a-z_/\\])"
)
# What may stand between a name and its version.
_BETWEEN = re.compile(
    r"(?i)(?:\([^()\d]{1,60}\)|[\s:=|,(*\"_-]|(?:versions?|ver|v|release|toolkit|sdk|compiler|is|are"
    r"|was|of|at|it's|its?|i'm|i|am|see|seeing|get|says?|shows?|showing|reports?|gives?|prints?"
    r"|returns?|installed|used|runtime|the|newest|latest|now|from|here|currently|number|gnu)(?![a-z])"
    r"|(?<=[a-z ])[^\x00-\x7f]{1,4}(?![^\x00-\x7f]))*"  # a word or two of Chinese
)
_NUMBER = re.compile(r"\d{1,4}(?:\.\d{1,6}){0,3}(?![\d%]|\.\d|(?i: ?[kmg]i?b\b|[ -]?bit| times))")
_NEXT = re.compile(  # what leads to a further version, as in "11.8 and 12.4" or "11.8 to 12.4"
    r"(?i)(?:\s*(?:,|and\b|or\b|to\b|->)\s*)+(?:(?:the|newest|latest|also|version|v)\s*)*"
)
_SHAPES = {  # what a plausible version of each topic looks like
    "cuda": r"([1-9]|1\d)\.\d(\.\d+)*",
    "driver": r"[1-9]\d\d(\.\d+)*",
    "gcc": r"([3-9]|[12]\d)(\.\d+){0,2}",
    "clang": r"([3-9]|[123]\d)(\.\d+){0,2}",
    "cmake": r"[2-9]\.\d+(\.\d+)?",
    "glibc": r"2\.\d+",
    "torch": r"[012]\.\d{1,2}(\.\d+)?",
    "python": r"3\.\d{1,2}(\.\d+)?",
}
_FIELD = re.compile(r"^[-*#|\s]*[A-Za-z][^:|=]{0,80}[:|=]|^[-*]\s")
_CLAUSE_END = re.compile(r"[.;!?]\s|\b(?:but|while|whereas|however|although|though|yet)\b")
_NOT_THIS_MACHINE = re.compile(
    r"(?i)(?<!n't )(?<!not )(?<!longer )\b(?:work(?:s|ed)|(?:builds?|compiles?|compiled|runs?|ran|"
    r"built|is|was) (?:\w+ )?(?:fine|ok|well)|succeeds|no (?:problem|issue)s?)\b"
    r"|\b(?:require[sd]?|needs?|at least|minimum|supports?|recommends?|readme|should I|e\.g)\b"
)
_FAILS = re.compile(r"(?i)\b(?:fail\w*|break\w*|broke\w*|errors?|I (?:have|use|am)|I'm)\b")
_GPU = re.compile(
    r"(?i)\b(?:(?:GeForce |Quadro )?(?:RTX|GTX) ?A?\d{3,4}(?: ?Ti| Super| Ada)?|Tesla [A-Z]\d{1,3}"
    r"|Titan (?:Xp?|V|RTX)|(?-i:G?[ABHPV][1-3]00|L40S?|A[1-4]0|[TL]4))\b"
)


def read_statements(text: str, line: int, is_prose: bool) -> Iterator[Fact]:
    is_field = not is_prose and (bool(_FIELD.match(text)) or len(text.split()) <= 4)
    origin, trust = ("a field", Trust.STATED) if is_field else ("prose", Trust.PROSE)
    # Drop a template's own examples, such as "(e.g. 12.4)".
    text = re.sub(r"(?i)[(\[](?:e\.g|for example|such as)[^)\]]*[)\]]", "", text)
    for clause in _CLAUSE_END.split(text):
        found = list(_versions(clause))
        found += [("os", name, at, False) for name, at in named_systems(clause)]
        found += [("gpu", match[0], match.start(), False) for match in _GPU.finditer(clause)]
        for topic, value, at, is_past in found:
            if value.startswith("Windows") and "WSL" in text.upper():
                continue
            if is_past or _is_of_another_setup(clause, at):
                yield Fact(topic, value, line, "prose about another set-up", Trust.ELSEWHERE)
            elif topic == "nvcc":
                yield Fact("cuda", value, line, f"{origin} about nvcc", Trust.RETOLD)
            else:
                yield Fact(topic, value, line, origin, trust)


def _is_of_another_setup(clause: str, at: int) -> bool:
    """Tell whether a version is said to work or be required, as in `it works with CUDA 12.4`."""
    before = _FAILS.split(clause[:at])[-1]
    after = re.split(r"[,(]| and (?:I|the|it) ", _FAILS.split(clause[at : at + 40])[0])[0]
    return bool(_NOT_THIS_MACHINE.search(before[-70:]) or _NOT_THIS_MACHINE.search(after))


def _versions(clause: str) -> Iterator[tuple[str, str, int, bool]]:
    """Yield each topic, value and offset, and True for a past version ("from 11.8 to 12.4")."""
    for subject in _SUBJECT.finditer(clause):
        between = _BETWEEN.match(clause, subject.end())
        number = _NUMBER.match(clause, between.end()) if between else None
        if between is None or number is None:
            continue
        before = clause[: subject.start()]
        topic = _topic(subject, before, between[0], clause[number.end() :])
        is_from = bool(re.search(r"(?i)\bfrom\s*$", before) or "from" in between[0])
        while number:
            onward = _NEXT.match(clause, number.end())
            is_past = is_from and bool(onward and re.search(r"\bto\b|->", onward[0]))
            if value := _plausible_version(topic, number[0]):
                yield topic, value, subject.start(), is_past
            elif topic == "driver" and (value := _plausible_version("driver-cuda", number[0])):
                yield "driver-cuda", value, subject.start(), is_past
            number = _NUMBER.match(clause, onward.end()) if onward else None


def _topic(subject: re.Match[str], before: str, between: str, after: str) -> str:
    """Return a subject's topic. For "CUDA", the last owner named near it decides."""
    topic = (subject.lastgroup or "").replace("_", "-")
    if topic != "cuda":
        return topic
    if subject[0].lower() in ("nvcc", "toolkit"):
        return "nvcc" if subject[0].lower() == "nvcc" else "cuda"
    aside = re.match(r"(?i)\s*(?:\([^)]*\)|(?:in|from|by|according to) \S+)", after)
    nearby = f"{before[-70:]} {between} {aside[0] if aside else ''}".lower()
    owners = {
        "nvcc": r"nvcc",
        "driver-cuda": r"nvidia-smi|driver (?:supports|reports|says|shows)"
        r"|driver[\sa-z:]*[\d.]+ ?\(\s*$",
        "torch-cuda": r"torch(?:'s)?\s*$|torch[^,]*\b(?:built|compiled|for)\b|torch\S* ?\(\s*$"
        r"|torch[\s\d.=+v]*(?:with|\+|\()\s*$",
    }
    places = {owner: m.start() for owner in owners for m in re.finditer(owners[owner], nearby)}
    return max(places, key=lambda owner: places[owner], default="cuda")


def _plausible_version(topic: str, number: str) -> str | None:
    if topic in ("cuda", "nvcc") and re.fullmatch("[89]|1[0-5]", number):  # only the major version
        return number
    is_cuda = topic.endswith("cuda") or topic == "nvcc"
    if not re.fullmatch(_SHAPES.get("cuda" if is_cuda else topic, ".*"), number):
        return None
    return series(number) if is_cuda else number
