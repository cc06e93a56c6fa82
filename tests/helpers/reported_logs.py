"""Logs after public bug reports. Tools' messages are kept, and names and paths are invented.

`kinds`, `cause` and `advice_mentions` are model-labelled. `missed` marks those that cudabox does
not yet get right.
"""

from dataclasses import dataclass
from pathlib import Path

import yaml

from cudabox.analysis.diagnosis.diagnose import explain_log, not_understood, rules_with
from cudabox.logs.log import Log

REPORTS = Path(__file__).parents[1] / "logs/reports"


@dataclass(frozen=True)
class Score:
    is_right_and_useful: bool
    is_confidently_wrong: bool
    said: object


def labels_of(folder):
    return yaml.safe_load((folder / "case.yaml").read_text())


def score(folder):
    """Judge the first diagnosis of the log in this folder by its labels."""
    labels, log = labels_of(folder), Log.read(folder / "log.txt")
    said = (explain_log(log, rules_with([])) or [not_understood(log)])[0]
    words = f"{said.cause} {said.advice}".lower()
    is_right = said.kind in labels["kinds"]
    is_useful = any(str(each).lower() in words for each in labels["advice_mentions"])
    return Score(is_right and is_useful, not is_right and said.confidence != "guess", said)
