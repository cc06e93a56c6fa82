"""Add NCCL, cuDNN or the driver's user-mode libraries to a toolchain.

Users install NCCL and cuDNN into the system's folders or into the toolkit's, and projects expect
either. So the library is mounted once, at /opt/NAME, and both places get symlinks to it, which
replace any copy they had. A test program then checks that this version is the one that loads.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, Mount, System
from cudabox.engine.probe import memoised, probe
from cudabox.fetch.conda import Channel, link_files
from cudabox.fetch.wheels import PipIndex
from cudabox.model.components import LIBRARIES
from cudabox.model.environment import CUDA_HOME
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import Release
from cudabox.model.record import Part
from cudabox.model.supplies import DRIVER, DRIVER_HOME
from cudabox.model.toolkit_sources import is_installed
from cudabox.model.versions import is_within
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.packages import as_missing, part_of
from cudabox.toolchain.survey import Survey
from cudabox.toolchain.systems.system_files import with_loader_cache
from cudabox.toolchain.toolkits.layout import add_linker_names
from cudabox.toolchain.toolkits.library_releases import LibraryReleases
from cudabox.toolchain.toolkits.slim import is_wheels

# Part of a library's identity: raise it when the arrangement changes.
LAYOUT_VERSION = 1

_FIND_COPIES = """
shopt -s nullglob
for folder in {folders}; do
    [ -d $folder ] || continue
    real=$(realpath $folder); echo "folder $folder $real"
    for file in $real/{name}{{,_*}}.h $real/lib{name}{{,_*}}.{{a,so,so.*}}; do
        if [ -e $file ] || [ -L $file ]; then echo "file $file"; fi
    done
done
"""
_PRINT_VERSION = """
cat >proof.cpp <<'END'
#include <{name}.h>
#include <cstdio>
int main() {{
    std::printf("version %d.%d.%d %d", {library.macros}, int({library.loaded_is_same}));
}}
END
g++ proof.cpp -I{home}/include -L{home}/lib64 -l{name} -o proof
./proof
"""


@dataclass(frozen=True)
class WithLibraries:
    """A system with a cell's libraries in it, and what the record says of them."""

    system: System
    parts: Mapping[str, Part]
    versions: tuple[str, ...]  # such as `nccl 2.27.7`
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Places:
    """The real folders of a toolkit and its system, and their existing files of one library."""

    toolkit: Mapping[str, str]  # by `include` and `lib`
    system: Mapping[str, str]
    copies: Sequence[str]


