"""Install a cell's `tools` and `pip` into one folder. Packages' code runs only in a sandbox."""

import csv
import itertools
import json
import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from cudabox.engine.interface import Engine, Mount, System
from cudabox.engine.probe import probe
from cudabox.fetch.conda import Channel, link_files
from cudabox.fetch.conda_prefix import install_prefix
from cudabox.fetch.python_packages import PythonPackages
from cudabox.fetch.wheels import is_wheel
from cudabox.model.environment import sandbox_variables
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.supplies import COMMANDS, FALLBACKS, NOTES, TOOLS_HOME
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.tools import layout
from cudabox.toolchain.tools.bytecode import WHEELS_HOME, add_bytecode, is_plain
from cudabox.toolchain.tools.wheel_links import link_wheel

_SDISTS = "/opt/cudabox/sdists"
_BUILD_SECONDS = 4 * 3600

# Builds and installs an sdist, with /work/out standing for /.
_BUILD = f"""
mkdir -p out{TOOLS_HOME}
{TOOLS_HOME}/bin/python -m pip --isolated install --root /work/out --no-index --no-deps \\
    --no-build-isolation --ignore-installed --no-warn-script-location --disable-pip-version-check \\
    {_SDISTS}/*
"""


@dataclass(frozen=True)
class Contents:
    """The inputs that decide what a folder of tools holds."""

    named: tuple[str, ...]  # the conda packages that were asked for
    packages: tuple[PackageFile, ...]
    required: tuple[str, ...] = ()  # the Python packages that were asked for
    wheels: tuple[PackageFile, ...] = ()  # sdists too
    # For each source distribution, the packages that only its build gets.
    builds: Mapping[PackageFile, tuple[PackageFile, ...]] = field(default_factory=dict)
    built_in: str = ""  # a digest of `builds` and of the toolchain that runs them

    @property
    def pip_files(self) -> list[PackageFile]:
        return list(dict.fromkeys(itertools.chain(self.wheels, *self.builds.values())))

    @property
    def sdists(self) -> list[PackageFile]:
        return [each for each in self.wheels if not is_wheel(each.file)]

    @property
    def tools_key(self) -> str:
        digests = [each.sha256 for each in self.packages]
        return digest_of(layout.LAYOUT_VERSION, self.named, digests)

    @property
    def key(self) -> str:
        digests = [each.sha256 for each in self.wheels]
        return digest_of(self.tools_key, self.required, digests, self.built_in)

    @property
    def tools_label(self) -> str:
        return " + ".join(titles(self.packages, self.named))

    @property
    def pip_label(self) -> str:
        return " + ".join(titles(self.wheels, self.required))


def titles(packages: tuple[PackageFile, ...], names: Collection[str]) -> list[str]:
    return sorted(f"{each.name} {each.version}" for each in packages if each.name in names)


