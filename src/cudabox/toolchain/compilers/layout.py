"""Make conda's compilers behave as a distribution's.

As packaged, its gcc has a sysroot of its own and adds an rpath to its own libraries, which would
hide both the base system's libraries and its loader's failures.

A distribution has one libstdc++, libgomp and so on for all its compilers: those of its newest gcc.
So a newer gcc's libraries take the place of the system's, and an older gcc uses the system's.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudabox.fetch.conda import link_files
from cudabox.model.versions import Version, version_order
from cudabox.store.store import remove_tree

# Part of a compiler's identity: raise it when the arrangement changes.
LAYOUT_VERSION = 8

COMMANDS = "commands"  # the folder of the names that a compiler answers to
RUNTIME = "runtime"  # the folder of the libraries that go into the system's library folder
LIBSTDCXX = "libstdc++.so.6"
# From this version on, clang links CUDA code through clang-linker-wrapper, which is packaged apart.
FIRST_WITH_OFFLOAD_TOOLS = 20

# nvcc calls `gcc`, and links with `g++` only if that is GCC. It sets $_THERE_ for what it calls.
CXX_UNDER_NVCC = '[ -z "$_THERE_" ] || set -- --driver-mode=g++ "$@"'
# conda-forge has no plugin with which the system's linker could read clang's bitcode.
_LLD_FOR_LTO = """case " $* " in
    *" -c "* | *" -S "* | *" -E "* | *" -fsyntax-only "*) ;;
    *" -flto"*) set -- -fuse-ld=lld "$@" ;;
esac"""

# conda's libstdc++ is built for an old glibc, and refers to these weakly, as older headers do. A
# static link would leave them out, and the program would crash or find that it has no threads.
_WEAKLY_USED = """
    __pthread_key_create pthread_cancel pthread_cond_broadcast pthread_cond_destroy
    pthread_cond_init pthread_cond_signal pthread_cond_timedwait pthread_cond_wait pthread_create
    pthread_detach pthread_equal pthread_getspecific pthread_join pthread_key_create
    pthread_key_delete pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock
    pthread_mutex_timedlock pthread_mutex_trylock pthread_mutex_unlock pthread_mutexattr_destroy
    pthread_mutexattr_init pthread_mutexattr_settype pthread_once pthread_rwlock_destroy
    pthread_rwlock_rdlock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock
    pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_unlock pthread_rwlock_wrlock
    pthread_self pthread_setspecific sched_yield strfromf128 strtof128
"""

_TARGET = "{}-conda-linux-gnu"
_RUNTIME_LIBRARY = re.compile(
    r"(lib(?:stdc\+\+|gcc_s|gomp|atomic|quadmath|itm|[a-z]+san)\.so)\.\d+"
)


@dataclass(frozen=True)
class Base:
    """The facts about a base system that decide how a compiler is arranged for it."""

    gcc: int  # the major version of its own gcc, or 0
    libraries: str
    runtime: Mapping[str, str]  # the real file's name for each of its compilers' libraries
    links_as_needed: bool
    keeps_runtime: bool  # whether those libraries stay even under a newer gcc


def libstdcxx_version(real_file: str) -> Version:
    """Return the version in a path such as /usr/lib/libstdc++.so.6.0.30."""
    return version_order(real_file.rpartition(".so.")[2])


def arrange(
    name: str,
    version: str,
    packages: Sequence[Path],
    base: Base,
    folder: Path,
    home: str,
    machine: str,
) -> None:
    """Put a compiler's unpacked packages together in `folder`, which steps will see at `home`."""
    target = _TARGET.format(machine)
    for package in packages:
        link_files(package, folder, skip=("info", "include", "etc", "share/man", "share/info"))
    (folder / RUNTIME).mkdir()
    if name == "clang":
        _add_openmp(packages, folder)
        # Only the versioned names of LLVM's tools are installed, and clang calls the plain ones.
        for tool in folder.glob("bin/*-offload-*-[0-9][0-9]"):
            if not os.path.lexists(plain := tool.with_name(tool.name[:-3])):
                plain.symlink_to(tool.name)
    # lib/ serves the compiler's own programs. The linker searches it too, and must find nothing.
    for path in [*folder.glob("lib/*"), *folder.glob(f"{target}/lib/*")]:
        is_needed = path.name.startswith(("libLLVM", "libclang", "libgcc_s"))
        if path.name.endswith((".so", ".a")) and not is_needed:
            path.unlink()
    major = int(version.partition(".")[0])
    (folder / COMMANDS).mkdir()
    if name == "clang":
        _write_clang_commands(major, folder, home)
    else:
        for command, words in _arrange_gcc(major, base, folder, home, machine).items():
            write_command(folder / COMMANDS / command, words)


def _write_clang_commands(major: int, folder: Path, home: str) -> None:
    additions = [CXX_UNDER_NVCC, *([_LLD_FOR_LTO] if (folder / "bin/ld.lld").exists() else [])]
    clang, defaults = [f"{home}/bin/clang-{major}"], []
    if major in (15, 16):  # only these add an rpath for OpenMP
        defaults.append("-fno-openmp-implicit-rpath")
    if major >= FIRST_WITH_OFFLOAD_TOOLS and not (folder / "bin/clang-linker-wrapper").exists():
        defaults.append("--no-offload-new-driver")
    if defaults:
        clang += ["--start-no-unused-arguments", *defaults, "--end-no-unused-arguments"]
    for command in ("gcc", "cc", "clang", f"clang-{major}"):
        write_command(folder / COMMANDS / command, clang, additions)
    for command in ("g++", "c++", "clang++", f"clang++-{major}"):
        write_command(folder / COMMANDS / command, [*clang, "--driver-mode=g++"], additions)


