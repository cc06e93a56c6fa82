"""Resolve and install a cell's `tools` (conda packages) and `pip` (Python packages).

Each choice is a "question" whose answer the lock file pins, or else the cache remembers.
"""

import json
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, Mount, System
from cudabox.engine.probe import memoised, probe
from cudabox.fetch.conda import Channel, NoSolutionError
from cudabox.fetch.memos import remember
from cudabox.fetch.python_packages import PythonPackages, WouldDownloadError
from cudabox.fetch.wheels import is_wheel
from cudabox.model.errors import UnavailableError, closest
from cudabox.model.lock import PackageFile, packages_to_json
from cudabox.model.once import Once
from cudabox.model.supplies import ANY_GLIBC, NOTES, TOOLS_HOME, Supplies, name_of
from cudabox.model.versions import parse_version, series, version_order
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import Addition
from cudabox.toolchain.packages import Packages, as_missing, index_of, part_of, remember_packages
from cudabox.toolchain.tools.install import Contents, Installer

if TYPE_CHECKING:
    from cudabox.toolchain.tools.wheel_resolver import Interpreter

# Wheels come late for the newest Python. Lock files store this text.
DEFAULT_PYTHON = "python=3.12"
# Suggestions for a misspelt name. The channel's own list of names is a large download.
_WELL_KNOWN = (
    *("autoconf", "automake", "bazel", "bison", "ccache", "clang-format", "clang-tools", "cmake"),
    *("conan", "cython", "doxygen", "flex", "git", "libtool", "make", "meson", "mold", "ninja"),
    *("nodejs", "patchelf", "perl", "pkg-config", "python", "rust", "sccache", "swig", "uv"),
)
_MOST_VERSIONS = 30


