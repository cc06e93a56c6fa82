"""Which of the requirements that a project declares has a Python module.

A module's name alone never leads to `pip`, since anybody may have published a package of that name.
"""

import re
from collections.abc import Iterable

from cudabox.knowledge.providers import Missing, preferred_providers

DECLARING_FILE = re.compile(r"(^|/)(requirements[\w-]*\.txt|pyproject\.toml|setup\.(py|cfg))$")

_OTHERWISE_NAMED = {
    "cv2": "opencv[-_]python(?:-headless)?",
    "PIL": "pillow",
    "skbuild": "scikit[-_]build",
    "skimage": "scikit[-_]image",
    "sklearn": "scikit[-_]learn",
    "yaml": "pyyaml",
}
_BOUND = r"(?:[<>]=?|[=!~]=) *\d[\w.*]*"
_LISTS = re.compile(r"(?i)(?:require\w*|dependencies)\W*=\s*(\[(?:[^][]|\[[^]]*\])*\])")


def requirement_for(module: str, declaring_texts: Iterable[str]) -> str | None:
    """Return the first requirement for this module, such as `numpy<2`."""
    if preferred_providers(Missing("python", module)) == []:  # it must fit the toolkit
        return None
    name = _OTHERWISE_NAMED.get(module, re.escape(module).replace("_", "[-_.]"))
    requirement = rf"({name}(?: *{_BOUND}(?: *, *{_BOUND})*)?)"
    for text in declaring_texts:
        listed = " ".join(_LISTS.findall(text))
        on_its_line = re.search(rf"(?im)^\s*{requirement}\s*([;#].*)?$", text)
        if found := re.search(rf"(?i)[\"']{requirement} *[\"';]", listed) or on_its_line:
            return found[1].replace(" ", "")
    return None