def write_command(file: Path, words: Sequence[str], additions: Sequence[str] = ()) -> None:
    """Write a script that runs these words. Each addition is a line that may add an option."""
    file.write_text("\n".join(["#!/bin/sh", *additions, f'exec {shlex.join(words)} "$@"\n']))
    file.chmod(0o755)


def _add_openmp(packages: Sequence[Path], folder: Path) -> None:
    for package in (each for each in packages if (each / "lib/libomp.so").exists()):
        os.link((package / "lib/libomp.so").resolve(), folder / RUNTIME / "libomp.so")
        for headers in folder.glob("lib/clang/*/include"):
            for header in package.glob("include/omp*.h"):
                (headers / header.name).unlink(missing_ok=True)
                os.link(header, headers / header.name)


def _arrange_gcc(
    major: int, base: Base, folder: Path, home: str, machine: str
) -> dict[str, tuple[str, ...]]:
    target = _TARGET.format(machine)
    [private] = {path.parent.resolve() for path in folder.glob(f"lib/gcc/{target}/*/libgcc.a")}
    (private / "specs").unlink(missing_ok=True)
    for path in private.glob("include-fixed/*"):  # mended copies of the sysroot's headers
        if path.name not in ("limits.h", "syslimits.h"):
            remove_tree(path) if path.is_dir() else path.unlink()
    # Keep conda's assembler, which is as new as this gcc, but link with the system's linker.
    for pattern in (f"{target}/bin/ld*", f"bin/{target}-ld*", "libexec/gcc/*/*/ld"):
        for path in folder.glob(pattern):
            path.unlink()
    _link_runtime(major, base, folder, private, home)
    if (folder / target / "sysroot/lib64/libgcc_s.so").exists():  # gcc 7 has it only there
        (private / "libgcc_s.so").unlink(missing_ok=True)
        (private / "libgcc_s.so").write_text("GROUP ( libgcc_s.so.1 -lgcc )\n")
    as_needed = "%{!fsanitize=*:--as-needed}" if base.links_as_needed else ""
    wanted = " ".join(f"-u {name}" for name in _WEAKLY_USED.split())
    static = "%{!r:%{!nostdlib:%{static|static-pie:" + wanted + "}}}"
    (folder / "system.specs").write_text(f"*link:\n+ --build-id {as_needed} {static}\n")
    options = ["--sysroot=/", f"-specs={home}/system.specs"]
    if base.libraries.endswith("-linux-gnu"):
        multiarch = Path(base.libraries).name
        systems_gcc = f"/usr/lib/gcc/{multiarch}/{base.gcc}"
        for name in ("libatomic.a", "libgomp.a", "libitm.a", "libquadmath.a"):
            if not os.path.lexists(private / name):  # conda's older releases lack some
                (private / name).symlink_to(f"{systems_gcc}/{name}")
        options += [f"-B{base.libraries}/", "-idirafter", f"/usr/include/{multiarch}"]
    program = f"{home}/bin/{target}-"
    commands: dict[str, tuple[str, ...]] = {}
    for driver, aliases in {"gcc": ["cc"], "g++": ["c++"], "cpp": []}.items():
        names = [driver, *aliases, f"{driver}-{major}", f"{machine}-linux-gnu-{driver}"]
        commands |= dict.fromkeys(names, (program + driver, *options))
    # The oldest were built as cross compilers, which look on PATH only for a linker of this name.
    commands[f"{target}-ld"] = ("ld",)
    tools = ("gcov", "gcc-ar", "gcc-nm", "gcc-ranlib")
    return commands | {name: (program + name,) for name in tools}


def _link_runtime(major: int, base: Base, folder: Path, private: Path, home: str) -> None:
    """Choose this gcc's copy or the system's of each runtime library, to link with and to load."""
    # The private folder has this very release's copies, and lib/ those of conda-forge's newest.
    candidates = [*sorted(folder.glob("lib/*")), *sorted(private.iterdir())]
    copies = {path.name: path for path in candidates}
    own_version = libstdcxx_version(copies[LIBSTDCXX].resolve().name)
    # Ubuntu's libraries are of a newer gcc than its default one.
    system_version = libstdcxx_version(base.runtime.get(LIBSTDCXX, ""))
    is_newer = major > base.gcc and own_version >= system_version
    for soname, path in copies.items():
        if not (match := _RUNTIME_LIBRARY.fullmatch(soname)):
            continue
        own = f"{home}/{os.path.relpath(path, folder.resolve())}"
        systems_file = base.runtime.get(soname)
        if match[1] != "libgcc_s.so":  # that one is a linker script, and stays
            linked = own if is_newer or not systems_file else f"{base.libraries}/{soname}"
            (private / match[1]).unlink(missing_ok=True)
            (private / match[1]).symlink_to(linked)
        if not systems_file or (is_newer and not base.keeps_runtime):
            # The system's real file goes too, or ldconfig would point the soname back at it.
            for name in {soname, systems_file or soname}:
                (folder / RUNTIME / name).symlink_to(own)
