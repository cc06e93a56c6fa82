"""Cleans one line of a log of terminal escapes, and of the prefixes that CI and wrappers add."""

import re
from dataclasses import dataclass

ESCAPE = re.compile(
    r"(?:\x1b|\u241b|\^\[)"  # ESC, or one of the two forms in which it is pasted
    r"(\[[0-?]*[ -/]*[@-~]"  # a colour or a cursor movement (CSI)
    r"|\](?:(?!\^\[\])[^\n\x07\x1b\u241b])*(\x07|\x1b\\)"  # a title or a hyperlink (OSC)
    r"|\(B)"  # a reset of the character set
)
_CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_JOB_AND_STEP = rf"(?:[^\t]{{1,80}}\t){{2}}(?={_CLOCK})"  # the two columns of `gh run view --log`
_PREFIXES = (
    rf"\[{_CLOCK}\](?:\[\d+\])? ?|{_CLOCK} (?:\d\d[OE][ +])?",  # GitHub, GitLab, Jenkins
    r"#\d+ \d+\.\d+ |##\[\w+\]|\ufeff",  # BuildKit's `#8 1.23 `, GitHub's `##[error]`, a BOM
    r"\d{1,3}>|> ?| {2,8}> ",  # MSBuild's `1>`, and quoted text
    r"npm (?:ERR!|error) |\s*cargo:warning=",
    r"\| |\s*(?:\u2502 )+|[a-z][\w.+-]{2,60}> |\s*>> \d+ {2,}",  # BitBake, rattler, Nix, Spack
    r"[a-z][\w.-]+ +\| |\[ *\d+s\] ",  # `web-1  | ` and `[  12s] `
    r"\[(?:build|cmake|pod/\S+|rank\d+|[\d,]+)\](?:<std\w+>)?:? ?",  # `[build] `, `[1,0]<stderr>:`
    r"\w{3} [ \d]\d [\d:]{8} \S+ [\w.-]+(?:\[\d+\])?: |\d{4}/\d\d/\d\d [\d:]{8} ",  # syslog, Go
    r"(?=[\d.]{5})\d+\.\d{1,3} (?=\D)",  # BuildKit's seconds alone: `12.34 `
    r"\s*\d{1,3}: |E {3}|remote: |\[std(?:out|err)\] ",  # CTest's `3: `, pytest, git, `[stderr] `
    r"\s*From worker \d+:\s",  # Julia
    r"\(\w[\w .=,-]* pid=\d+[^)]*\) |(?:ERROR|WARNING) \d\d-\d\d [\d:]+ \[?\S+:\d+\] ",  # vLLM
)
_PREFIX = re.compile(f"(?:{_JOB_AND_STEP})?(?:{'|'.join(_PREFIXES)})+")
_TO_ASCII = str.maketrans(
    {"`": "'", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u00a0": " "}
)
# MSBuild writes `a.cu(5): error: x` as `a.cu(5,12): error : x [C:\w\a.vcxproj]`.
_MSBUILD_EXTRAS = re.compile(r"(?<=\d),\d+(?=\) ?: )|(?<=\): error) (?=: )| \[[^][]*\.vcxproj\]$")
# A row of Visual Studio's Error List: severity, code, message, project, file and line.
_ERROR_LIST_ROW = re.compile(
    r"^Error(?: \(active\))?\t(?:\d+\t)?(C\d+|E\d+|)\t?(.+)\t.*\t(.+)\t(\d+)\W*$"
)
# nvc++ and Intel's compiler write nvcc's `a.cu(5): error` as `"a.cu", line 5: error`.
_PLACE_IN_WORDS = re.compile(r'^"([^"]+)", line (\d+)(?=: )')
# A message that was typed by hand may have `'foo"` for `'foo'`.
_MISMATCHED_QUOTES = re.compile(r"""(?<![\w'"])(['"])([\w:.+/-]+)(?!\1)['"](?![\w'"])""")


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str  # what reports show
    plain: str  # what patterns match: unindented, with ASCII quotes and errors in nvcc's format
    # The other fields describe the raw line, and serve to rejoin a log that was wrapped.
    width: int = 0
    ends_in_space: bool = False
    prefix: str = ""


def line_of(number: int, text: str, raw: str = "", prefix: str = "") -> Line:
    """Make a `Line` from text that has no escapes and no prefix."""
    plain = text.translate(_TO_ASCII).strip()
    # Patterns take quadratic time on a long line, whose middle is mostly paths or templates.
    if len(plain) > 1000:
        plain = f"{plain[:650]} {plain[-350:]}"
    if ".vcxproj]" in plain or "error :" in plain:
        plain = _MSBUILD_EXTRAS.sub("", plain)
    if plain.startswith("Error") and (row := _ERROR_LIST_ROW.match(plain)):
        code, message, file, line = row.groups()
        severity = f"error {code}" if code else "error"
        plain = f"{file}({line}): {severity}: {message}"
    if plain.startswith('"'):
        plain = _PLACE_IN_WORDS.sub(r"\1(\2)", plain)
    if '"' in plain and "'" in plain:
        plain = _MISMATCHED_QUOTES.sub(r"\1\2\1", plain)
    if plain == text:
        plain = text  # Share one string object, to save memory.
    return Line(number, text, plain, len(raw), raw.endswith(" "), prefix)


def cleaned(number: int, raw: str) -> Line:
    """Make a `Line` from a raw line of a log."""
    raw = raw.rstrip("\n")
    # The space lets a prefix match where it is all that the line has.
    text = ESCAPE.sub("", raw).replace("\0", "").rstrip() + " "
    prefix = found[0] if (found := _PREFIX.match(text)) else ""
    return line_of(number, text.removeprefix(prefix).rstrip(), raw, prefix)
