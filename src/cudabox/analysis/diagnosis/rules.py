"""Loads and validates diagnosis rules from YAML. docs/diagnosis.md describes their fields."""

import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import yaml

from cudabox.analysis.diagnosis.conditions import Condition, parse_conditions
from cudabox.analysis.diagnosis.remedies import VERBS, parse_remedies
from cudabox.analysis.diagnosis.traits import BUILT_IN_KEYS, RULES, built_in_files, composed
from cudabox.knowledge.statuses import common_name
from cudabox.logs.entities import complained_of, status_among, vocabulary
from cudabox.logs.patterns import LazyPattern
from cudabox.model.errors import CudaboxError, UsageError, suggest
from cudabox.model.record import KINDS, Phase
from cudabox.recipe.syntax import check_nesting

_PATTERNS = ("match", "near", "also", "unless")
_SWITCHES = ("weak", "guess", "warnings")
_VOCABULARIES = {"entity": "entities", "complaint": "complaints"}  # a key's table of valid words
SECONDS_FOR_A_PATTERN = 5.0  # for all its slow searches together
_SECONDS_OF_A_SLOW_SEARCH = 0.01
_FIELD = re.compile(r"\{(\w+)\}")


class TimedPattern:
    """A user's pattern, which may backtrack for ever. `re` cannot be stopped, but `regex` can."""

    def __init__(self, pattern: str, where: str) -> None:
        import regex

        self.pattern = pattern
        self._compiled = regex.compile(pattern, regex.MULTILINE)
        self._where = where
        self._seconds_left = SECONDS_FOR_A_PATTERN

    def search(self, text: str) -> Any:
        started = time.thread_time()
        try:
            if self._seconds_left > 0:
                return self._compiled.search(text, timeout=self._seconds_left, concurrent=False)
        except TimeoutError:
            self._seconds_left = 0
        finally:
            if (spent := time.thread_time() - started) > _SECONDS_OF_A_SLOW_SEARCH:
                self._seconds_left -= spent
        raise CudaboxError(
            f"the search for this pattern was given up after {SECONDS_FOR_A_PATTERN:g} s",
            hint="simplify it; a repeat inside a repeat, as in (a+)+, may never end",
            where=self._where,
        )


@dataclass(frozen=True)
class AnyOf:
    """Matches a line by any of several searches: a rule's pattern, status codes and entities."""

    searches: Sequence[Callable[[str], re.Match[str] | None]]

    def search(self, text: str) -> re.Match[str] | None:
        return next(filter(None, (search(text) for search in self.searches)), None)


@dataclass(frozen=True)
class Rule:
    name: str
    match: LazyPattern | TimedPattern | AnyOf
    status: str = ""  # CUDA status codes that it matches, by name, message or number
    entity: str = ""  # a kind of thing that the line must name, in whatever words
    complaint: str = ""  # what the line must say of that entity, such as `absent|unloadable`
    phase: Phase | None = None
    kind: str = ""
    cause: str = ""
    advice: str = ""
    fix: str = ""  # what `cudabox fix` tries
    near: re.Pattern[str] | None = None  # must match in the next few lines
    also: re.Pattern[str] | None = None  # must match somewhere in the log
    unless: re.Pattern[str] | None = None  # must match nowhere in the log
    ask: str = ""  # the reasoner that decides, in place of kind, cause and advice
    warnings: bool = False  # whether it matches warnings and notes too
    weak: bool = False  # whether other evidence overrules it
    guess: bool = False  # whether the log cannot decide among several causes
    when: tuple[Condition, ...] = ()  # conditions on the log's facts, such as `framework=jax`
    installers: str = ""  # the advice for someone who runs a package that others built
    windows: str = ""  # the advice where the log is from Windows
    is_built_in: bool = False

    def may_match(self, log: str) -> bool:
        """Tell quickly whether the rule is worth trying on each line of a log."""
        return not isinstance(self.match, LazyPattern) or self.match.may_match(log)


def fill(template: str, groups: dict[str, str]) -> str:
    return _FIELD.sub(lambda field: groups.get(field[1], field[0]), template)


def load_rules(files: Sequence[Path], reasoners: Collection[str]) -> list[Rule]:
    """Return the user's rules, then the built-in ones that no user's rule replaces by name."""
    rules: dict[str, Rule] = {}
    for path in (*files, *built_in_files()):
        for rule in _read(path, frozenset(reasoners)):
            rules.setdefault(rule.name, rule)
    return list(rules.values())