class Tools:
    """Resolves and installs a cell's `tools` and `pip`.

    The choice depends on the system's C library. Lock files store the system's name for that.
    """

    def __init__(self, store: Store, channel: Channel) -> None:
        self._store = store
        self._channel = channel
        self._once = Once()

    def missing(self, supplies: Supplies, system: str) -> list[Missing]:
        """Estimate the downloads. The C library of a system that has not run is not known."""
        store = self._store
        glibc = store.read_json("memos", digest_of("glibc", system)) or ANY_GLIBC
        packages = store.context.pins.pinned("tools", _name_in_lock(supplies, system))
        contents = _contents(supplies, packages or self._solve(supplies, glibc))
        try:
            if supplies.pip:
                contents = self._with_wheels(supplies, contents, system, glibc, may_download=False)
            if store.path("tools", contents.key).exists():
                return []
            wanted = self.index(supplies).missing(contents.pip_files)
            for_pip = as_missing(contents.pip_label, wanted)
        except WouldDownloadError:
            label = f"{' + '.join(supplies.requirements)} for {_python_label(contents)}"
            for_pip = [Missing(label, None)]
        return as_missing(contents.tools_label, self._channel.missing(contents.packages)) + for_pip

    def add(self, supplies: Supplies, name: str, engine: Engine, system: System) -> Addition:
        store, glibc = self._store, self._glibc(name, engine, system)
        solve = partial(self._solve, supplies, glibc)
        packages = store.context.pins.answer("tools", _name_in_lock(supplies, name), solve)
        contents = _contents(supplies, packages)
        parts = {"tools": part_of(contents.tools_label, contents.tools_key, packages)}
        if supplies.pip:
            from cudabox.toolchain.tools.hashes import Hashes

            contents = self._with_wheels(supplies, contents, name, glibc, may_download=True)
            # A lock may be older than the hashes.
            hashes = Hashes(supplies, self._interpreter(contents, glibc).applies)
            hashes.check(contents.wheels, self.index(supplies), lambda count: None)
            if contents.sdists:
                needs = contents.builds
                builds = [packages_to_json([sdist, *needs[sdist]]) for sdist in needs]
                contents = replace(contents, built_in=digest_of(system.identity, builds))
            parts["pip"] = part_of(contents.pip_label, contents.key, contents.wheels)
        installer = Installer(store, engine, system, self._channel, self.index(supplies), contents)
        folder = store.ensure("tools", contents.key, installer.build)
        mount = Mount(folder, TOOLS_HOME, contents.key)
        label = " + ".join(filter(None, (contents.tools_label, contents.pip_label)))
        return Addition(parts, [mount], json.loads((folder / NOTES).read_bytes()), label)

    def versions(self, key: str, name: str, supplies: Supplies) -> list[str]:
        """Return a package's versions in the index of `pip` or of `tools`, as `key` says."""
        if key == "pip":
            return self.index(supplies).versions(canonicalize_name(name))
        channel = self._channel
        listed: list[str] = remember(
            self._store,
            ("versions", channel.name, channel.subdir, name),
            lambda: sorted({each.version for each in channel.search([name])}),
            what=index_of(channel),
        )
        return listed

    def _glibc(self, name: str, engine: Engine, system: System) -> str:
        def ask() -> str:
            with probe(self._store, engine.run, system, "getconf GNU_LIBC_VERSION") as answer:
                if match := re.search(r"glibc (2\.[0-9]+)", answer.output):
                    return match[1]
            raise UnavailableError(f"`tools` and `pip` need glibc, and {name} does not tell of it")

        glibc, key = memoised(self._store, system, "glibc", ask), digest_of("glibc", name)
        if self._store.read_json("memos", key) != glibc:
            self._store.write_json("memos", key, glibc)
        return glibc

    def index(self, supplies: Supplies) -> PythonPackages:
        options = supplies.pip_options
        return self._once(options, lambda: PythonPackages(self._store, options))

    def _solve(self, supplies: Supplies, glibc: str) -> Packages:
        specs, channel = _specs(supplies), self._channel

        def ask() -> Sequence[PackageFile]:
            try:
                return channel.solve(specs, glibc=glibc)
            except NoSolutionError:
                raise self._explain(supplies, glibc) from None

        question = ("tools", channel.name, channel.subdir, specs, glibc)
        what = index_of(channel)
        return self._once(question, lambda: remember_packages(self._store, question, ask, what))

    def _explain(self, supplies: Supplies, glibc: str) -> UnavailableError:
        """Return the error for unsolvable `tools`, naming a minimal set that conflicts."""
        channel, specs = self._channel, _specs(supplies)

        def fits(wanted: Sequence[str], glibc: str = glibc) -> bool:
            try:
                return bool(channel.solve(wanted, glibc=glibc))
            except NoSolutionError:
                return False

        clash = list(specs)
        for spec in reversed(specs):  # drop each spec without which the others still clash
            if len(clash) > 1 and not fits(rest := [each for each in clash if each != spec]):
                clash = rest
        places = [supplies.places.get(each) for each in (*clash, *supplies.tools, *supplies.pip)]
        where, name = next(filter(None, places), None), name_of(clash[0])
        if len(clash) > 1:
            message = f"{' and '.join(clash)} of {channel.label} do not fit together"
            return UnavailableError(message, hint="loosen a version in `tools`", where=where)
        found = channel.search([name])
        if not found:
            meant = closest(name.partition("-")[0], _WELL_KNOWN)
            hint = "check its spelling, or look for it under `packages` or `pip`"
            hint = f"did you mean `{meant}`?" if meant and meant != name else hint
            return UnavailableError(f"{channel.label} has no {name}", hint=hint, where=where)
        if fits(clash, ANY_GLIBC):
            message = f"{clash[0]} needs a newer C library than this system's glibc {glibc}"
            return UnavailableError(message, hint="choose a newer `os`", where=where)
        every = (package.version for package in found)
        listed = {series(each) if parse_version(each) else each for each in every}
        versions = sorted(listed, key=version_order)[-_MOST_VERSIONS:]
        message = f"{channel.label} has no {clash[0]} that can be installed"
        return UnavailableError(message, hint=f"it lists {', '.join(versions)}", where=where)

    def _interpreter(self, contents: Contents, glibc: str) -> "Interpreter":
        from cudabox.toolchain.tools.wheel_resolver import Interpreter

        build = _python(contents)
        is_free_threaded = bool(re.search(r"_cp[0-9]+t\.", build.file))
        return Interpreter(build.version, is_free_threaded, glibc, self._channel.machine)

    def _with_wheels(
        self, supplies: Supplies, contents: Contents, system: str, glibc: str, may_download: bool
    ) -> Contents:
        """Add the files of `pip`, and those that each source distribution is built with."""
        pins = self._store.context.pins
        pythons = " ".join(each for each in _conda_requests(supplies) if name_of(each) == "python")
        question = f"{supplies.pip_label} for {pythons} ({_python_label(contents)}) on {system}"

        def answer(question: str, contents: Contents, sdist: PackageFile | None = None) -> Packages:
            ask = partial(self._resolve, supplies, contents, glibc, may_download, sdist)
            if may_download:
                return pins.answer("pip", question, ask)
            return ask() if (pinned := pins.pinned("pip", question)) is None else pinned

        contents = _contents(supplies, contents.packages, answer(question, contents))
        builds, waiting = {}, contents.sdists
        while waiting:
            sdist = waiting.pop()
            for_build = f"the build of {sdist.file} for {question}"  # lock files store this text
            # An older lock has the build's packages among the cell's own.
            is_old = pins.pinned("pip", question) and pins.pinned("pip", for_build) is None
            builds[sdist] = () if is_old else answer(for_build, contents, sdist)
            needs = (need for need in builds[sdist] if need not in builds)
            waiting += [need for need in needs if not is_wheel(need.file)]
        return replace(contents, builds=builds)

    def _resolve(
        self,
        supplies: Supplies,
        contents: Contents,
        glibc: str,
        may_download: bool,
        sdist: PackageFile | None,
    ) -> Packages:
        """Choose the cell's files, or with `sdist` those for its build."""
        from cudabox.toolchain.tools.wheel_resolver import resolve

        build, index = _python(contents), self.index(supplies)
        python = self._interpreter(contents, glibc)

        def ask() -> Sequence[PackageFile]:
            doing = f"resolving {' + '.join(supplies.requirements)} for {_python_label(contents)}"
            observer = self._store.context.observer
            # Without `advance`, the index raises where it would have to download.
            with observer.activity(doing) if may_download else nullcontext() as advance:
                wanted = supplies
                if sdist:
                    needs = tuple(index.build_requirements(sdist, advance))
                    wanted = Supplies(pip=needs, places=dict.fromkeys(needs, sdist.file))
                # An extension must be built with the PyTorch that will load it.
                return resolve(wanted, python, index, advance, preferred=contents.wheels)

        asked = (supplies.pip, supplies.pip_options, sdist and (sdist.sha256, contents.key))
        question = ("pip's choice", index.identity, asked, build.file, glibc)
        choose = partial(remember_packages, self._store, question, ask, index.label)
        return self._once((digest_of(question), may_download), choose)


