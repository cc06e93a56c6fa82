"""Find the errors in a free-text bug report: in pasted output, in a sentence, or in the title."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cudabox.analysis.diagnosis.rules import Rule
from cudabox.logs.faults import tells_of_absence
from cudabox.logs.first_error import definite_error, is_echo
from cudabox.logs.line import Line, line_of
from cudabox.logs.programs import is_summary
from cudabox.logs.wrapping import unescaped
from cudabox.reproduce.failures import Error, known_errors, unexplained
from cudabox.reproduce.reading.build_output import log_of
from cudabox.reproduce.reading.speakers import PostedLine

_MOST_QUOTES = 500
_REPORTS_ERROR = re.compile(r"(?i)\b(get|gets|got|getting|receiv\w+|fails?|says|returns|error)\b")
_NEGATION = re.compile(r"(?i)\b(not?|never|n't|without|unlike|instead of) (\w+ ){0,2}$")
_SOUNDS_LIKE_OUTPUT = re.compile(
    r"(?:\b\w*(?:Error|Exception)|\b(?:error|ERROR|FATAL|fatal))\b ?: +(?!not a git|No names)\S"
)
# A compiler's message after other words, up to the mark that closes the one before it.
_QUOTED_MESSAGE = re.compile(
    r"(?P<mark>[`*\"\u201c])?(?<![\w/.-])(?P<message>(?:[\w./+-]+(?::\d+:\d+|\(\d+\)): "
    r"(?:fatal )?error:|nvcc fatal *:|(?(mark)(?:fatal )?error:|(?!))) .*)"
)
_QUOTATION = re.compile(r'["\u201c]([^"\u201d]+)["\u201d]')
_EXCEPTION = re.compile(r"(?<= )\w+Error: .*")
_BARE_NAME = re.compile(r"(?<= )([a-z]*[A-Z]*_\w+|[a-z]+[A-Z]\w+)(?= |$)")  # my_name or myName
_ABOUT_A_PATH = re.compile(r"\S*[./]\w+'?: ")
_FROM_A_NAME = re.compile(r"(?<= )['\u2018]\w.*")
# gcc speaks the reporter's language, and the sandbox's speaks English.
_IN_ENGLISH = {
    "(致命错误|schwerwiegender Fehler|err(eur|ore?) fatale?)\\s?[:\uff1a] ?": "fatal error: ",
    "(?<=: )(错误|錯誤|エラー|오류|Fehler|erreur|errore|ошибка)\\s?[:\uff1a] ?": "error: ",
    "[:\uff1a] ?对(.+)未定义的引用": r": undefined reference to \1",
    " ?在此作用域中尚未声明": " was not declared in this scope",
    r"(fatal error: \S+?\.(?:h|hh|hpp|cuh)) ?[:\uff1a] ?(?!No such|Permission|Is a|Too many).+": (
        r"\1: No such file or directory"
    ),
}


def as_printed(entry: PostedLine) -> Line:
    """Return a line as the compiler would print it in English, without the words around it."""
    text = entry.line.text.partition("\u3002")[0] or entry.line.text  # a Chinese full stop
    messages = (each for each in unescaped(text).split("\n") if _QUOTED_MESSAGE.search(each))
    text = next(messages, text)  # Python shows a compiler's whole output as one string
    for pattern, english in _IN_ENGLISH.items():
        text = re.sub(pattern, english, text)
    quoted = _QUOTED_MESSAGE.search(text)
    if quoted and (quoted["mark"] or " " in text[: quoted.start()].lstrip()):
        text, closing = quoted["message"], (quoted["mark"] or "").replace("\u201c", "\u201d")
        if closing and text.count(closing) % 2:
            text = text.rpartition(closing)[0]
    elif exception := _EXCEPTION.search(text.partition('", line ')[2]):
        text = exception[0]  # of a traceback that has lost its line breaks, as in a title
    # Whoever copies a message from a rendered page gets __host__ in bold.
    return line_of(entry.number, re.sub(r"\*\*(host|device|global)\*\*", r"__\1__", text))


def read_errors(thread: Sequence[PostedLine], rules: Sequence[Rule]) -> list[Error]:
    """Return the reporter's errors, best first: pasted output, then sentences, then titles."""

    def lines(chosen: Iterable[PostedLine]) -> list[Line]:
        return [as_printed(entry) for entry in chosen]

    body = [entry for entry in thread if entry.markup != "heading"]
    output = lines(entry for entry in body if not entry.is_prose)
    sentences = lines(entry for entry in body if entry.is_prose)
    titles = lines(entry for entry in thread if entry.markup == "heading")
    in_sentences = [e for e in known_errors(log_of(sentences), rules) if _is_reported(e, rules)]
    errors = [*known_errors(log_of(output), rules), *(_as_quoted(e, rules) for e in in_sentences)]
    errors = errors or _in_titles(titles, output, rules)
    errors = errors or _unexplained(output) or _bare_messages(thread, rules) or _unexplained(titles)
    # Of the copies of the first error, prefer one with a file and line: a title has none.
    placed = [e for e in errors if e.is_same(errors[0]) and e.has_place][:1]
    return [*placed, *(each for each in errors if each not in placed)]


