"""Diagnoses a failure: applies the rules to each line of its log, and ranks the causes found.

A rule either states a cause itself, or asks a reasoner, a function of `REASONERS`. A reasoner may
question the witness, which looks into the toolchain if cudabox ran the step itself. An "entity"
rule has no fixed wording: it matches a line that names a thing and complains about it.
"""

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
_MOST_QUESTIONS = 200  # including those about lines that no rule ends up explaining

# In the middle of a long log, built-in rules are tried only on lines that may report an error.
_LINES_OF_A_LONG_LOG = 1500
_LINES_READ_AT_EACH_END = 300

# Values of `Found.doubt`. An entity rule may match a mere fragment of a message, so when readings
# of a log are compared, it counts for less than a guess.
_FIRM, _WEAK, _GUESS, _ENTITY_ONLY, _FAINT = range(5)
_FIRST_STABLE_STATUS = 35  # Lower numbers meant other statuses before CUDA 10.1.

_FROM_THE_DRIVER = re.compile(r"the driver reports:|\[CUDA\]\[E\]")
_CUSTOM_ERROR = re.compile(r"#error|static.assert")  # errors whose text the project wrote
_UNDERLINE = re.compile(r"[ |]*[~^]+$")
_NUMBER = re.compile(r"\d+")

T = TypeVar("T")
_Proof = tuple[Line, re.Match[str]]  # a line of evidence, and the match in it


@dataclass(frozen=True)
class Found:
    """A diagnosis of one line, with what is needed to rank it and to fix it."""

    diagnosis: Diagnosis
    is_weak: bool = False  # better evidence overrules it
    file: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)  # matched by its rule's patterns
    remedies: tuple[Remedy, ...] = ()
    is_faint: bool = False  # a bare crash, or a warning that many healthy programs print too
    is_hearsay: bool = False  # matched by keywords, and not as a known message
    is_warning: bool = False  # printed by a program that then carried on

    @property
    def doubt(self) -> int:
        if self.is_faint:
            return _FAINT
        if self.diagnosis.confidence == "guess":
            return _GUESS
        return _WEAK if self.is_weak else _FIRM


def rules_with(files: Sequence[Path]) -> list[Rule]:
    return load_rules(files, REASONERS)


def diagnose(log: Log, rules: Sequence[Rule], witness: Witness | None = None) -> list[Found]:
    """Return the causes, the root first, or none if nothing in the log looks like a failure."""
    found: dict[tuple[str, str], Found] = {}
    for each in matches(log, rules, witness or Witness()):
        # Later matches with the same kind and subject only add their evidence to the first.
        key = each.diagnosis.kind, each.diagnosis.subject or each.diagnosis.rule
        first = found.get(key, each)
        lines = tuple(dict.fromkeys(first.diagnosis.evidence + each.diagnosis.evidence))
        merged = replace(first.diagnosis, evidence=lines[:_MOST_EVIDENCE])
        found[key] = replace(first, diagnosis=merged)
    return ranked(list(found.values()))[:_MOST_DIAGNOSES]


def explain_log(log: Log, rules: Sequence[Rule]) -> list[Diagnosis]:
    """Diagnose a pasted log. Try each way to unwrap its lines (a reading), and keep the best."""
    best: list[Found] = []
    best_reading = log
    for reading in log.readings():
        found = diagnose(reading, rules)
        if not found or found[0].is_faint:
            found = _with_last_resorts(reading, rules, found)
        sees_nothing = not best or best[0].diagnosis.rule == "no-error"
        if found and (sees_nothing or _is_better(found[0], best[0], best_reading, log, rules)):
            best, best_reading = found, reading
    return [_with_context(each.diagnosis, log) for each in best]


