"""`compiler-cache: true`: the wrapper of images/compiler-cache in front of nvcc and gcc."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudabox.engine.interface import Engine, Mount, System
from cudabox.engine.probe import probe
from cudabox.model.environment import CUDA_HOME
from cudabox.model.errors import UnavailableError
from cudabox.model.systems import images_folder
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import walk
from cudabox.toolchain.toolchains import Toolchain

# The wrapper's source names the same folders.
_WRAPPERS = "/opt/cudabox/wrappers"
_TOOLKIT_FILES = "/opt/cudabox/toolkit"
_COMPILED = "/opt/cudabox/compiled"
_BEFORE_THE_COMPILERS = "/usr/local/sbin"  # on PATH

_HOST_COMPILERS = ("gcc", "g++", "cc", "c++")
# Builds look for these in the folder in which they found gcc.
_BESIDE_GCC = ("ar", "as", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "gcov", "ld", "nm", "ranlib")
_MOST_BYTES = 5 << 30

# The system's own compiler builds the wrapper, so that it fits the processor and the C library.
# Each copy ends in its key, since build tools know a compiler by its file.
_BUILD = f"""
gcc -O2 -w -shared -fPIC {_WRAPPERS}/tracer.c -o tracer.so -ldl
gcc -O2 -w -c {_WRAPPERS}/wrapper.c -o /tmp/wrapper.o
for name in nvcc {" ".join(_HOST_COMPILERS)}; do
    echo "const char compiler_name[] = \\"$name\\";" | gcc /tmp/wrapper.o -x c - -o $name
    cat key >> $name
done
"""
_COPY_NVCC = f"cp {CUDA_HOME}/bin/nvcc nvcc; cp {_WRAPPERS}/nvcc wrapper; cat key >> wrapper"


def compiled_folder(store: Store, recipe: Path, is_lasting: bool) -> Path:
    """Return the folder for stored compiles. Steps write to it, so no two recipes share one."""
    if not is_lasting:
        return store.new_folder()
    folder = store.ensure("compiler-caches", digest_of(str(recipe.resolve())), Path.mkdir)
    with suppress(OSError):  # another run's steps are changing it
        _trim(store, folder)
    return folder


def _trim(store: Store, folder: Path) -> None:
    """Remove the compiles that have gone unused the longest, until the rest fit the limit."""
    total = 0
    for key in sorted(folder.iterdir(), key=lambda each: -each.lstat().st_mtime):
        is_folder = key.is_dir() and not key.is_symlink()
        total += sum(each.st_size for each in walk(key).values()) if is_folder else 0
        if total > _MOST_BYTES or not is_folder:
            store.discard(key)


def with_compiler_cache(
    store: Store, engine: Engine, toolchain: Toolchain, compiled: Path
) -> Toolchain:
    def provide(system: System, script: str, key: str, target: str) -> Mount:
        """Return a folder with the files that a script makes, and with its key as a file."""

        def build(folder: Path) -> None:
            with probe(store, engine.run, system, f"echo {key} > key\n{script}") as answer:
                if not answer.ok:
                    raise UnavailableError(answer.reason("error"))
                shutil.move(answer.work, folder)

        return Mount(store.ensure("programs", key, build), target, key)

    system, record = toolchain.system, toolchain.record
    files = sorted((images_folder() / "compiler-cache").iterdir())
    sources = {f"{_WRAPPERS}/{path.name}": path.read_bytes() for path in files}
    # A host compile's key leaves the toolkit out: the wrapper checks each file of it that is used.
    compiler = toolchain.parts.get("compiler")
    host = (system.key, record.os, record.compiler, compiler.digest if compiler else None)
    host_key = digest_of(_BUILD, [each.hex() for each in sources.values()], host)
    system = system.with_mounts(provide(system.with_files(sources), _BUILD, host_key, _WRAPPERS))
    key = digest_of(_COPY_NVCC, host_key, record.id)
    toolkit_files = provide(system, _COPY_NVCC, key, _TOOLKIT_FILES)
    mounts = (
        toolkit_files,
        # The wrapper takes nvcc's own place, since builds find the toolkit by where nvcc is.
        Mount(toolkit_files.source / "wrapper", f"{CUDA_HOME}/bin/nvcc", key),
        Mount(compiled, _COMPILED, str(compiled), is_writable=True),
    )
    links = {f"{_BEFORE_THE_COMPILERS}/{name}": f"{_WRAPPERS}/{name}" for name in _HOST_COMPILERS}
    if not (record.image or system.is_host):  # where no other folder on PATH has such programs
        links |= {f"{_BEFORE_THE_COMPILERS}/{name}": f"/usr/bin/{name}" for name in _BESIDE_GCC}
    system = replace(system.with_mounts(*mounts), links={**links, **system.links})
    return replace(toolchain, system=system, wrapper=key)
