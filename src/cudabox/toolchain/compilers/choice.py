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
    survey: Survey,
    compilers: Mapping[str, CondaCompilers],
    *,
    as_is: bool,
    is_slim: bool,
) -> Choice:
    """Install the cell's compiler, or else one that nvcc accepts. `as_is` keeps the system's."""
    default, newest_accepted = survey.default, survey.newest_gcc
    system_gcc = default.major if default and default.name == "gcc" else 0
    keeps_runtime = SYSTEM_LIBSTDCXX in spec.supplies.libraries
    base = Base(system_gcc, survey.libraries, survey.runtime, survey.links_as_needed, keeps_runtime)
    if spec.compiler:
        return _install(*spec.compiler, system, survey, base, compilers)
    if as_is or (default and (newest_accepted is None or system_gcc <= newest_accepted)):
        return Choice(system, default)
    problem = "the system has no g++"
    if newest_accepted is None:
        raise UnavailableError(problem, hint="name a compiler, as in `gcc: 12`")
    if default:
        problem = f"CUDA {spec.cuda} does not accept the system's {default}"
    if system.is_host:  # on the host, download nothing unless asked to
        majors = (each.major for each in survey.compilers if each.name == "gcc")
        accepted = [major for major in majors if major <= newest_accepted]
        if not accepted:
            hint = f"install g++-{newest_accepted}, or add --set gcc={newest_accepted}"
            raise UnavailableError(problem, hint=hint)
        newest_accepted = max(accepted)
    elif is_slim:
        newest_accepted = newest_usable_gcc(spec.cuda, newest_accepted)
    choice = _install("gcc", str(newest_accepted), system, survey, base, compilers)
    return replace(choice, notes=(f"{problem}, so {choice.compiler} is used",))


def newest_usable_gcc(cuda: str, accepted: int) -> int:
    """Return the newest gcc that works. Before 11.6.2, nvcc fails on gcc 11's <functional>."""
    return min(accepted, 10) if version_order(cuda) < (11, 6, 2) else accepted


def _install(
    name: str,
    version: str,
    system: System,
    survey: Survey,
    base: Base,
    compilers: Mapping[str, CondaCompilers],
) -> Choice:
    """Make a compiler the default: the system's own if it has that version, or conda-forge's."""

    def fits(compiler: Installed) -> bool:
        return compiler.name == name and is_within(compiler.version, version)

    if survey.default and fits(survey.default):
        return Choice(system, survey.default)
    # Links cannot be added to the host's /usr/bin: it is too big to rebuild, and its programs find
    # their data from there.
    commands_folder = "/usr/local/sbin" if system.is_host else "/usr/bin"
    # Skip any that is called just g++: it is the default, or is about to lose that name.
    others = [each for each in survey.compilers if fits(each) and not each.cxx.endswith("/g++")]
    if installed := max(others, key=lambda each: version_order(each.version), default=None):
        folder, cxx = posixpath.split(installed.cxx)
        # G++-12 to gcc-12, clang++ to clang.
        cc = f"{folder}/{re.sub(r'^g[+]{2}', 'gcc', cxx).replace('++', '')}"
        targets = {"gcc": cc, "cc": cc, "g++": installed.cxx, "c++": installed.cxx}
        if name == "clang":
            mount = compilers[name].gcc_command_for(cc)
            system = system.with_mounts(mount)
            targets["gcc"] = f"{mount.target}/gcc"
        links = {f"{commands_folder}/{command}": target for command, target in targets.items()}
        return Choice(system.with_links(links), installed)
    release = compilers[name].release(version)
    mount, part = compilers[name].provide(release, base)
    links = {
        f"{place}/{each}": f"{mount.target}/{kind}/{each}"
        for kind, place in ((COMMANDS, commands_folder), (RUNTIME, survey.libraries))
        for each in sorted(os.listdir(mount.source / kind))
    }
    system = system.with_mounts(mount).with_links(links)
    return Choice(system, Installed(name, release.version), part)
