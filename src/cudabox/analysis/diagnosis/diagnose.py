"""From a log to its causes, the root cause first."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from cudabox.analysis.diagnosis import unexplained
from cudabox.analysis.diagnosis.clashes import clashing_versions
from cudabox.analysis.diagnosis.reasoners import (
    compile_errors,
    dependencies,
    gpu_code,
    headers,
    known_names,
    libraries,
    names,
    statuses,
    tools,
    windows,
)
from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.analysis.diagnosis.remedies import Remedy, filled, parse_remedies
from cudabox.analysis.diagnosis.rules import Rule, fill, load_rules
from cudabox.analysis.diagnosis.traits import Trait, has_trait, rule_has
from cudabox.analysis.diagnosis.witness import Nvcc, Witness
from cudabox.knowledge.providers import Missing, Provider
from cudabox.logs import first_error as errors
from cudabox.logs.first_error import first_error, is_echo, is_remark, is_status, quoted
from cudabox.logs.log import Line, Log, may_tell
from cudabox.logs.programs import programs_of, shown
from cudabox.logs.scene import FACT_NAMES, LogFacts, Scene
from cudabox.model.record import NOT_UNDERSTOOD, Confidence, Diagnosis

REASONERS: dict[str, Callable[[Clue], Verdict | None]] = {
    "missing-header": headers.missing_header,
    "missing-dependency": dependencies.missing_dependency,
    "undeclared-name": names.undeclared_name,
    "compile-error": compile_errors.compile_error,
    "undefined-symbol": libraries.undefined_symbol,
    "missing-at-link": libraries.missing_at_link,
    "missing-at-load": libraries.missing_at_load,
    "unresolved-at-load": libraries.unresolved_at_load,
    "stray-nvcc": tools.stray_nvcc,
    "unknown-architecture": tools.unknown_architecture,
    "newer-ptx": tools.newer_ptx,
    "status": statuses.status,
    "out-of-memory": statuses.out_of_memory,
    "unfit-visual-studio": windows.unfit_visual_studio,
    "no-code-for-gpu": gpu_code.no_code_for_gpu,
    **known_names.REASONERS,
}

_MOST_DIAGNOSES = 5
_MOST_EVIDENCE = 4
# Later errors mostly follow from earlier ones, and each may cost a question to the toolchain.
_MOST_MATCHES = 40
_MOST_MATCHES_LOOKED_AT = 2000
_MOST_QUESTIONS = 200  # also about lines that no rule then explains

# In a long log, hundreds of built-in rules are tried only on the lines that may tell of a fault.
_LINES_OF_A_LONG_LOG = 1500
_LINES_READ_AT_EACH_END = 300

# A piece of a known message still names things. It tells less than a guess, and more than a sign.
_DOUBT_OF_A_NAME_ALONE = 2.5

_FROM_THE_DRIVER = re.compile(r"the driver reports:|\[CUDA\]\[E\]")
_OWN_WORDS = re.compile(r"#error|static.assert")  # the project's, in a compiler's message
_UNDERLINE = re.compile(r"[ |]*[~^]+$")
_NUMBER = re.compile(r"\d+")

T = TypeVar("T")
_Proof = tuple[Line, re.Match[str]]


@dataclass(frozen=True)
class Found:
    diagnosis: Diagnosis
    is_weak: bool = False
    file: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)  # of its rule's patterns
    remedies: tuple[Remedy, ...] = ()
    is_faint: bool = False  # a bare crash, or a warning that many healthy programs print too
    is_hearsay: bool = False  # read from a class of words, and not from a known message
    is_warning: bool = False  # of a program that then ran on

    @property
    def doubt(self) -> int:
        """Return how poor the evidence is, from 0 for a firm cause to 3 for a faint sign."""
        if self.is_faint:
            return 3
        if self.diagnosis.confidence == "guess":
            return 2
        return 1 if self.is_weak else 0


def rules_with(files: Sequence[Path]) -> list[Rule]:
    return load_rules(files, REASONERS)


def diagnose(log: Log, rules: Sequence[Rule], witness: Witness | None = None) -> list[Found]:
    """Empty for a log in which nothing looks like a failure."""
    found: dict[tuple[str, str], Found] = {}
    for each in matches(log, rules, witness or Witness()):
        said = each.diagnosis
        first = found.setdefault((said.kind, said.subject or said.rule), each)
        evidence = tuple(dict.fromkeys(first.diagnosis.evidence + said.evidence))[:_MOST_EVIDENCE]
        found[said.kind, said.subject or said.rule] = replace(
            first, diagnosis=replace(first.diagnosis, evidence=evidence)
        )
    return ranked(list(found.values()))[:_MOST_DIAGNOSES]


def explain_log(log: Log, rules: Sequence[Rule]) -> list[Diagnosis]:
    """Diagnose a log that comes with nothing else, in the reading that has the best evidence."""
    best: list[Found] = []
    best_reading = log
    for reading in log.readings():
        found = diagnose(reading, rules)
        if not found or found[0].is_faint:
            found = _with_last_resorts(reading, rules, found)
        sees_nothing = not best or best[0].diagnosis.rule == "no-error"
        if found and (sees_nothing or _reads_more(found[0], best[0], best_reading, log, rules)):
            best, best_reading = found, reading
    return [_for_its_setting(each.diagnosis, log) for each in best]


def _reads_more(new: Found, best: Found, its_reading: Log, log: Log, rules: Sequence[Rule]) -> bool:
    """Tell whether the answer of a less likely reading is better than the best so far."""
    said, old = new.diagnosis, best.diagnosis
    new_text, old_text = ("".join(e.evidence[0].split()) for e in (said, old))
    echoes = (line.text for line in its_reading.lines if is_echo(line))
    if any(said.evidence[0] in text[1:] for text in echoes):  # a piece of a harmless line
        return False
    by_entity = {rule.name for rule in rules if rule.entity}
    doubts = [
        max(each.doubt, _DOUBT_OF_A_NAME_ALONE) if each.diagnosis.rule in by_entity else each.doubt
        for each in (new, best)
    ]
    if doubts[0] != doubts[1]:
        # It must find something new, and not just lose what went before that.
        found = (e.diagnosis for e in matches(its_reading, rules, Witness()) if not e.is_faint)
        known = ((each.rule, each.kind) for each in found)
        is_completed = old.rule in by_entity and old_text in new_text[:-1]
        return doubts[0] < doubts[1] and (is_completed or (said.rule, said.kind) not in known)
    # Of two answers on one message, that of the more particular rule has read all of it.
    order = {rule.name: at for at, rule in enumerate(rules) if rule.ask != "compile-error"}
    ranks = [(order.get(e.rule, len(rules)), e.kind == "unknown") for e in (said, old)]
    is_its_start = old_text.startswith(new_text) and said.rule not in order
    is_one_message = new_text in old_text or old_text in "".join("".join(said.evidence).split())
    if ranks[0] >= ranks[1] or is_its_start or not is_one_message:
        return False
    # A rule that fits the lines as they are has only had another message joined to this one.
    unjoined = (each.diagnosis.rule for each in matches(log, rules, Witness()))
    return old.rule not in order or said.kind == old.kind or said.rule not in unjoined


def _for_its_setting(said: Diagnosis, log: Log) -> Diagnosis:
    """Add how the log's build tool and machine take the advice, and its versions that clash."""
    key = "flags" if said.kind.endswith("-flags") else "note" if said.kind != "unknown" else ""
    notes = [program[key] for program in programs_of(log) if key in program]
    notes += [each["note"] for each in shown("machines", log.plain) if said.kind in each["kinds"]]
    facts, advice = LogFacts(log), said.advice
    if said.confidence == "guess" and (clash := next(clashing_versions(facts), None)):
        advice = f"The log shows versions that do not go together: {clash}. {advice}"
    if said.rule == unexplained.UNKNOWN_ERROR and facts.platform == "windows":
        advice = windows.in_windows_words(Verdict(said.kind, "", advice)).advice
    if key == "flags" and re.search(r"undefined reference to|\bld\.exe", log.plain):  # MinGW's ld
        advice = re.sub(r"(\w+)\.lib\b", r"-l\1", advice.replace("/LIBPATH:", "-L"))
    return replace(said, advice=" ".join([advice, *notes]).strip())


