"""Prove a toolchain by building with it: `nvcc --version` passes on a broken toolkit."""

import re
from collections.abc import Mapping

from cudabox.engine.interface import Engine, System
from cudabox.engine.probe import memoised, probe
from cudabox.model.errors import UnavailableError
from cudabox.store.store import Store
from cudabox.toolchain.survey import IDENTIFY, Installed, parse_identity

_SCRIPT = (
    IDENTIFY
    + """
identify g++ > compiler
echo 'int main() {}' > host.cpp
g++ host.cpp -o host
echo '__global__ void k(int *p) { *p = 1; } int main() { k<<<1, 1>>>(0); }' > test.cu
nvcc test.cu -o test
"""
)

# An error in a header: the tools all ran, but the compiler and the toolkit do not fit together.
_INCOMPATIBLE = re.compile(
    r"^/\S+?(?::\d+:\d+|:\d+|\(\d+\)): (?:catastrophic )?error: (.*)", re.MULTILINE
)


def self_test(
    store: Store,
    engine: Engine,
    system: System,
    variables: Mapping[str, str],
    title: str,
    expected: Installed | None,
    may_clash: bool,
) -> str | None:
    """Build an empty kernel, and raise if that fails or g++ is not the `expected` compiler.

    With `may_clash`, an error in a header (as in "unsupported GNU version") is returned instead.
    """

    def test() -> list[str]:
        with probe(store, engine.run, system, _SCRIPT, variables=variables) as answer:
            clash = None if answer.ok else _INCOMPATIBLE.search(answer.output)
            if not answer.ok and not (may_clash and clash and (answer.work / "host").exists()):
                # A linker says what is wrong before the line that says "error".
                reason = answer.reason("error|fatal|undefined reference|cannot find|DSO missing")
                raise UnavailableError(f"{title} cannot build an empty kernel: {reason}")
            return [(answer.work / "compiler").read_text(), clash[1] if clash else ""]

    identity, clash_message = memoised(store, system, (_SCRIPT, dict(variables), may_clash), test)
    if str(actual := parse_identity(identity)) != str(expected):
        message = f"in {title}, g++ is {actual} and not {expected}"
        raise UnavailableError(message, hint="another g++ is earlier on the image's PATH")
    clash_message = clash_message.removeprefix("#error ").removeprefix("-- ")
    return clash_message.partition(" The nvcc flag")[0][:200] or None