class Libraries:
    def __init__(self, store: Store, channel: Channel, toolkits: str) -> None:
        self._store = store
        self._channel = channel
        self._index = PipIndex(store)
        self.releases = LibraryReleases(store, channel, self._index)
        self._uses_host_toolkit = is_installed(toolkits)  # if so, NCCL and cuDNN are not downloaded

    def missing(self, spec: Spec) -> list[Missing]:
        missing = []
        for name, requested in _requests(spec, LIBRARIES):
            if not self._uses_host_toolkit:
                release = self.releases.release(name, requested, spec.cuda)
                missing += self._missing(_label(name, release, spec.cuda), _key(release), release)
        for _, requested in _requests(spec, [DRIVER]):
            release = self.releases.driver(requested)
            missing += self._missing(f"driver {release.version}", _driver_key(release), release)
        return missing

    def _missing(self, label: str, key: str, release: Release) -> list[Missing]:
        if self._store.path("toolkits", key).exists():
            return []
        return as_missing(label, self._source(release).missing(release.packages))

    def add(
        self,
        engine: Engine,
        spec: Spec,
        system: System,
        found: Survey,
        variables: Mapping[str, str],
    ) -> WithLibraries:
        cuda = spec.cuda
        parts, versions, notes = {}, [], []
        for name, requested in _requests(spec, LIBRARIES):
            places = self._places(engine, name, system, found)
            if self._uses_host_toolkit:
                system, expected = _link_toolkit_copy(name, system, places), requested
                parts[name] = Part(f"the toolkit's {name}", digest_of(name))
            else:
                release = self.releases.release(name, requested, cuda)
                mount, parts[name] = self._provide(name, release, cuda)
                system, expected = self._link_into_system(system, mount, places), release.version
            system = with_loader_cache(self._store, engine, system)
            version = self._tested_version(engine, name, system, found, variables)
            if expected and not (is_within(version, expected) or is_within(expected, version)):
                hint = f"ask for {name}={version}, or use --toolkits slim"
                problem = f"CUDA {cuda} here has {name} {version}, not {expected}"
                raise UnavailableError(problem, hint=hint)
            versions.append(f"{name} {version}")
            if lacking := " and ".join(found.lacking(LIBRARIES[name].opens)):
                title = LIBRARIES[name].title
                notes.append(f"to run on a GPU, {title} may need {lacking} under `components`")
        for _, requested in _requests(spec, [DRIVER]):
            system, parts[DRIVER] = self._add_driver(system, self.releases.driver(requested))
            system = with_loader_cache(self._store, engine, system)
            versions.append(parts[DRIVER].name)
        return WithLibraries(system, parts, tuple(versions), tuple(notes))

    def _add_driver(self, system: System, release: Release) -> tuple[System, Part]:
        """Put the driver's user-mode libraries where an installed driver would have them.

        On a data-centre GPU they work with an older kernel module.
        """
        label, key = f"driver {release.version}", _driver_key(release)

        def build(folder: Path) -> None:
            [package] = self._channel.unpack(label, release.packages)
            link_files(package / "cuda-compat", folder)

        mount = Mount(self._store.ensure("toolkits", key, build), DRIVER_HOME, key)
        names = sorted(os.listdir(mount.source))
        links = {f"{system.libraries}/{name}": f"{DRIVER_HOME}/{name}" for name in names}
        return system.with_mounts(mount).with_links(links), part_of(label, key, release.packages)

    def _source(self, release: Release) -> PipIndex | Channel:
        return self._index if is_wheels(release) else self._channel

    def _provide(self, name: str, release: Release, cuda: str) -> tuple[Mount, Part]:
        label, key = _label(name, release, cuda), _key(release)

        def build(folder: Path) -> None:
            for package in self._source(release).unpack(label, release.packages):
                top = package / "nvidia" / name if is_wheels(release) else package
                link_files(top / "include", folder / "include", ("__init__.py",))
                link_files(top / "lib", folder / "lib", ("__init__.py", "pkgconfig", "cmake"))
            if not ((folder / f"include/{name}.h").exists() and (folder / "lib").exists()):
                raise UnavailableError(f"{label} has no {name}.h", hint="choose another version")
            add_linker_names((folder / "lib").iterdir())

        mount = Mount(self._store.ensure("toolkits", key, build), f"/opt/{name}", key)
        return mount, part_of(label, key, release.packages)

    def _places(self, engine: Engine, name: str, system: System, found: Survey) -> _Places:
        toolkit = {"include": f"{found.home}/include", "lib": f"{found.home}/lib64"}
        system_folders = {"include": "/usr/include", "lib": found.libraries}
        others = [f"/usr/include/{posixpath.basename(found.libraries)}", "/usr/local/include"]
        folders = [*toolkit.values(), *system_folders.values(), *others, "/usr/local/lib"]
        script = _FIND_COPIES.format(name=name, folders=shlex.join(folders))

        def ask() -> str:
            with probe(self._store, engine.run, system, script) as answer:
                if not answer.ok:
                    raise UnavailableError(f"could not look for {name}: {answer.output[-200:]}")
                return answer.output

        listing = memoised(self._store, system, script, ask)
        real = dict(re.findall(r"(?m)^folder (\S+) (\S+)$", listing))
        return _Places(
            {kind: real[folder] for kind, folder in toolkit.items() if folder in real},
            {kind: real.get(folder, folder) for kind, folder in system_folders.items()},
            re.findall(r"(?m)^file (\S+)$", listing),
        )

    def _link_into_system(self, system: System, library: Mount, places: _Places) -> System:
        # Redirect every existing copy. A file that only the old version has becomes a dangling
        # link.
        links = {each: f"{library.target}/{_subpath(each)}" for each in places.copies}
        for kind, folder in (*places.system.items(), *places.toolkit.items()):
            names = sorted(os.listdir(library.source / kind))
            links |= {f"{folder}/{name}": f"{library.target}/{kind}/{name}" for name in names}
        mounts = []
        for mount in system.mounts:
            if mount.target == CUDA_HOME:  # a link cannot be added inside a mount, so copy it
                inside = [path for path in links if path.startswith(f"{CUDA_HOME}/")]
                mount = self._with_links(mount, {path: links.pop(path) for path in inside})
            mounts.append(mount)
        return replace(system, mounts=(*mounts, library)).with_links(links)

    def _with_links(self, toolkit: Mount, links: Mapping[str, str]) -> Mount:
        """Return a hard-linked copy of the toolkit, with these symlinks added."""

        def build(folder: Path) -> None:
            self._store.seals.require([toolkit.source])
            link_files(toolkit.source, folder, skip=())
            for path, target in links.items():
                link = folder / posixpath.relpath(path, CUDA_HOME)
                link.unlink(missing_ok=True)
                link.symlink_to(target)

        key = digest_of(toolkit.key, links)
        return Mount(self._store.ensure("toolkits", key, build, check=False), CUDA_HOME, key)

    def _tested_version(
        self, engine: Engine, name: str, system: System, found: Survey, variables: Mapping[str, str]
    ) -> str:
        """Return the version that a program is built with and loads. This takes no GPU."""
        home = shlex.quote(found.home or CUDA_HOME)
        script = _PRINT_VERSION.format(name=name, library=LIBRARIES[name], home=home)

        def ask() -> str:
            with probe(self._store, engine.run, system, script, variables=variables) as answer:
                match = re.search(r"version ([\d.]+) ([01])$", answer.output)
                if not (answer.ok and match):
                    reason = answer.reason("error|undefined")
                    problem = f"{name} does not work on {found.os}: {reason}"
                    hint = "choose another version of it, or a newer `os`"
                    raise UnavailableError(problem, hint=hint)
                if match[2] == "0":
                    problem = f"the header is of {name} {match[1]}, and another lib{name} is loaded"
                    raise UnavailableError(problem, hint="use `setup: bare` or --toolkits slim")
                return match[1]

        return memoised(self._store, system, (script, dict(variables)), ask)