def _with_last_resorts(log: Log, rules: Sequence[Rule], faint: list[Found]) -> list[Found]:
    """With no error understood, go by the error's words, the warnings, or the wrapper."""
    chosen = [rule for rule in rules if rule.entity or rule.phase == "run"]
    order = [rule.name for rule in chosen]
    remarks = _all_matches(log, chosen, _Rationed(Witness(), 0), in_remarks=True)
    few = itertools.islice(remarks, _MOST_MATCHES)
    signs = faint or sorted(few, key=lambda each: order.index(each.diagnosis.rule))[:1]
    rest = unexplained.unexplained(log)
    if rest and (rest.subject or all(rest.evidence != e.diagnosis.evidence for e in signs)):
        # Builds print many warnings, so there it matters more that the error is not in the text.
        is_build = rest.rule == unexplained.ONLY_A_SUMMARY and LogFacts(log).shows_a_build
        is_elsewhere = is_build or rest.rule == unexplained.CUT_TRACE
        goes_first = rest.subject or (is_elsewhere and not faint)
        if signs:  # that line may be the error after all
            rest = replace(rest, cause=rest.cause.replace("error is not", "error is probably not"))
        if signs and not (goes_first or faint or rest.rule == unexplained.UNKNOWN_ERROR):
            warning = signs[0].diagnosis
            doubt = f"That line may be harmless, and {rest.cause.removeprefix('a guess: ')}."
            advice = f"{warning.advice} {doubt} {rest.advice}"
            return [Found(replace(warning, advice=advice), is_faint=True)]
        signs = [Found(rest), *signs] if goes_first else [*signs, Found(rest)]
    return [replace(each, is_faint=True) for each in signs]