def _conda_requests(supplies: Supplies) -> list[str]:
    lacks_python = supplies.pip and "python" not in map(name_of, supplies.tools)
    return [*supplies.tools, DEFAULT_PYTHON] if lacks_python else list(supplies.tools)


def _specs(supplies: Supplies) -> tuple[str, ...]:
    """Return the conda specs. Any Python gets pip and setuptools, to build extensions with."""
    asked = _conda_requests(supplies)
    usual = {"pip", "setuptools"} - set(map(name_of, asked)) if supplies.has_python else ()
    return (*asked, *sorted(usual))


def _contents(supplies: Supplies, packages: Packages, wheels: Packages = ()) -> Contents:
    named = sorted(set(map(name_of, _conda_requests(supplies))))
    required = {canonicalize_name(name_of(each)) for each in supplies.pip} if wheels else set()
    return Contents(tuple(named), packages, tuple(sorted(required)), wheels)


def _python(contents: Contents) -> PackageFile:
    for package in contents.packages:
        if package.name == "python" and re.match(r"[0-9]+\.[0-9]+", package.version):
            return package
    raise UnavailableError("the lock pins no Python for `pip`", hint="run `cudabox lock --update`")


def _python_label(contents: Contents) -> str:
    return f"Python {_python(contents).version}"


def _name_in_lock(supplies: Supplies, system: str) -> str:
    return f"{' '.join(_specs(supplies))} on {system}"