def _requests(spec: Spec, names: Collection[str]) -> list[tuple[str, str]]:
    """Return each of these libraries that a cell asks for, with its version, which may be empty."""
    entries = (each.partition("=") for each in spec.supplies.libraries)
    return [(name, version) for name, _, version in entries if name in names]


def _label(name: str, release: Release, cuda: str) -> str:
    return f"{name} {release.version} for CUDA {cuda.partition('.')[0]}"


def _key(release: Release) -> str:
    return digest_of("library", LAYOUT_VERSION, [each.sha256 for each in release.packages])


def _driver_key(release: Release) -> str:
    return digest_of("driver", [each.sha256 for each in release.packages])


def _subpath(path: str) -> str:
    return f"{'include' if path.endswith('.h') else 'lib'}/{posixpath.basename(path)}"


def _link_toolkit_copy(name: str, system: System, places: _Places) -> System:
    """Link the copy in a toolkit of this machine into the system's folders too."""
    copies = {_subpath(each): each for each in places.copies if each.startswith(f"{CUDA_HOME}/")}
    if not {f"include/{name}.h", f"lib/lib{name}.so"} <= copies.keys():
        folder = next(each.source for each in system.mounts if each.target == CUDA_HOME)
        hint = f"copy {LIBRARIES[name].title} into its include and lib64, or use --toolkits slim"
        raise UnavailableError(f"the toolkit in {folder} has no {name}", hint=hint)
    links = {
        f"{places.system[posixpath.dirname(place)]}/{posixpath.basename(place)}": path
        for place, path in copies.items()
    }
    return system.with_links(links)