def not_understood(log: Log) -> Diagnosis:
    error = first_error(log)
    evidence = (error.line[: errors.LONGEST_EVIDENCE],) if error else ()
    return Diagnosis(
        NOT_UNDERSTOOD, "unknown", error.phase if error else None, evidence, "", confidence="guess"
    )


def matches(log: Log, rules: Sequence[Rule], witness: Witness) -> Iterator[Found]:
    """Yield a finding for each line that a rule explains."""
    # Guesses are counted apart, so that many of them cannot hide a firm cause further down.
    counts = {True: 0, False: 0}
    everything = _all_matches(log, rules, _Rationed(witness, _MOST_QUESTIONS))
    for each in itertools.islice(everything, _MOST_MATCHES_LOOKED_AT):
        counts[each.is_weak] += 1
        if counts[each.is_weak] <= _MOST_MATCHES:
            yield each
        if counts[False] == _MOST_MATCHES:
            return


def _all_matches(
    log: Log, rules: Sequence[Rule], witness: "_Rationed", in_remarks: bool = False
) -> Iterator[Found]:
    seen: set[str] = set()
    shapes: set[int] = set()
    whole = _WholeLog(log, witness.cuda)
    rules = [rule for rule in rules if rule.may_match(log.plain)]
    users_rules = [rule for rule in rules if not rule.is_built_in]
    for at in range(log.start, len(log.lines)):
        line = log.lines[at]
        if (text := quoted(line)) in seen:
            continue
        seen.add(text)
        is_read = _is_worth_reading(log, at, shapes) and not errors.reports_no_fault(line)
        tried: Sequence[Rule] = rules if is_read else users_rules
        if in_remarks:
            tried = tried if is_status(line) else ()
        elif tried and is_echo(line):
            tried = [rule for rule in tried if rule.warnings]
        elif tried and is_remark(line):  # any words may name a thing, so it takes an error
            tried = [rule for rule in tried if rule.warnings or not rule.entity]
        if best := _first_that_fits(tried, whole, at, witness):
            yield _as_a_guess(best) if in_remarks else best


