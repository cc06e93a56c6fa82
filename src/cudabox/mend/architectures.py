"""Other GPU architectures in a variable's text, in the form in which it has them."""

import re
from dataclasses import dataclass

from cudabox.knowledge.gpus import architectures
from cudabox.model.versions import series, version_order

_FLAG = re.compile(
    r"(?:-gencode|--generate-code)[= ]\s*\"?arch=compute_(\d+[af]?),code=\S+"
    r"|(?:-arch|--gpu-architecture)[= ]\s*(?:(?:sm|compute)_(\d+[af]?)|native|all(?:-major)?)"
    r"(?:\s+(?:-code|--gpu-code)[= ]\s*\S+)?"
)
_CMAKE_LIST = re.compile(r"(?<=CUDA_ARCHITECTURES=)([\"']?)([\w;-]+)\1")
_ELEMENT = re.compile(r"(sm_|compute_|)(\d{1,2}\.?\d[af]?)(-real|-virtual|\+PTX|)|native")
NAMES_A_LIST = re.compile(r"(?i)(?<!se)arch|(^|_)(sms?|cc|gpus?|compute|cap\w*)(_|$)")


@dataclass(frozen=True)
class Wanted:
    """What a remedy asks for: `80` or later, just `90a`, `<70`, or those that a toolkit knows."""

    text: str
    cuda: str
    oldest_substitute: int = 0  # for the choice of one, where none of a build's own is left

    def _is_known(self, number: int) -> bool:
        known, here = architectures().get(number), version_order(series(self.cuda))
        return known is not None and (
            version_order(known.first or "0") <= here <= version_order(known.last or "999")
        )

    def accepts(self, architecture: str | None) -> bool:
        if architecture is None:
            return False
        number = int(architecture.rstrip("af"))
        if not self._is_known(number):
            return False
        if self.text.startswith("<"):
            return number < int(self.text[1:])
        if self.text == "known" or self.text[-1] in "af":
            return self.text in ("known", architecture)
        return number >= int(self.text)

    def choice(self, near: str | None = None) -> str | None:
        if self.text[-1] in "af":
            return self.text
        fitting = [n for n, each in architectures().items() if self.accepts(str(n))]
        if self.text.isdigit():
            return str(fitting[0]) if fitting else None
        usual = [number for number in fitting if architectures()[number].gpus]
        goal = max(int((near or "80").rstrip("af")), self.oldest_substitute)
        # Code for an older GPU can still run, through its PTX.
        return (
            str(max((n for n in usual if n <= goal), default=0) or min(usual, default="")) or None
        )


def flag_for(architecture: str) -> str:
    if architecture[-1] in "af":  # -arch would add PTX for the plain architecture
        return f"-gencode arch=compute_{architecture},code=sm_{architecture}"
    return f"-arch=sm_{architecture}"


def retargeted(name: str, text: str, wanted: Wanted) -> str:
    """Without the architectures that will not do, and with one that will if none is left."""
    if flags := list(_FLAG.finditer(text)):
        unfit = [each for each in flags if not wanted.accepts(each[1] or each[2])]
        choice = wanted.choice(unfit[0][1] or unfit[0][2]) if len(unfit) == len(flags) else None
        for each in reversed(unfit):
            new = flag_for(choice) if choice and each is unfit[0] else ""
            text = " ".join(
                filter(None, [text[: each.start()].rstrip(), new, text[each.end() :].lstrip()])
            )
        return text
    if _CMAKE_LIST.search(text):
        return _CMAKE_LIST.sub(
            lambda found: f"{found[1]}{retargeted_list(found[2], wanted)}{found[1]}", text
        )
    return retargeted_list(text, wanted) if NAMES_A_LIST.search(name) or "sm_" in text else text


def retargeted_list(text: str, wanted: Wanted) -> str:
    elements = [_ELEMENT.fullmatch(each) for each in re.split(r"[;, ]+", text.strip())]
    if not all(elements):
        return text
    numbered = {each: each[2] and each[2].replace(".", "") for each in elements if each}
    kept = [each[0] for each, number in numbered.items() if wanted.accepts(number)]
    first, number = next(iter(numbered.items()))
    if not kept and (choice := wanted.choice(number)):
        choice = re.sub(r"(?=\d[af]?$)", ".", choice) if "." in first[0] else choice
        is_specific = choice[-1] in "af" and not first[1] and "." not in choice
        kept = [f"{first[1] or ''}{choice}{'-real' if is_specific else first[3] or ''}"]
    separator = re.search(r"[;, ]", text.strip())
    return (separator[0] if separator else "").join(kept) or text