def _is_better(new: Found, best: Found, best_log: Log, log: Log, rules: Sequence[Rule]) -> bool:
    """Tell whether a less likely reading's answer beats `best`, which was found in `best_log`."""
    rival, old = new.diagnosis, best.diagnosis
    new_text, old_text = ("".join(e.evidence[0].split()) for e in (rival, old))
    echoes = (line.text for line in best_log.lines if is_echo(line))
    if any(rival.evidence[0] in text[1:] for text in echoes):  # It is a piece of a harmless line.
        return False
    entity_rules = {rule.name for rule in rules if rule.entity}
    new_doubt, old_doubt = (
        max(each.doubt, _ENTITY_ONLY) if each.diagnosis.rule in entity_rules else each.doubt
        for each in (new, best)
    )
    if new_doubt != old_doubt:
        # A firmer answer wins if it completes a fragment or is new, and not merely because this
        # reading lost the line that ranked above it.
        found = (e.diagnosis for e in matches(best_log, rules, Witness()) if not e.is_faint)
        known = ((each.rule, each.kind) for each in found)
        is_completed = old.rule in entity_rules and old_text in new_text[:-1]
        return new_doubt < old_doubt and (is_completed or (rival.rule, rival.kind) not in known)
    # If both are about one message, the more specific rule, which is the earlier, saw all of it.
    order = {rule.name: at for at, rule in enumerate(rules) if rule.ask != "compile-error"}
    rank, old_rank = ((order.get(e.rule, len(rules)), e.kind == "unknown") for e in (rival, old))
    is_truncated = old_text.startswith(new_text) and rival.rule not in order
    is_one_message = new_text in old_text or old_text in "".join("".join(rival.evidence).split())
    if rank >= old_rank or is_truncated or not is_one_message:
        return False
    # If the new rule also matches the original log, this reading just joined two messages.
    unjoined = (each.diagnosis.rule for each in matches(log, rules, Witness()))
    return old.rule not in order or rival.kind == old.kind or rival.rule not in unjoined


def _with_context(answer: Diagnosis, log: Log) -> Diagnosis:
    """Adapt the advice to the log's build tool and machine, and mention any clash of versions."""
    key = "flags" if answer.kind.endswith("-flags") else "note"  # of an entry in programs.yaml
    notes = [each[key] for each in programs_of(log) if key in each and answer.kind != "unknown"]
    notes += [e["note"] for e in shown("machines", log.plain) if answer.kind in e["kinds"]]
    facts, advice = LogFacts(log), answer.advice
    if answer.confidence == "guess" and (clash := next(clashing_versions(facts), None)):
        advice = f"The log shows versions that do not go together: {clash}. {advice}"
    if answer.rule == unexplained.UNKNOWN_ERROR and facts.platform == "windows":
        advice = windows.in_windows_words(Verdict(answer.kind, "", advice)).advice
    if key == "flags" and re.search(r"undefined reference to|\bld\.exe", log.plain):  # MinGW's ld
        advice = re.sub(r"(\w+)\.lib\b", r"-l\1", advice.replace("/LIBPATH:", "-L"))
    return replace(answer, advice=" ".join([advice, *notes]).strip())


def _with_last_resorts(log: Log, rules: Sequence[Rule], faint: list[Found]) -> list[Found]:
    """With no error understood, order two poor answers: the best warning, and a generic one."""
    chosen = [rule for rule in rules if rule.entity or rule.phase == "run"]
    order = [rule.name for rule in chosen]
    remarks = _all_matches(log, chosen, _Rationed(Witness(), 0), in_remarks=True)
    few = itertools.islice(remarks, _MOST_MATCHES)
    signs = faint or sorted(few, key=lambda each: order.index(each.diagnosis.rule))[:1]
    vague = unexplained.unexplained(log)  # It has a subject if the error's words are known.
    if vague and (vague.subject or all(vague.evidence != e.diagnosis.evidence for e in signs)):
        # Builds print many warnings, so there it matters more that the error is not in the text.
        is_build = vague.rule == unexplained.ONLY_A_SUMMARY and LogFacts(log).shows_a_build
        is_error_absent = is_build or vague.rule == unexplained.CUT_TRACE
        goes_first = vague.subject or (is_error_absent and not faint)
        if signs:  # The warning may be the error after all.
            cause = vague.cause.replace("error is not", "error is probably not")
            vague = replace(vague, cause=cause)
        if signs and not (goes_first or faint or vague.rule == unexplained.UNKNOWN_ERROR):
            warning = signs[0].diagnosis
            doubt = f"That line may be harmless, and {vague.cause.removeprefix('a guess: ')}."
            advice = f"{warning.advice} {doubt} {vague.advice}"
            return [Found(replace(warning, advice=advice), is_faint=True)]
        signs = [Found(vague), *signs] if goes_first else [*signs, Found(vague)]
    return [replace(each, is_faint=True) for each in signs]