@cache
def _read(path: Path, reasoners: frozenset[str]) -> list[Rule]:
    try:
        if path.parent != RULES:
            check_nesting(path, path.read_bytes(), aliases=True, hint="check its brackets")
        root = composed(path)
    except OSError as error:
        raise UsageError(f"cannot read the rules ({error.strerror})", where=str(path)) from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else str(path)
        problem, hint = getattr(error, "problem", "text"), "put a pattern in single quotes"
        raise UsageError(f"not YAML ({problem})", hint=hint, where=where) from None
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    top = {key.value: node for key, node in entries if isinstance(key.value, str)}
    if "format" in top and top["format"].value != "1":
        raise UsageError("these rules have a newer format", hint="upgrade cudabox", where=str(path))
    if not isinstance(top.get("rules"), yaml.SequenceNode):
        raise UsageError("there is no list `rules`", hint="see docs/diagnosis.md", where=str(path))
    return [_rule(node, path, reasoners) for node in top["rules"].value]


def _rule(node: yaml.Node, path: Path, reasoners: Collection[str]) -> Rule:
    def mistake(at: yaml.Node, message: str, hint: str) -> UsageError:
        return UsageError(message, hint=hint, where=f"{path}:{at.start_mark.line + 1}")

    if not isinstance(node, yaml.MappingNode):
        raise mistake(node, "a rule is a map", "give it `name`, `match`, `kind` and `cause`")
    is_built_in = path.parent == RULES
    choices = {"kind": KINDS, "phase": get_args(Phase), "ask": reasoners}
    choices |= dict.fromkeys(_SWITCHES, ("true", "false"))
    known = [each.name for each in fields(Rule) if each.name != "is_built_in"]
    given: dict[str, Any] = {}
    for key, value in node.value:
        name, text = key.value if isinstance(key.value, str) else "a list or map", value.value
        if name in BUILT_IN_KEYS and is_built_in:
            continue
        if name not in known:
            raise mistake(key, f"unknown key `{name}`", suggest(name, known))
        if not isinstance(text, str):
            raise mistake(key, f"`{name}` takes text", "put it in single quotes")
        if name in choices and text not in choices[name]:
            raise mistake(key, f"`{name}` cannot be `{text}`", suggest(text, choices[name]))
        if name in _VOCABULARIES:
            words = vocabulary()[_VOCABULARIES[name]]
            for word in text.split("|"):
                if word not in words:
                    raise mistake(key, f"`{name}` cannot be `{word}`", suggest(word, words))
        if name == "fix":
            for verb in (remedy.verb for remedy in parse_remedies(text)):
                if verb not in VERBS:
                    raise mistake(key, f"`fix` cannot do `{verb}`", suggest(verb, VERBS))
        given[name] = (text == "true") if name in _SWITCHES else text
        if name in _PATTERNS and is_built_in:
            given[name] = LazyPattern(text, re.MULTILINE)
        elif name in _PATTERNS:
            try:
                re.compile(text)
            except (re.error, RecursionError, OverflowError, ValueError) as error:
                raise mistake(key, f"`{name}` is not a regular expression", str(error)) from None
            given[name] = TimedPattern(text, f"{path}:{key.start_mark.line + 1}")
        if name == "when":
            try:
                given[name] = parse_conditions(text)
            except ValueError as error:
                raise mistake(key, f"`when` cannot be `{text}`", str(error)) from None
    if "status" in given or "entity" in given:
        given["match"] = _any_of(given)
    if path == RULES / "85-entities.yaml":  # These rules are loose, so they default to weak.
        given = {"weak": True, "guess": "ask" not in given} | given
    required = ("name", "match") if "ask" in given else ("name", "match", "kind", "cause")
    for name in required:
        if not given.get(name):
            raise mistake(node, f"this rule has no `{name}`", "add it")
    return Rule(**given, is_built_in=is_built_in)


def _any_of(given: dict[str, Any]) -> AnyOf:
    searches = [given["match"].search] if "match" in given else []
    if "status" in given:
        searches.append(partial(status_among, set(map(common_name, given["status"].split()))))
    if "entity" in given:
        complaints = given["complaint"].split("|") if "complaint" in given else []
        searches += [partial(complained_of, e, complaints) for e in given["entity"].split("|")]
    return AnyOf(searches)
