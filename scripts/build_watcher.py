"""Build the libraries that watch kernels and compilers, for each processor, into the package.

It needs Debian's gcc and gcc-aarch64-linux-gnu. The result is committed, because cudabox installs
without a compiler, and a test fails when it is older than its sources.
"""

import hashlib
import itertools
import subprocess
import tempfile
from pathlib import Path

from cudabox.model.processors import PROCESSORS
from cudabox.runner.step.command_watch import COMMAND_WATCHER_FOLDER
from cudabox.runner.step.kernel_watch import WATCHER_FOLDER

# A library is linked against empty stand-ins for these. It then asks for no version of any
# symbol, and so loads on every glibc.
C_LIBRARIES = {
    WATCHER_FOLDER: ("libc.so.6", "libdl.so.2", "libpthread.so.0"),
    COMMAND_WATCHER_FOLDER: ("libc.so.6",),
}
FLAGS = (
    *("-std=gnu11", "-Os", "-Wall", "-Werror", "-fvisibility=hidden", "-fno-stack-protector"),
    *("-U_FORTIFY_SOURCE", "-s", "-Wl,-z,nodelete,--no-as-needed,--build-id=none"),
)


def sources_digest(folder: Path) -> str:
    sources = sorted(folder.glob("*.[ch]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def build(folder: Path, processor: str, scratch: Path) -> None:
    link = [f"{processor}-linux-gnu-gcc", "-shared", "-fPIC", "-nostdlib"]
    stand_ins = [scratch / name for name in C_LIBRARIES[folder]]
    for path in stand_ins:
        empty = ["-x", "c", "/dev/null", f"-Wl,-soname,{path.name}"]
        subprocess.run([*link, *empty, "-o", path], check=True)
    source = [folder / "watcher.c", f'-DSOURCES_DIGEST="{sources_digest(folder)}"']
    # gcc's helpers for atomic operations on Arm need its start-up files.
    own_flags = ["-mno-outline-atomics"] if processor == "aarch64" else []
    output = folder / f"{processor}.so"
    subprocess.run([*link, *FLAGS, *own_flags, *source, *stand_ins, "-o", output], check=True)
    output.chmod(0o644)


if __name__ == "__main__":
    for sources, each in itertools.product(C_LIBRARIES, PROCESSORS):
        with tempfile.TemporaryDirectory() as scratch:
            build(sources, each.name, Path(scratch))