def not_understood(log: Log) -> Diagnosis:
    error = first_error(log)
    evidence = (error.line[: errors.LONGEST_EVIDENCE],) if error else ()
    phase = error.phase if error else None
    return Diagnosis(NOT_UNDERSTOOD, "unknown", phase, evidence, "", confidence="guess")


def matches(log: Log, rules: Sequence[Rule], witness: Witness) -> Iterator[Found]:
    """Yield a finding for each line that a rule explains."""
    # Count weak and firm matches apart, so that many weak ones cannot hide a firm one further down.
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
    """Try the rules on each distinct line. `in_remarks` reads warnings too, to make guesses."""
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
        elif tried and is_remark(line):  # Entity rules are too loose for lines that are no errors.
            tried = [rule for rule in tried if rule.warnings or not rule.entity]
        if best := _first_that_fits(tried, whole, at, witness):
            yield _as_a_guess(best) if in_remarks else best


def _first_that_fits(
    rules: Sequence[Rule], whole: "_WholeLog", at: int, witness: "_Rationed"
) -> Found | None:
    """Apply the first rule that fits.

    A later rule replaces the catch-all's guess only for an #error or a static_assert.
    """
    guess, text = None, whole.log.lines[at].plain
    for rule in rules:
        match = rule.match.search(text)
        if match and (found := _apply(rule, match, whole, at, witness)):
            if found.doubt < _GUESS or not rule_has(rule.name, Trait.ANY_COMPILE_ERROR):
                return found if not guess or _CUSTOM_ERROR.search(text) else guess
            guess = found
    return guess


def _as_a_guess(found: Found) -> Found:
    return replace(found, diagnosis=replace(found.diagnosis, confidence="guess"))


def _is_worth_reading(log: Log, at: int, shapes: set[int]) -> bool:
    """In a long log's middle, skip quoted code, harmless lines, and repeats with other numbers."""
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
    """Caches searches of the whole log, which thousands of its lines may each ask for."""

    def __init__(self, log: Log, known_cuda: str | None) -> None:
        self.log = log
        self.facts = LogFacts(log, known_cuda)
        self.has = cache(lambda pattern: pattern.search(log.plain) is not None)
        self.machines = cache(lambda: [] if known_cuda else list(shown("machines", log.plain)))
        self.first = cache(lambda pattern: _first(pattern, log.lines))


class _Rationed(Witness):
    """Passes on a limited number of questions, as each needs a sandbox, and counts the answers."""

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
    """Check a matched rule's other conditions, and return its diagnosis if they hold."""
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
    pairs = (pair for _, each in proofs for pair in each.groupdict().items())
    named = {name: text for name, text in pairs if text is not None}
    groups = {name.rstrip("0123456789"): text for name, text in named.items()} | named
    clue = Clue(groups, log, at, witness, scene)
    answers_before = witness.answers
    if (verdict := _verdict(rule, clue)) is None:
        return None
    if rule.is_built_in:  # Its advice is written for Linux on x86.
        if scene.facts.platform == "windows":
            verdict = windows.in_windows_words(verdict)
        for machine in whole.machines():
            verdict = verdict.reworded(machine.get("words", {}), machine.get("omit"))
    # CMake quotes the errors of the compiles that it tries.
    phase = "configure" if "Configuring incomplete" in log.plain else rule.phase
    evidence = tuple(dict.fromkeys(quoted(line)[: errors.LONGEST_EVIDENCE] for line, _ in proofs))
    confidence = _confidence(rule, verdict, was_asked=witness.answers > answers_before)
    cause, kind, advice = verdict.cause, verdict.kind, verdict.advice
    answer = Diagnosis(cause, kind, phase, evidence, advice, rule.name, verdict.subject, confidence)
    remedies = parse_remedies(verdict.fix) + filled(rule.fix, groups)
    is_weak = rule.weak or verdict.is_weak
    is_bare = has_trait(answer, Trait.BARE_CRASH) or has_trait(answer, Trait.REASON_FOLLOWS)
    is_faint = rule.weak and (is_echo(clue.line) or is_bare)
    is_hearsay = bool(rule.entity) and not rule.ask
    is_known_warning = rule.warnings and is_remark(clue.line)
    is_harmless = errors.is_logged_as_harmless(clue.line) or is_known_warning
    is_warning = is_harmless and rule.is_built_in and not whole.facts.shows_a_build
    found = Found(answer, is_weak, clue.file, groups, remedies, is_faint, is_hearsay, is_warning)
    is_unsure = (is_faint and rule.is_built_in) or (is_warning and whole.has(errors.EXCEPTION))
    is_ambiguous = rule.status and match[0].isdigit() and int(match[0]) < _FIRST_STABLE_STATUS
    return _as_a_guess(found) if is_unsure or is_ambiguous else found