@dataclass(frozen=True)
class Installer:
    store: Store
    engine: Engine
    system: System
    channel: Channel
    index: PythonPackages
    contents: Contents

    def build(self, folder: Path) -> None:
        store, contents = self.store, self.contents
        label = contents.pip_label or contents.tools_label
        with store.context.observer.activity(f"installing {label}"):
            since = store.clock()
            paths_in_store = self.index.unpack(label, contents.pip_files)
            stored = dict(zip(contents.pip_files, paths_in_store, strict=True))
            key = digest_of("installed", contents.tools_key)
            store.seals.discard_unless_sealed(store.path("conda", key))
            base = store.ensure("conda", key, self._install_conda_packages, check=False)
            prefix, files = base / "prefix", json.loads((base / "files.json").read_bytes())
            requested = layout.family(files, contents.named)
            folder.mkdir()
            wheels = {each: stored[each] for each in contents.wheels if is_wheel(each.file)}
            linked = [base, *wheels.values()]
            from_pip = {
                each.name: link_wheel(each, path, folder, _python_name(files))
                for each, path in wheels.items()
            }
            replaced = layout.providers_of(files, [each.name for each in contents.wheels])
            if "python" in files:
                paths = {each: from_pip[each.name] for each in wheels}
                kept = (each for each in contents.packages if each.name not in replaced)
                paths |= {each: files[each.name] for each in kept}
                python = next(each for each in contents.packages if each.name == "python")
                system = self._with_packages(prefix, folder)
                linked += add_bytecode(store, self.engine.run, system, python, paths, folder)
            for sdist in contents.sdists:
                from_pip |= self._build_sdist([sdist], folder, prefix, files, stored)
            wanted = set(layout.programs(files, requested.difference(replaced)))
            duplicates = wanted.intersection(layout.programs(from_pip, from_pip))
            for name in duplicates:
                layout.remove(folder, f"bin/{name}")
            layout.link_packages(prefix, folder, files, without=replaced)
        wanted.update(layout.programs(from_pip, {*contents.required, *requested} & set(from_pip)))
        if "python" in requested:  # or the system's pip would install for another Python
            wanted.update(layout.programs(files, {"pip"} & set(files)))
        layout.add_commands(folder, wanted)
        notes = self._notes(files, from_pip, requested.intersection(replaced), duplicates)
        (folder / NOTES).write_text(json.dumps(notes))
        store.seals.lend(linked, checked_since=since)

    def _install_conda_packages(self, entry: Path) -> None:
        """Make the cache entry from which cells with these `tools` and any `pip` link them."""
        contents, prefix = self.contents, entry / "prefix"
        label, packages = contents.tools_label, contents.packages
        files = install_prefix(self.store, self.channel, label, packages, prefix, TOOLS_HOME)
        layout.trim(prefix, files, layout.family(files, contents.named))
        (entry / "files.json").write_text(json.dumps(files))

    def _with_packages(self, prefix: Path, folder: Path) -> System:
        """Return the system with conda's files at TOOLS_HOME, and the wheels' at WHEELS_HOME."""
        return self.system.with_mounts(
            Mount(prefix, TOOLS_HOME, self.contents.tools_key),
            Mount(folder, WHEELS_HOME, digest_of("wheels", self.contents.key)),
        )

    def _build_sdist(
        self,
        chain: Sequence[PackageFile],
        folder: Path,
        prefix: Path,
        conda_files: layout.Files,
        stored: Mapping[PackageFile, Path],
    ) -> Mapping[str, list[str]]:
        """Build the last sdist of `chain` into `folder`. The earlier ones need it to build.

        Its build requirements replace the cell's packages of those names. The cell's other wheels
        are there too, since many extensions import PyTorch without asking for it.
        """
        store, contents, sdist = self.store, self.contents, chain[-1]
        failed = f"could not build {sdist.file}"
        if sdist in chain[:-1]:
            raise UnavailableError(f"{failed} (its build needs itself)")
        packages = {each.name: each for each in contents.wheels if is_wheel(each.file)}
        packages |= {each.name: each for each in contents.builds[sdist]}
        with store.temporary_folder() as scratch:
            tools = scratch / "tools"
            for each in packages.values():
                if is_wheel(each.file):
                    link_wheel(each, stored[each], tools, _python_name(conda_files))
                else:
                    self._build_sdist([*chain, each], tools, prefix, conda_files, stored)
            replaced = layout.providers_of(conda_files, packages)
            layout.link_packages(prefix, tools, conda_files, without=replaced)
            (scratch / "sdists").mkdir()
            os.link(stored[sdist], scratch / "sdists" / Path(sdist.file).name)
            mounts = [
                Mount(scratch / name, target, digest_of(name, contents.key, sdist.sha256))
                for name, target in (("tools", TOOLS_HOME), ("sdists", _SDISTS))
            ]
            system = self.system.with_mounts(*mounts)
            variables = sandbox_variables("", "bare")
            variables["PATH"] += f":{TOOLS_HOME}/bin"
            with probe(
                store, self.engine.run, system, _BUILD, variables=variables, timeout=_BUILD_SECONDS
            ) as answer:
                if not answer.ok:
                    (log := store.new_path()).write_text(answer.output)
                    hint = (
                        "choose a version or a Python that has a wheel; or, to give the build "
                        "variables or flags, make it a `source` and build it in a step"
                    )
                    message = f"{failed} (see {store.keep_log(log, contents.key)})"
                    raise UnavailableError(message, hint=hint)
                if not is_plain(answer.work):  # a link could redirect our later writes
                    raise UnavailableError(f"{failed} (it left a link or a device)")
                built = answer.work / f"out{TOOLS_HOME}"
                files = _installed_files(built)
                link_files(built, folder, skip=(COMMANDS, FALLBACKS, NOTES))
        return files

    def _notes(
        self,
        files: layout.Files,
        from_pip: layout.Files,
        replaced: Collection[str],
        duplicates: Collection[str],
    ) -> list[str]:
        contents, notes = self.contents, []
        for key, packages, its_files in (
            ("tools", contents.packages, files),
            ("pip", contents.wheels, from_pip),
        ):
            if found := titles(packages, layout.holding(its_files, layout.CUDA_LIBRARY)):
                notes.append(
                    f"`{key}` brings CUDA libraries of its own ({', '.join(found)}): a program "
                    "that loads them, such as Python, uses them in place of the cell's"
                )
            if found := titles(packages, layout.holding(its_files, layout.COMPILER)):
                notes.append(
                    f"`{key}` brings a compiler of its own ({', '.join(found)}): it is not on "
                    "PATH, but the packages that need it may call it"
                )
        if found := titles(contents.packages, replaced):
            notes.append(f"`pip` replaces {', '.join(found)} of `tools`")
        if duplicates:
            names = ", ".join(sorted(duplicates))
            notes.append(f"both `tools` and `pip` have {names}, and `tools` wins")
        return notes


def _python_name(files: layout.Files) -> str:
    """Return the name of the standard library's folder, such as python3.12."""
    found = (re.fullmatch(r"lib/(python[^/]+)/os\.py", each) for each in files["python"])
    return next(filter(None, found))[1]


def _installed_files(folder: Path) -> Mapping[str, list[str]]:
    files = {}
    for record in sorted(folder.glob("lib/python*/site-packages/*.dist-info/RECORD")):
        site = record.parent.parent.relative_to(folder)
        rows = csv.reader(record.read_text("utf-8", "replace").splitlines())
        name = canonicalize_name(record.parent.name.removesuffix(".dist-info").rpartition("-")[0])
        files[str(name)] = [posixpath.normpath(f"{site}/{row[0]}") for row in rows if row]
        # This file names the temporary folder as the package's origin.
        (record.parent / "direct_url.json").unlink(missing_ok=True)
    return files
