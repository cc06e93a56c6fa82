"""Find the requirement that a project declares for a Python module that a build failed to import.

An undeclared module is never installed, since anybody may have published a package of its name.
"""

import re
from collections.abc import Iterable

from cudabox.knowledge.providers import Missing, preferred_providers

DECLARING_FILE = re.compile(r"(^|/)(requirements[\w-]*\.txt|pyproject\.toml|setup\.(py|cfg))$")

_PACKAGE_OF_MODULE = {
    "cv2": "opencv[-_]python(?:-headless)?",
    "PIL": "pillow",
    "skbuild": "scikit[-_]build",
    "skimage": "scikit[-_]image",
    "sklearn": "scikit[-_]learn",
    "yaml": "pyyaml",
}
_VERSION_BOUND = r"(?:[<>]=?|[=!~]=) *\d[\w.*]*"
# Such as `install_requires=[...]` or `dependencies = [...]`.
_REQUIREMENT_LIST = re.compile(r"(?i)(?:require\w*|dependencies)\W*=\s*(\[(?:[^][]|\[[^]]*\])*\])")


def requirement_for(module: str, declaring_texts: Iterable[str]) -> str | None:
    """Return the first requirement for this module, such as `numpy<2`."""
    # An empty list marks a module that is never to be installed, as it must match the toolkit.
    if preferred_providers(Missing("python", module)) == []:
        return None
    name = _PACKAGE_OF_MODULE.get(module, re.escape(module).replace("_", "[-_.]"))
    requirement = rf"({name}(?: *{_VERSION_BOUND}(?: *, *{_VERSION_BOUND})*)?)"
    for text in declaring_texts:
        listed = " ".join(_REQUIREMENT_LIST.findall(text))
        on_its_line = re.search(rf"(?im)^\s*{requirement}\s*([;#].*)?$", text)
        in_list = re.search(rf"(?i)[\"']{requirement} *[\"';]", listed)
        if found := in_list or on_its_line:
            return found[1].replace(" ", "")
    return None
