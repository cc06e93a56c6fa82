"""For bisect: compares how two toolkits' preprocessed headers declare a name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_DECORATION = re.compile(r'__attribute__ ?\(\((?:[^()]|\([^()]*\))*\)\)|\bextern( "C")?|^#.*\(.*')
_LONGEST = 400


@dataclass(frozen=True)
class Declarations:
    """The declarations of a name that only the earlier toolkit has, or only the later."""

    name: str
    header: str
    before: tuple[str, ...]
    after: tuple[str, ...]


def compare(name: str, before: Sequence[str], after: Sequence[str]) -> Declarations | None:
    """Return the difference, if any. Each input line is a header's name, a tab and a line of it."""
    old, new = dict(_declarations(name, before)), dict(_declarations(name, after))
    removed = tuple(text for text in old if text not in new)
    added = tuple(text for text in new if text not in old)
    if not removed and not added:
        return None
    header = old[removed[0]] if removed else new[added[0]]
    return Declarations(name, header, removed, added)


def _declarations(name: str, output: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each declaration of `name` on one line, with the header that it is in."""
    rows = (line.split("\t", 1) for line in output if "\t" in line)
    lines = [(file, " ".join(_DECORATION.sub("", text).split())) for file, text in rows]
    # CUDA gives a function new parameters by making its name a macro for NAME_v2.
    macros = (re.fullmatch(rf"#define {name} (\w+_v\d+)", text) for _, text in lines)
    word = next((each[1] for each in macros if each), name)
    its_type = r"(?!return\b|else\b|using\b)[\w:<>,*& ]*[\w>][ *&]+"
    shapes = re.compile(
        rf"#define {name}\b"
        rf"|{its_type}{word} ?([(;\[{{]|$)"  # a function, variable or type
        rf"|}} ?{word} ?;"  # the end of a typedef
        rf"|{word} ?(=[^;]*|,)$"  # an enumerator
    )
    for at, (file, text) in enumerate(lines):
        if not shapes.match(text) or text.startswith(f"typedef struct {word}"):
            continue
        for _, more in lines[at + 1 :]:  # Append lines until the parameter list is closed.
            if text.count("(") <= text.count(")"):
                break
            text += f" {more}"
        text = re.sub(r"^} ?", "typedef ... ", text).replace("( ", "(").replace(" )", ")")
        yield text.rstrip(" {")[:_LONGEST], file