def _first_that_fits(
    rules: Sequence[Rule], whole: "_WholeLog", at: int, witness: "_Rationed"
) -> Found | None:
    """Return what the first rule that fits says of a line. The vaguest kind gives way to any."""
    vague, text = None, whole.log.lines[at].plain
    for rule in rules:
        if (match := rule.match.search(text)) and (
            found := _apply(rule, match, whole, at, witness)
        ):
            if found.doubt < 2 or not rule_has(rule.name, Trait.ANY_COMPILE_ERROR):
                return found if not vague or _OWN_WORDS.search(text) else vague
            vague = found
    return vague


def _as_a_guess(found: Found) -> Found:
    return replace(found, diagnosis=replace(found.diagnosis, confidence="guess"))


def _is_worth_reading(log: Log, at: int, shapes: set[int]) -> bool:
    """In the middle of a long log, only a new kind of line that may tell of a fault is."""
    is_short = len(log.lines) <= _LINES_OF_A_LONG_LOG
    if is_short or min(at, len(log.lines) - at) < _LINES_READ_AT_EACH_END:
        return True
    text = log.lines[at].plain
    shape = hash(_NUMBER.sub("", text))
    is_source = _UNDERLINE.match(log.lines[at + 1].plain)
    if is_source or shape in shapes or not may_tell(text):
        return False
    shapes.add(shape)
    return True


def _first(pattern: re.Pattern[str], lines: Sequence[Line]) -> _Proof | None:
    return next(((line, found) for line in lines if (found := pattern.search(line.plain))), None)


class _WholeLog:
    """Searches once for what thousands of its lines may ask about."""

    def __init__(self, log: Log, known_cuda: str | None) -> None:
        self.log = log
        self.facts = LogFacts(log, known_cuda)
        self.has = cache(lambda pattern: pattern.search(log.plain) is not None)
        self.machines = cache(lambda: [] if known_cuda else list(shown("machines", log.plain)))
        self.first = cache(lambda pattern: _first(pattern, log.lines))


class _Rationed(Witness):
    """A witness that answers only so many questions, since each takes a sandbox."""

    def __init__(self, witness: Witness, questions: int) -> None:
        self.cuda = witness.cuda
        self.answers = 0
        self._next = itertools.chain([witness] * questions, itertools.repeat(Witness())).__next__

    def _counted(self, answer: T) -> T:
        self.answers += answer not in (None, {})
        return answer

    def locate(self, name: str) -> list[str] | None:
        return self._counted(self._next().locate(name))

    def has_own(self, missing: Missing, provider: Provider) -> bool:
        return self._next().has_own(missing, provider)

    def defining(self, symbol: str) -> list[str] | None:
        return self._counted(self._next().defining(symbol))

    def declaring(self, name: str) -> dict[str, bool]:
        return self._counted(self._next().declaring(name))

    def nvccs(self) -> list[Nvcc] | None:
        return self._counted(self._next().nvccs())


