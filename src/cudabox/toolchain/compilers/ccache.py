"""`compiler-cache: true`: ccache in front of nvcc and the host compiler."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudabox.engine.interface import Engine, Mount
from cudabox.engine.probe import probe
from cudabox.fetch.conda import Channel, NoSolutionError, link_files
from cudabox.model.environment import CUDA_HOME
from cudabox.model.errors import UnavailableError
from cudabox.model.systems import images_folder
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.packages import index_of, remember_packages
from cudabox.toolchain.toolchains import Toolchain

# images/compiler-cache.sh names the same folders.
_HOME = "/opt/cudabox/ccache"
_COMPILED = "/opt/cudabox/compiled"
_BEFORE_THE_COMPILERS = "/usr/local/sbin"  # on PATH


def compiled_folder(store: Store, recipe: Path, is_lasting: bool) -> Path:
    """Return the folder for ccache's results. Steps write to it, so no two recipes share one."""
    if not is_lasting:
        return store.new_folder()
    return store.ensure("compiler-caches", digest_of(str(recipe.resolve())), Path.mkdir)


def with_compiler_cache(
    store: Store, engine: Engine, toolchain: Toolchain, compiled: Path
) -> Toolchain:
    system, channel = toolchain.system, Channel(store)
    solve = partial(channel.solve, ["ccache >=4.8"])
    try:
        packages = remember_packages(store, ("ccache", channel.name), solve, index_of(channel))
    except NoSolutionError:
        raise UnavailableError(f"{channel.label} has no ccache") from None
    script = (images_folder() / "compiler-cache.sh").read_bytes()
    digests = [package.sha256 for package in packages]
    key = digest_of("ccache", script.hex(), digests, toolchain.record.id)

    def build(folder: Path) -> None:
        for unpacked in channel.unpack("ccache", packages):
            link_files(unpacked, folder, skip=("info", "include", "share"))
        # The script takes nvcc's own place, since builds find the toolkit by where nvcc is.
        with probe(store, engine.run, system, f"cp {CUDA_HOME}/bin/nvcc nvcc") as answer:
            if not answer.ok:
                raise UnavailableError(f"there is no {CUDA_HOME}/bin/nvcc")
            shutil.move(answer.work / "nvcc", folder / "nvcc")
        (folder / "compile").write_bytes(script)
        (folder / "compile").chmod(0o755)

    folder = store.ensure("programs", key, build)
    mounts = (
        Mount(folder, _HOME, key),
        Mount(folder / "compile", f"{CUDA_HOME}/bin/nvcc", key),
        Mount(compiled, _COMPILED, str(compiled), is_writable=True),
    )
    names = ("gcc", "g++", "cc", "c++")
    links = {f"{_BEFORE_THE_COMPILERS}/{name}": f"{_HOME}/compile" for name in names}
    system = replace(system.with_mounts(*mounts), links={**links, **system.links})
    system = system.with_files({f"{_COMPILED}.toolchain": toolchain.record.id.encode()})
    return replace(toolchain, system=system, wrapper=key)
