"""Build the library that watches kernels, for each processor, into the package.

It needs Debian's gcc and gcc-aarch64-linux-gnu. The result is committed, because cudabox installs
without a compiler, and a test fails when it is older than its sources.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from cudabox.model.processors import PROCESSORS
from cudabox.runner.step.kernel_watch import WATCHER_FOLDER

# The library is linked against empty stand-ins for these. It then asks for no version of any
# symbol, and so loads on every glibc.
C_LIBRARIES = ("libc.so.6", "libdl.so.2", "libpthread.so.0")
FLAGS = (
    *("-std=gnu11", "-Os", "-Wall", "-Werror", "-fvisibility=hidden", "-fno-stack-protector"),
    *("-U_FORTIFY_SOURCE", "-s", "-Wl,-z,nodelete,--no-as-needed,--build-id=none"),
)


def sources_digest() -> str:
    sources = sorted(WATCHER_FOLDER.glob("*.[ch]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def build(processor: str, scratch: Path) -> None:
    link = [f"{processor}-linux-gnu-gcc", "-shared", "-fPIC", "-nostdlib"]
    stand_ins = [scratch / name for name in C_LIBRARIES]
    for path in stand_ins:
        empty = ["-x", "c", "/dev/null", f"-Wl,-soname,{path.name}"]
        subprocess.run([*link, *empty, "-o", path], check=True)
    source = [WATCHER_FOLDER / "watcher.c", f'-DSOURCES_DIGEST="{sources_digest()}"']
    # gcc's helpers for atomic operations on Arm need its start-up files.
    own_flags = ["-mno-outline-atomics"] if processor == "aarch64" else []
    output = WATCHER_FOLDER / f"{processor}.so"
    subprocess.run([*link, *FLAGS, *own_flags, *source, *stand_ins, "-o", output], check=True)
    output.chmod(0o644)


if __name__ == "__main__":
    for each in PROCESSORS:
        with tempfile.TemporaryDirectory() as folder:
            build(each.name, Path(folder))
