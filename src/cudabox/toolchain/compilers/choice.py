"""Choose a toolchain's host compiler, and make it answer to gcc, g++, cc and c++."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cudabox.engine.interface import System
from cudabox.model.errors import UnavailableError
from cudabox.model.record import Part
from cudabox.model.supplies import SYSTEM_LIBSTDCXX
from cudabox.model.versions import is_within, version_order
from cudabox.toolchain.compilers.conda import CondaCompilers
from cudabox.toolchain.compilers.layout import COMMANDS, RUNTIME, Base
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.survey import Installed, Survey


@dataclass(frozen=True)
class Choice:
    system: System
    compiler: Installed | None  # None for an image, as shipped, that has none
    part: Part | None = None
    notes: tuple[str, ...] = ()


def choose_compiler(
    spec: Spec,
    system: System,
    found: Survey,
    compilers: Mapping[str, CondaCompilers],
    *,
    as_is: bool,
    is_slim: bool,
) -> Choice:
    """Install the cell's compiler, or else one that nvcc accepts. `as_is` keeps the system's."""
    own, limit = found.default, found.newest_gcc
    own_gcc = own.major if own and own.name == "gcc" else 0
    keeps_runtime = SYSTEM_LIBSTDCXX in spec.supplies.libraries
    base = Base(own_gcc, found.libraries, found.runtime, found.links_as_needed, keeps_runtime)
    if spec.compiler:
        return _install(*spec.compiler, system, found, base, compilers)
    if as_is or (own and (limit is None or own_gcc <= limit)):
        return Choice(system, own)
    problem = "the system has no g++"
    if limit is None:
        raise UnavailableError(problem, hint="name a compiler, as in `gcc: 12`")
    if own:
        problem = f"CUDA {spec.cuda} does not accept the system's {own}"
    if system.is_host:  # where nothing is downloaded unasked
        majors = (each.major for each in found.compilers if each.name == "gcc")
        accepted = [major for major in majors if major <= limit]
        if not accepted:
            raise UnavailableError(problem, hint=f"install g++-{limit}, or add --set gcc={limit}")
        limit = max(accepted)
    elif is_slim:
        limit = newest_usable_gcc(spec.cuda, limit)
    choice = _install("gcc", str(limit), system, found, base, compilers)
    return replace(choice, notes=(f"{problem}, so {choice.compiler} is used",))


def newest_usable_gcc(cuda: str, accepted: int) -> int:
    """Return the newest gcc that works. Before 11.6.2, nvcc fails on gcc 11's <functional>."""
    return min(accepted, 10) if version_order(cuda) < (11, 6, 2) else accepted


def _install(
    name: str,
    version: str,
    system: System,
    found: Survey,
    base: Base,
    compilers: Mapping[str, CondaCompilers],
) -> Choice:
    def fits(compiler: Installed) -> bool:
        return compiler.name == name and is_within(compiler.version, version)

    if found.default and fits(found.default):
        return Choice(system, found.default)
    # The host's /usr/bin is too big to rebuild, and its programs find their data from there.
    commands = "/usr/local/sbin" if system.is_host else "/usr/bin"
    # Skip any that is called just g++: it is the default, or is about to lose that name.
    others = [each for each in found.compilers if fits(each) and not each.cxx.endswith("/g++")]
    if own := max(others, key=lambda each: version_order(each.version), default=None):
        folder, cxx = posixpath.split(own.cxx)
        cc = f"{folder}/{re.sub(r'^g[+]{2}', 'gcc', cxx).replace('++', '')}"
        targets = {"gcc": cc, "cc": cc, "g++": own.cxx, "c++": own.cxx}
        if name == "clang":
            mount = compilers[name].gcc_command_for(cc)
            system = system.with_mounts(mount)
            targets["gcc"] = f"{mount.target}/gcc"
        links = {f"{commands}/{command}": target for command, target in targets.items()}
        return Choice(system.with_links(links), own)
    release = compilers[name].release(version)
    mount, part = compilers[name].provide(release, base)
    links = {
        f"{place}/{each}": f"{mount.target}/{kind}/{each}"
        for kind, place in ((COMMANDS, commands), (RUNTIME, found.libraries))
        for each in sorted(os.listdir(mount.source / kind))
    }
    system = system.with_mounts(mount).with_links(links)
    return Choice(system, Installed(name, release.version), part)
