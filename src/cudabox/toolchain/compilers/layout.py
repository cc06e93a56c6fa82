"""Rearrange conda's gcc and clang so that they behave as a Linux distribution's do.

As packaged, conda's gcc has a sysroot of its own and adds an rpath to its own libraries. That would
hide both the base system's libraries and the errors that its loader would give.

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

COMMANDS = "commands"  # the subfolder of wrapper scripts named gcc, g++, cc and so on
RUNTIME = "runtime"  # the subfolder of libraries to link into the system's library folder
LIBSTDCXX = "libstdc++.so.6"
# From this version on, clang links CUDA code through clang-linker-wrapper, which is packaged apart.
FIRST_WITH_OFFLOAD_TOOLS = 20

# nvcc links with `g++` only for GCC, and otherwise with `gcc`. So make clang a C++ driver when nvcc
# calls it, which $_THERE_ shows.
CXX_UNDER_NVCC = '[ -z "$_THERE_" ] || set -- --driver-mode=g++ "$@"'
# conda-forge has no plugin with which the system's linker could read clang's bitcode.
_LLD_FOR_LTO = """case " $* " in
    *" -c "* | *" -S "* | *" -E "* | *" -fsyntax-only "*) ;;
    *" -flto"*) set -- -fuse-ld=lld "$@" ;;
esac"""

# conda's libstdc++ is built for an old glibc, and refers to these weakly, as older headers do. A
# static link would leave them out, and the program would crash or find that it has no threads.
_WEAK_SYMBOLS = """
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
    libraries: str  # the folder of its C library
    runtime: Mapping[str, str]  # each runtime library's real file name, by soname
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
            if not os.path.lexists(plain := tool.with_name(tool.name[:-3])):  # without the -NN
                plain.symlink_to(tool.name)
    # lib/ is for the compiler's own programs. The linker searches it too, so remove the names that
    # it could link against.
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
    preamble = [CXX_UNDER_NVCC, *([_LLD_FOR_LTO] if (folder / "bin/ld.lld").exists() else [])]
    clang, defaults = [f"{home}/bin/clang-{major}"], []
    if major in (15, 16):  # only these add an rpath for OpenMP
        defaults.append("-fno-openmp-implicit-rpath")
    if major >= FIRST_WITH_OFFLOAD_TOOLS and not (folder / "bin/clang-linker-wrapper").exists():
        defaults.append("--no-offload-new-driver")
    if defaults:
        clang += ["--start-no-unused-arguments", *defaults, "--end-no-unused-arguments"]
    for command in ("gcc", "cc", "clang", f"clang-{major}"):
        write_command(folder / COMMANDS / command, clang, preamble)
    for command in ("g++", "c++", "clang++", f"clang++-{major}"):
        write_command(folder / COMMANDS / command, [*clang, "--driver-mode=g++"], preamble)


def write_command(file: Path, words: Sequence[str], preamble: Sequence[str] = ()) -> None:
    """Write a script that runs a command, after `preamble` lines that may add options."""
    file.write_text("\n".join(["#!/bin/sh", *preamble, f'exec {shlex.join(words)} "$@"\n']))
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
    """Make gcc use the system's headers, linker and libraries. Return each wrapper's command."""
    target = _TARGET.format(machine)
    [gcc_lib_dir] = {path.parent.resolve() for path in folder.glob(f"lib/gcc/{target}/*/libgcc.a")}
    (gcc_lib_dir / "specs").unlink(missing_ok=True)
    for path in gcc_lib_dir.glob("include-fixed/*"):  # mended copies of the sysroot's headers
        if path.name not in ("limits.h", "syslimits.h"):
            remove_tree(path) if path.is_dir() else path.unlink()
    # Keep conda's assembler, which is as new as this gcc, but link with the system's linker.
    for pattern in (f"{target}/bin/ld*", f"bin/{target}-ld*", "libexec/gcc/*/*/ld"):
        for path in folder.glob(pattern):
            path.unlink()
    _link_runtime(major, base, folder, gcc_lib_dir, home)
    if (folder / target / "sysroot/lib64/libgcc_s.so").exists():  # gcc 7 has it only there
        (gcc_lib_dir / "libgcc_s.so").unlink(missing_ok=True)
        (gcc_lib_dir / "libgcc_s.so").write_text("GROUP ( libgcc_s.so.1 -lgcc )\n")
    # gcc's spec syntax: %{x:A} gives A with the option -x, and %{!x:A} without it.
    as_needed = "%{!fsanitize=*:--as-needed}" if base.links_as_needed else ""
    force_undefined = " ".join(f"-u {name}" for name in _WEAK_SYMBOLS.split())
    static = "%{!r:%{!nostdlib:%{static|static-pie:" + force_undefined + "}}}"
    (folder / "system.specs").write_text(f"*link:\n+ --build-id {as_needed} {static}\n")
    options = ["--sysroot=/", f"-specs={home}/system.specs"]
    if base.libraries.endswith("-linux-gnu"):
        multiarch = Path(base.libraries).name
        system_gcc_dir = f"/usr/lib/gcc/{multiarch}/{base.gcc}"
        for name in ("libatomic.a", "libgomp.a", "libitm.a", "libquadmath.a"):
            if not os.path.lexists(gcc_lib_dir / name):  # conda's older releases lack some
                (gcc_lib_dir / name).symlink_to(f"{system_gcc_dir}/{name}")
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


def _link_runtime(major: int, base: Base, folder: Path, gcc_lib_dir: Path, home: str) -> None:
    """Choose this gcc's copy or the system's of each runtime library, to link with and to load."""
    # `gcc_lib_dir` has this release's own copies. They override lib/, which has the newest gcc's.
    candidates = [*sorted(folder.glob("lib/*")), *sorted(gcc_lib_dir.iterdir())]
    copies = {path.name: path for path in candidates}
    conda_version = libstdcxx_version(copies[LIBSTDCXX].resolve().name)
    # Ubuntu's libraries are of a newer gcc than its default one.
    system_version = libstdcxx_version(base.runtime.get(LIBSTDCXX, ""))
    is_newer = major > base.gcc and conda_version >= system_version
    for soname, path in copies.items():
        if not (match := _RUNTIME_LIBRARY.fullmatch(soname)):
            continue
        conda_file = f"{home}/{os.path.relpath(path, folder.resolve())}"
        system_file = base.runtime.get(soname)
        if match[1] != "libgcc_s.so":  # that one is a linker script, and stays
            linked = conda_file if is_newer or not system_file else f"{base.libraries}/{soname}"
            (gcc_lib_dir / match[1]).unlink(missing_ok=True)
            (gcc_lib_dir / match[1]).symlink_to(linked)
        if not system_file or (is_newer and not base.keeps_runtime):
            # Replace the system's real file too, or ldconfig would point the soname back at it.
            for name in {soname, system_file or soname}:
                (folder / RUNTIME / name).symlink_to(conda_file)
