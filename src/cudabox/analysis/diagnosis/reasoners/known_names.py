"""Diagnoses a line by a telltale name in it, such as an error code, a file or a program.

data/known_names.yaml has a row for each, and explains the keys. In its space-separated lists of
words, `*` stands for the rest of a word, and `~` for a space.
"""

import re
from functools import cache, lru_cache, partial

from cudabox.analysis.diagnosis.conditions import parse_conditions
from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.analysis.diagnosis.rules import fill
from cudabox.knowledge.tables import read_table
from cudabox.logs.entities import vocabulary


def known_names() -> dict[str, list[dict[str, str]]]:
    return dict(read_table("known_names", "status_causes"))


@cache
def _all_names(section: str) -> str:
    return " ".join(row["names"] for row in known_names()[section])


@cache
def _with_fixed_parts(words: str) -> list[tuple[str, str]]:
    """Pair each word with its longest part that has no `*`, which is quick to search for."""
    spaced = (word.replace("~", " ") for word in words.split())
    return [(word, max(word.lower().split("*"), key=len)) for word in spaced]


@lru_cache(maxsize=1024)  # Many lines search the whole log for the same words.
def _word_among(words: str, text: str) -> str:
    """Return the first of these words that the text has, as it is written there."""
    lowered = text.lower()
    if not (present := [word for word, part in _with_fixed_parts(words) if part in lowered]):
        return ""
    either = "|".join(map(re.escape, present)).replace(r"\*", r"[\w+-]{0,160}")
    found = re.search(rf"(?i)(?<!\w)({either})(?!\w)", text)
    return found[0] if found else ""


def _fits(row: dict[str, str], clue: Clue, line: str) -> bool:
    complaints = [vocabulary()["complaints"][each] for each in row.get("says", "").split()]
    return bool(
        ("with" not in row or _word_among(row["with"], line))
        and (not complaints or any(re.search(each, line) for each in complaints))
        and ("when" not in row or all(e.holds(clue.scene) for e in parse_conditions(row["when"])))
        and ("beside" not in row or _word_among(row["beside"], clue.log.plain))
        and ("unless" not in row or not _word_among(row["unless"], clue.log.plain))
    )


def known_name(section: str, clue: Clue, line: str = "") -> Verdict | None:
    """Answer by the first row of a section that fits the clue's line, or the given one."""
    facts, line = clue.scene.facts, line or clue.line.plain
    if not _word_among(_all_names(section), line):  # One search rules out most lines.
        return None
    for row in known_names()[section]:
        if (name := _word_among(row["names"], line)) and _fits(row, clue, line):
            fields = {"name": name, "gpu": facts.gpu, "releases": facts.releases}
            cause, advice, fix = (fill(row.get(e, ""), fields) for e in ("cause", "advice", "fix"))
            subject = row["names"].split()[0]
            return Verdict(row["kind"], cause, advice, subject, "weak" in row, fix, "guess" in row)
    return None


_ASKED_BY_RULES = ("configure", "compile", "link", "load", "run", "suspects")
REASONERS = {f"known-name-{section}": partial(known_name, section) for section in _ASKED_BY_RULES}