def _verdict(rule: Rule, clue: Clue) -> Verdict | None:
    """Ask the rule's reasoner, or else fill in the rule's own cause and advice."""
    if rule.ask:
        try:
            return REASONERS[rule.ask](clue)
        except KeyError:  # A user's rule may lack the regex groups that the reasoner reads.
            return None
    advice = clue.advise(rule.advice, rule.installers)
    if rule.windows and clue.scene.facts.platform == "windows":
        advice = rule.windows
    quoted_facts = (name for name in FACT_NAMES if f"{{{name}}}" in rule.cause + advice)
    fields = {name: clue.scene.fact(name) for name in quoted_facts} | dict(clue.groups)
    return Verdict(rule.kind, fill(rule.cause, fields), fill(advice, fields))


def _confidence(rule: Rule, verdict: Verdict, *, was_asked: bool) -> Confidence:
    if rule.guess or verdict.is_guess or verdict.kind == "unknown":
        return "guess"
    return "proved" if was_asked and not (rule.weak or verdict.is_weak) else "likely"


def _explains_others(answer: Diagnosis) -> bool:
    """Tell whether other errors may follow from this one: a bad setup, or the driver's report."""
    return answer.kind != "project" or any(map(_FROM_THE_DRIVER.search, answer.evidence))


def ranked(found: list[Found], keep_all: bool = False) -> list[Found]:
    """Put the strongest evidence first, and of equal evidence the earliest."""
    firm = [e for e in found if not (e.is_weak or e.is_warning) and _explains_others(e.diagnosis)]
    has_build_failure = any(each.diagnosis.phase in ("compile", "link") for each in found)
    sure = [each for each in found if each.doubt < _GUESS]
    has_sure_compile_error = any(each.diagnosis.phase == "compile" for each in sure)
    # A warning may be the cause of "no GPU", but hardly of any other error.
    has_own_error = any(not each.is_warning and each.diagnosis.kind != "driver" for each in sure)

    def rank(each: Found) -> tuple[bool, bool, bool, bool]:
        """Return the reasons to move a cause down, the strongest first."""
        answer = each.diagnosis
        is_compile = answer.phase == "compile"
        is_explained = each.is_weak and any(
            not is_compile or other.file == each.file for other in firm
        )
        is_vague = is_compile and each.is_weak and answer.confidence == "guess"
        # If the build got as far as a compile or link error, this one was only from a check.
        is_probe = has_build_failure and (answer.phase == "run" or each.is_hearsay)
        is_aside = each.is_faint or (each.is_warning and has_own_error)
        return is_probe, is_aside, is_explained, is_vague and has_sure_compile_error

    ordered = sorted(found, key=rank)
    # If the root cause is not the project's, drop the weak causes, which probably follow from it.
    drop_weak = not keep_all and bool(ordered) and ordered[0].diagnosis.kind != "project"
    return [each for n, each in enumerate(ordered) if not (n and drop_weak and each.is_weak)]