def _as_quoted(error: Error, rules: Sequence[Rule]) -> Error:
    """Narrow a sentence to the message that it quotes, if that alone has the same cause."""
    quotes = (line_of(error.line, each) for each in _QUOTATION.findall(error.text))
    inner = known_errors(log_of(quotes), rules)
    return next((each for each in inner if each.diagnosis.cause == error.diagnosis.cause), error)


def _in_titles(titles: list[Line], output: list[Line], rules: Sequence[Rule]) -> list[Error]:
    """Return the known errors in titles. The output is given only as context for the rules."""
    # Whoever retypes a message leaves out its quotes.
    quoted = [line_of(each.number, _BARE_NAME.sub(r"'\1'", each.text)) for each in titles]
    found = known_errors(log_of([*titles, *quoted, *output]), rules)
    order = [rule.name for rule in rules]  # particular rules go first
    in_titles = (each for each in found if any(each.line == title.number for title in titles))
    return sorted(in_titles, key=lambda each: (each.line, order.index(each.diagnosis.rule)))


def _bare_messages(thread: Sequence[PostedLine], rules: Sequence[Rule]) -> list[Error]:
    """Return the known messages of compilers that are quoted without their place."""
    quotes = (
        line_of(entry.number, f"error: {text.rpartition('error: ')[2]}")
        for entry in thread[:_MOST_QUOTES]
        for text in _possible_messages(entry.line.text)
    )
    called_errors = {entry.number for entry in thread if "error: " in entry.line.text}
    return [
        replace(error, text=error.text.removeprefix("error: "))
        for error in known_errors(log_of(quotes), rules)
        if error.diagnosis.phase == "compile"
        if error.diagnosis.confidence != "guess" or error.line in called_errors
    ]


def _possible_messages(text: str) -> list[str]:
    """Return a line's code spans, or else the line and its rest from the first quoted name."""
    return re.findall(r"`([^`]+)`", text) or [text, *_FROM_A_NAME.findall(text)]


def _is_reported(error: Error, rules: Sequence[Rule]) -> bool:
    """Tell whether a sentence reports the error ("I get X"), and does not deny it ("no X")."""
    rule = next(rule for rule in rules if rule.name == error.diagnosis.rule)
    match = rule.match.search(error.text)
    before = error.text[: match.start()].rstrip("\"'`") if match else ""
    is_error = _REPORTS_ERROR.search(error.text) or error.text.startswith("nvcc fatal")
    return bool(is_error) and not _NEGATION.search(before)


def _unexplained(lines: Sequence[Line]) -> list[Error]:
    for line in (each for each in lines if not is_echo(each) and not is_summary(each)):
        lacks_a_file = _ABOUT_A_PATH.match(line.plain) and tells_of_absence(line.plain)
        if definite_error(line) or lacks_a_file or _SOUNDS_LIKE_OUTPUT.search(line.plain):
            return [unexplained(line, log_of([line]))]
    return []