def _apply(
    rule: Rule, match: re.Match[str], whole: _WholeLog, at: int, witness: _Rationed
) -> Found | None:
    log = whole.log
    if rule.unless and whole.has(rule.unless):
        return None
    scene = Scene(whole.facts, at)
    if not all(condition.holds(scene) for condition in rule.when):
        return None
    wanted = [_first(rule.near, log.following(at))] if rule.near else []
    wanted += [whole.first(rule.also)] if rule.also else []
    if None in wanted:
        return None
    proofs = [(log.lines[at], match), *filter(None, wanted)]
    # Alternatives cannot share a group's name, so `name2` counts as `name`.
    named = {
        name: text
        for _, each in proofs
        for name, text in each.groupdict().items()
        if text is not None
    }
    groups = {name.rstrip("0123456789"): text for name, text in named.items()} | named
    clue = Clue(groups, log, at, witness, scene)
    answers_before = witness.answers
    if rule.ask:
        try:
            verdict = REASONERS[rule.ask](clue)
        except KeyError:  # a user's rule that lacks the reasoner's groups
            verdict = None
    else:
        advice = clue.advise(rule.advice, rule.installers)
        if rule.windows and scene.facts.platform == "windows":
            advice = rule.windows
        quoted_facts = (name for name in FACT_NAMES if f"{{{name}}}" in rule.cause + advice)
        fields = {name: scene.fact(name) for name in quoted_facts} | groups
        verdict = Verdict(rule.kind, fill(rule.cause, fields), fill(advice, fields))
    if verdict is None:
        return None
    if rule.is_built_in and scene.facts.platform == "windows":
        verdict = windows.in_windows_words(verdict)
    for machine in whole.machines() if rule.is_built_in else ():
        verdict = verdict.reworded(machine.get("words", {}), machine.get("omit"))
    # CMake quotes the errors of the compiles that it tries.
    phase = "configure" if "Configuring incomplete" in log.plain else rule.phase
    evidence = tuple(dict.fromkeys(quoted(line)[: errors.LONGEST_EVIDENCE] for line, _ in proofs))
    said = Diagnosis(
        verdict.cause,
        verdict.kind,
        phase,
        evidence,
        verdict.advice,
        rule.name,
        verdict.subject,
        _confidence(rule, verdict, was_asked=witness.answers > answers_before),
    )
    remedies = parse_remedies(verdict.fix) + filled(rule.fix, groups)
    is_weak = rule.weak or verdict.is_weak
    is_bare = has_trait(said, Trait.BARE_CRASH) or has_trait(said, Trait.REASON_FOLLOWS)
    is_faint = rule.weak and (is_echo(clue.line) or is_bare)
    is_hearsay = bool(rule.entity) and not rule.ask
    is_harmless = errors.is_logged_as_harmless(clue.line) or (
        rule.warnings and is_remark(clue.line)
    )
    is_warning = is_harmless and rule.is_built_in and not whole.facts.shows_a_build
    found = Found(said, is_weak, clue.file, groups, remedies, is_faint, is_hearsay, is_warning)
    is_unsure = (is_faint and rule.is_built_in) or (is_warning and whole.has(errors.EXCEPTION))
    # The numbers below this meant other statuses before CUDA 10.1.
    is_ambiguous = bool(rule.status) and match[0].isdigit() and int(match[0]) < 35
    return _as_a_guess(found) if is_unsure or is_ambiguous else found


def _confidence(rule: Rule, verdict: Verdict, *, was_asked: bool) -> Confidence:
    if rule.guess or verdict.is_guess or verdict.kind == "unknown":
        return "guess"
    return "proved" if was_asked and not (rule.weak or verdict.is_weak) else "likely"


def _explains_others(said: Diagnosis) -> bool:
    """A fault of the set-up does, and so do the driver's own words on a status that it returned."""
    return said.kind != "project" or any(map(_FROM_THE_DRIVER.search, said.evidence))


def ranked(found: list[Found], keep_all: bool = False) -> list[Found]:
    """Put the strongest evidence first, and of equal evidence the earliest."""
    firm = [e for e in found if not (e.is_weak or e.is_warning) and _explains_others(e.diagnosis)]
    has_build_failure = any(each.diagnosis.phase in ("compile", "link") for each in found)
    has_sure_compile_error = any(e.diagnosis.phase == "compile" and e.doubt < 2 for e in found)
    # "No GPU" may follow from what a warning says, but other errors have causes of their own.
    has_own_error = any(
        e.doubt < 2 and not e.is_warning and e.diagnosis.kind != "driver" for e in found
    )

    def rank(each: Found) -> tuple[bool, bool, bool, bool]:
        said = each.diagnosis
        is_compile = said.phase == "compile"
        is_explained = each.is_weak and any(
            not is_compile or other.file == each.file for other in firm
        )
        is_vague = is_compile and each.is_weak and said.confidence == "guess"
        # The build went on, so that was only a probe.
        is_probe = has_build_failure and (said.phase == "run" or each.is_hearsay)
        is_aside = each.is_faint or (each.is_warning and has_own_error)
        return is_probe, is_aside, is_explained, is_vague and has_sure_compile_error

    ordered = sorted(found, key=rank)
    # What follows a fault of the set-up is not the project's to answer for.
    is_set_up = not keep_all and bool(ordered) and ordered[0].diagnosis.kind != "project"
    return [each for n, each in enumerate(ordered) if not (n and is_set_up and each.is_weak)]
